import json

import jsonschema
import pytest
import yaml

import orchestrator
from orchestrator.errors import UsageError
from orchestrator.plan import plan
from tests.support import EXAMPLES, dense, onnx_model

CLEAN = """\
source: models/m.onnx
inputs:
  x: {shape: [1, 3, 224, 224]}
targets:
  - toolchain: openvino
    precision: fp16
"""


def planned(tmp_path, text):
    (tmp_path / "r.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return plan([tmp_path / "r.yaml"])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("models/", "models\\"),
        CLEAN.replace("fp16", "FP16").replace("openvino", "OpenVINO"),
        CLEAN.replace("[1, 3, 224, 224]", "1x3x224x224"),
        CLEAN.replace("[1, 3, 224, 224]", '"(1, 3, 224, 224)"'),
        CLEAN.replace("precision: fp16", "<<: &half {precision: fp16}"),
        CLEAN.replace("fp16", "fp16 # half\xa0size"),
        "---\n" + CLEAN + "samples:\n",
    ],
)
def test_a_recipe_as_people_save_it_means_the_same(tmp_path, text):
    assert planned(tmp_path, text)[0].recipe == planned(tmp_path, CLEAN)[0].recipe


def test_scalars_that_yaml_would_mangle_stay_as_typed(tmp_path):
    [job] = planned(
        tmp_path, "name: 1.10\nsource: no\ninputs: {0: {range: [1e-3, 1]}, on: }\ntargets: openvino"
    )
    assert (job.name, job.recipe.source.uri) == ("1.10", "no")
    assert list(job.recipe.inputs) == ["0", "on"]
    assert job.recipe.inputs["0"].range == (0.001, 1)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("precision", "precison"), "r.yaml:6: targets[0].precison: unknown key. Did you mean 'precision'?"),  # noqa: E501
        (CLEAN.replace("shape", "shap"), "r.yaml:3: inputs.x.shap: unknown key. Did you mean 'shape'?"),
        (CLEAN.replace("fp16", "fp61"), "r.yaml:6: targets[0].precision: 'fp61' is not allowed. Did you mean"),
        (CLEAN.replace("openvino", "openvno"), "r.yaml:5: targets[0].toolchain: there is no toolchain 'openvno'. Did you mean 'openvino'?"),  # noqa: E501
        (CLEAN.replace("openvino", "onnxruntime"), "r.yaml:6: targets[0].precision: onnxruntime has no fp16"),
        (CLEAN + "    options: {compress_to_fp61: false}\n", "r.yaml:7: targets[0].options.compress_to_fp61: unknown"),
        (CLEAN.replace("[1, 3,", "[-1, 3,"), "r.yaml:3: inputs.x.shape: '-1' is not a size"),
        (CLEAN.replace("[1, 3, 224, 224]", "{min: [2], opt: [1], max: [3]}"), "min <= opt <= max"),
        (CLEAN.replace("shape: [1, 3, 224, 224]", "freeze: true"), "freeze needs the value"),
        (CLEAN.replace("source: models/m.onnx\n", ""), "source: this is required"),
        (CLEAN.replace("models/m.onnx", "ftp://host/m.onnx"), "r.yaml:1: source: ftp:// is not supported"),
        (CLEAN.replace("models/m.onnx", "{uri: m.onnx, sha256: abc}"), "64 hexadecimal digits"),
        (CLEAN + "source: other.onnx\n", "r.yaml:7: duplicate key 'source', first given on line 1"),
        (CLEAN + "  - openvino\n", "r.yaml:7: targets[1]: two targets are called 'openvino'"),
        (CLEAN.replace("  x:", "\tx:"), "Indent with spaces, not tabs"),
        (CLEAN + "name: ../elsewhere\n", "r.yaml:7: name: '../elsewhere' cannot name a folder"),
        (CLEAN + "    name: /etc\n", "cannot name a folder"),
        ("", "a recipe needs `source:` and `targets:`"),
        (b"source: caf\xe9.onnx", "Save the recipe as UTF-8"),
        pytest.param("a: " + "[" * 100_000, "nest", id="deep"),
        pytest.param(BOMB, "at most 200,000 values, with its aliases expanded", id="aliases"),
        ("a: &a [*a]", "aliases nest more than 32 levels"),
        (f"```yaml\n{CLEAN}```\n", "r.yaml:1: not valid YAML: found character that cannot start any token. Remove the code"),  # noqa: E501
        (CLEAN.replace("source: ", "source:\xa0"), "r.yaml:1: column 8 holds a no-break space"),
        (CLEAN.replace("  x:", "\u3000x:"), "r.yaml:3: column 1 holds a"),
        (CLEAN.replace("models/m.onnx", r'"models\new.onnx"'), "r.yaml:1: source: between double quotes a backslash"),
        (CLEAN.replace("models/m.onnx", r'"C:\Users\m.onnx"'), "Write a path with forward slashes"),
        (CLEAN.replace("models/m.onnx", "*.onnx"), "Put a pattern that starts with * in quotes"),
        (f"{CLEAN}---\n{CLEAN}", "r.yaml:7: not valid YAML: found another document. A file holds one recipe."),
        (CLEAN.replace("shape: [1, 3, 224, 224]", "range: [0, 0,5]"), "range: expected at most 2 values, not 3"),
        (CLEAN + "name: true\n", "r.yaml:7: name: expected text here. Put it in quotes."),
        pytest.param(CLEAN + "".join(f"k{n}: 1\n" for n in range(500)), "r.yaml: and 480 more.", id="many"),
        pytest.param("#" * 2_000_000, "at most 1 MiB", id="large"),
    ],
)  # fmt: skip
def test_an_error_gives_the_file_the_line_and_the_way_out(tmp_path, text, message):
    with pytest.raises(UsageError) as error:
        planned(tmp_path, text)
    assert message in str(error.value)


def test_a_windows_path_is_followed_or_explained(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/base.yaml").write_text(CLEAN)
    assert planned(tmp_path, r"extends: shared\base.yaml")[0].recipe.source.uri == "shared/models/m.onnx"
    planned(tmp_path, CLEAN.replace("models/", "C:\\models\\"))
    with pytest.raises(UsageError, match="no drive C:"):
        orchestrator.check(tmp_path / "r.yaml")


def test_a_file_name_that_no_report_could_hold_is_refused(tmp_path):
    (tmp_path / "two\nlines.yaml").write_text(CLEAN)
    with pytest.raises(UsageError, match="cannot name a folder"):
        plan([tmp_path])


def test_a_wrong_recipe_stops_the_run_before_any_work(project):
    project.recipe(dense(), ["onnxruntime"], name="good")
    project.recipe(dense(), [{"toolchain": "openvino", "precison": "fp32"}], name="bad")
    assert "bad.yaml:4" in project.cli("run", ".", exit_code=2)
    assert not project.out.exists()


def test_check_and_dry_run_do_nothing(project):
    recipe = project.recipe(dense(), ["openvino", "onnxruntime"])
    assert "model/onnxruntime" in project.cli("run", recipe, "--dry-run")
    assert not project.out.exists()
    assert len(orchestrator.check(recipe)) == 2
    (project.folder / "model.onnx").unlink()
    assert "does not exist" in project.cli("check", recipe, exit_code=2)


def test_init_writes_a_recipe_and_leaves_open_sizes_to_the_user(project):
    project.cli("init", EXAMPLES / "digits.onnx")
    assert [job.label for job in orchestrator.check(project.folder / "digits.yaml")] == ["digits/openvino"]
    assert "exists already" in project.cli("init", EXAMPLES / "digits.onnx", exit_code=2)

    project.recipe(onnx_model("(float[N, H] x) => (float[N, H] y) { y = Relu(x) }"), [], name="open")
    assert "Fill in" in project.cli("init", "open.onnx", "-o", "new.yaml")
    with pytest.raises(UsageError, match="'H' is not a size"):
        orchestrator.check(project.folder / "new.yaml")


def test_the_schema_takes_what_recipes_hold(project):
    schema = json.loads(project.cli("schema"))
    jsonschema.validate(yaml.safe_load(CLEAN), schema)
    jsonschema.validate(yaml.safe_load((EXAMPLES / "digits.yaml").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(CLEAN + "    options: {nonsense: 1}\n"), schema)
