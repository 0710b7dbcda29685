"""From folders of recipes to jobs."""

import pytest

from orchestrator.errors import UsageError
from orchestrator.plan import plan, take_shard


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


def labels(jobs):
    return [job.label for job in jobs]


def test_shared_settings_merge_and_are_no_recipe_themselves(write):
    base = "name: base\ntargets: [openvino, onnxruntime]\ninputs: {x: {shape: [1, 4], range: [0, 9]}}"
    folder = write(
        {
            "defaults.yaml": base,
            "a.yaml": "extends: defaults.yaml\nsource: a.onnx\ninputs: {x: {shape: [2, 4]}}",
            "more/b.yaml": "extends: ../a.yaml\ntargets: [openvino]",
        }
    )
    a, _, b = jobs = plan([folder])
    assert labels(jobs) == ["a/openvino", "a/onnxruntime", "b/openvino"]
    assert (a.recipe.inputs["x"].shape, a.recipe.inputs["x"].range) == ((2, 4), (0, 9))
    assert (b.folder / b.recipe.source.uri).resolve() == folder / "a.onnx"


def test_a_later_base_wins_and_a_source_is_never_mixed(write):
    folder = write(
        {
            "one.yaml": f"source: {{uri: one.onnx, sha256: {'a' * 64}}}\nsamples: one.npz\ntargets: [openvino]",
            "sub/two.yaml": "samples: two.npz",
            "own.yaml": "extends: [one.yaml, sub/two.yaml]\nsource: {uri: own.onnx}",
        }
    )
    [job] = plan([folder / "own.yaml"])
    assert (job.recipe.source.sha256, job.recipe.samples) == (None, "sub/two.npz")


@pytest.mark.parametrize(
    ("base", "recipe", "message"),
    [
        ("\ntargets: [openvinno]", "extends: base.yaml\nsource: a.onnx", r"base.yaml:2: targets\[0\]"),
        ("targets: [openvino]", "extends: base.yaml\nsource: a.onnx\ntargets: [no]", r"a.yaml:3: targets"),
        ("extends: a.yaml", "extends: base.yaml", "extending itself"),
        ("", "extends: a.yaml", "extending itself"),
        ("", "extends: gone.yaml", "a.yaml:1: extends: cannot read"),
        ("", "extends: {a: b}", "the path of a file"),
        ("", "source: '*.onnx'\ntargets: [openvino]", "no file matches"),
        ("", f"source: {{uri: '*.onnx', sha256: {'a' * 64}}}\ntargets: [openvino]", "one hash cannot fit"),
        ("", "name: report.html\nsource: a.onnx\ntargets: [openvino]", "is taken by the output folder"),
        ("", "source: s3://key:hunter2@bucket/a.onnx\ntargets: [openvino]", "Credentials go in"),
    ],
)
def test_a_mistake_is_shown_where_it_stands(write, base, recipe, message):
    with pytest.raises(UsageError, match=message) as raised:
        plan([write({"base.yaml": base, "a.yaml": recipe}) / "a.yaml"])
    assert "hunter2" not in str(raised.value)


def test_a_pattern_names_models_by_their_paths(write):
    folder = write(
        {
            **dict.fromkeys(
                ["models/a/model.onnx", "models/b/model.onnx", "models/c.v2.onnx", "d[1].onnx"], ""
            ),
            "all.yaml": "source: models/**/*.onnx\nsamples: data/{model}\ntargets: [openvino]",
            "named.yaml": "name: old\nsource: models/*.onnx\ntargets: [openvino]",
            "plain.yaml": "source: d[1].onnx\ntargets: [openvino]",
        }
    )
    jobs = plan([folder])
    assert [job.name for job in jobs] == ["a-model", "b-model", "c.v2", "old-c.v2", "plain"]
    assert (jobs[1].recipe.source.uri, jobs[1].recipe.samples) == ("models/b/model.onnx", "data/b-model")


def test_two_recipes_with_one_name_are_an_error(write):
    recipe = "source: a.onnx\ntargets: [openvino]"
    with pytest.raises(UsageError, match=r"'Net' is taken by .*one/net.yaml"):
        plan([write({"one/net.yaml": recipe, "two/Net.yaml": recipe})])


def test_yaml_in_an_output_folder_is_no_recipe(write):
    files = {
        "a.yaml": "source: a.onnx\ntargets: [openvino]",
        "out/a/t/manifest.json": "",
        "out/a/t/x/p.yaml": "",
    }
    assert labels(plan([write(files)])) == ["a/openvino"]


@pytest.fixture
def zoo(write):
    models = {f"{family}{number}.onnx": "" for family in ("res", "yolo") for number in range(5)}
    return write({**models, "zoo.yaml": "source: '*.onnx'\ntargets: [openvino, onnxruntime]"})


def test_filters_pick_recipes_and_targets(zoo):
    jobs = plan([zoo], targets=["openvino"], names=["yolo[12]", "res0"])
    assert labels(jobs) == ["res0/openvino", "yolo1/openvino", "yolo2/openvino"]
    with pytest.raises(UsageError, match="Did you mean 'yolo1'"):
        plan([zoo], names=["yollo1"])


@pytest.mark.parametrize("count", [1, 3, 8, 25])
def test_shards_divide_the_jobs_evenly_in_whatever_order_they_come(zoo, count):
    jobs = plan([zoo])
    shares = [take_shard(jobs[:: (-1) ** n], f"{n + 1}/{count}")[0] for n in range(count)]
    assert sorted(label for share in shares for label in labels(share)) == sorted(labels(jobs))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize("which", ["0/8", "9/8", "2", "1/0", "a/b", ""])
def test_a_shard_that_does_not_exist_is_refused(which):
    with pytest.raises(UsageError, match="as in 2/8"):
        take_shard([], which)
