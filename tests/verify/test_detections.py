import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from orchestrator.errors import ModelError
from orchestrator.graph import files
from orchestrator.verify import plugins
from orchestrator.verify.compare import TOLERANCES, compare
from orchestrator.verify.detections import Head, compare_detections
from orchestrator.verify.heads import Suppression
from orchestrator.verify.reference import Runner

ROWS = 40
SETTINGS = {"score_threshold": 0.5, "iou_threshold": 0.45, "max_output_boxes": ROWS}
PLAIN = Head("boxes", "scores", "classes", "count", 0.5, 0.45)


def save(path, nodes, outputs, weights=None):
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 200, 4]) for name in ("xywh", "odds")
    ]
    outputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()]
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("TRT", 1)]
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def detector(path, domain="TRT", **settings):
    settings = {**SETTINGS, "box_coding": 1, **settings}
    outputs = ["count", "boxes", "scores", "labels"]
    nodes = [
        helper.make_node("Identity", ["odds"], ["fed"]),
        helper.make_node("EfficientNMS_TRT", ["xywh", "fed"], outputs, domain=domain, **settings),
        helper.make_node("Cast", ["labels"], ["classes"], to=TensorProto.INT64),
    ]
    return save(path, nodes, {"count": 6, "boxes": 1, "scores": 1, "classes": 7})


def scenes(count=4, power=60):
    random = np.random.default_rng(0)
    for _ in range(count):
        xywh = np.dstack([random.uniform(200, 400, (2, 200, 2)), random.uniform(60, 120, (2, 200, 2))])
        yield {"xywh": xywh.astype("f"), "odds": random.random((2, 200, 4), "f") ** power}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return detector(tmp_path_factory.mktemp("nms") / "model.onnx")


def judge(model, answers, precision="fp32", heads=None, samples=None):
    run = Runner(model, candidates=True)
    expected = [run(sample) for sample in samples or scenes()]
    heads = heads or list(plugins.heads(files.load(model)))
    for truth in expected:
        if not heads[0].candidates:
            del truth["boxes before suppression"]
    return compare_detections(expected, answers, heads, TOLERANCES[precision], compare)


@pytest.mark.parametrize("domain", ["TRT", ""])
def test_the_plugin_agrees_with_onnx_suppression(tmp_path, domain):
    nodes = [
        helper.make_node("Transpose", ["odds"], ["by_class"], perm=[0, 2, 1]),
        helper.make_node(
            "NonMaxSuppression", ["xywh", "by_class", "k", "i", "s"], ["kept"], center_point_box=1
        ),
    ]
    limits = {"k": [ROWS], "i": np.float32([0.45]), "s": np.float32([0.5])}
    standard = Runner(save(tmp_path / "standard.onnx", nodes, {"kept": 7}, limits))
    run = Runner(detector(tmp_path / "plugin.onnx", domain))
    for sample in (*scenes(), *scenes(power=2)):
        answer, kept = run(sample), standard(sample)["kept"]
        for image in range(2):
            _, labels, places = kept[kept[:, 0] == image].T
            best = np.argsort(-sample["odds"][image, places, labels])[:ROWS]
            assert answer["count"][image] == len(best) > 0
            assert answer["classes"][image, : len(best)].tolist() == labels[best].tolist()
            centres = answer["boxes"][image, : len(best)].reshape(-1, 2, 2).mean(1)
            np.testing.assert_allclose(centres, sample["xywh"][image, places[best], :2], 1e-5)


def test_the_plugin_decodes_anchors_and_skips_the_background():
    plugin = plugins.EfficientNms(("b", "s", "a"), tuple("nbsc"), 0.5, 0.5, 2, 0, 1, 1)
    tensors = {
        "b": np.array([[[1, 0, np.log(2), 0]]]),
        "s": np.array([[[9, 0.0]]]),
        "a": np.array([[[5, 5, 2, 4]]]),
    }
    found = plugin.suppress(plugin.candidates(tensors), np.float32)
    assert found["n"].tolist() == [[1]] and found["c"].tolist() == [[1, 0]]
    np.testing.assert_allclose([*found["b"][0, 0], found["s"][0, 0]], [5, 3, 9, 7, 0.5], 1e-6)


def test_a_malformed_plugin_node_is_explained(tmp_path):
    with pytest.raises(ModelError, match="max_output_boxes"):
        Runner(detector(tmp_path / "model.onnx", max_output_boxes=None))


@pytest.mark.parametrize("heads", [None, [PLAIN]])
def test_order_does_not_matter(model, heads):
    answers = list(map(Runner(model), scenes()))
    for answer in answers:
        for name in ("boxes", "scores", "classes"):
            for rows, [count] in zip(answer[name], answer["count"], strict=True):
                rows[:count] = rows[:count][::-1].copy()
    assert judge(model, answers, heads=heads).verdict == "match"


@pytest.mark.parametrize("heads", [None, [PLAIN]])
@pytest.mark.parametrize("power", [60, 20, 8])
def test_half_precision_passes_only_as_such(model, heads, power):
    samples, run, random = list(scenes(16, power)), Runner(model), np.random.default_rng(1)
    answers = [
        run(
            {
                name: (x * random.normal(1, 1e-3, x.shape)).astype("e").astype("f")
                for name, x in sample.items()
            }
        )
        for sample in samples
    ]
    assert judge(model, answers, "fp16", heads, samples).verdict == "match"
    assert judge(model, answers, "fp32", heads, samples).verdict == "mismatch"


def test_ties_may_go_either_way(model):
    samples = [{**sample, "odds": np.ceil(sample["odds"] * 4) / 4} for sample in scenes(power=8)]
    answers = [Runner(model)({name: array[:, ::-1] for name, array in sample.items()}) for sample in samples]
    assert judge(model, answers, samples=samples).verdict == "match"


FAULTS = {
    "shifted": ("boxes", lambda boxes: boxes + 8),
    "a little shifted": ("boxes", lambda boxes: boxes + 4),
    "axes swapped": ("boxes", lambda boxes: boxes[..., [1, 0, 3, 2]]),
    "scores scaled": ("scores", lambda scores: scores * np.float32(0.96)),
    "labels off by one": ("classes", lambda labels: labels + 1),
    "two dropped": ("count", lambda count: count - 2),
    "padding counted": ("count", lambda count: count + 1),
    "too many": ("count", lambda count: count + ROWS),
    "none": ("count", np.zeros_like),
    "nan": ("boxes", lambda boxes: boxes * np.nan),
    "type": ("classes", lambda labels: labels.astype("f")),
    "one image": ("scores", lambda scores: scores[:1]),
}


@pytest.mark.parametrize("heads", [None, [PLAIN]])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_caught(model, fault, precision, heads):
    name, spoil = FAULTS[fault]
    answers = [{**answer, name: spoil(answer[name])} for answer in map(Runner(model), scenes())]
    assert judge(model, answers, precision, heads).verdict == "mismatch"


@pytest.mark.parametrize("settings", [{"iou_threshold": 0.9}, {"iou_threshold": 0.1}, {"class_agnostic": 1}])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_other_suppression_is_caught(model, tmp_path, settings, precision):
    samples = list(scenes(power=20))
    answers = map(Runner(detector(tmp_path / "other.onnx", **settings)), samples)
    assert judge(model, answers, precision, samples=samples).verdict == "mismatch"


def test_nothing_detected_proves_nothing(model):
    samples = [{**sample, "odds": sample["odds"] / 4} for sample in scenes()]
    comparison = judge(model, map(Runner(model), samples), samples=samples)
    assert (comparison.verdict, comparison.reason) == (
        "unsettled",
        "the model detects nothing in the samples",
    )


def test_a_list_of_open_length_is_matched_with_a_padded_one(tmp_path):
    nodes = [
        helper.make_node("Transpose", ["odds"], ["by_class"], perm=[0, 2, 1]),
        helper.make_node("NonMaxSuppression", ["xywh", "by_class", "k", "i", "s"], ["kept"]),
        helper.make_node("Gather", ["kept", "class_column"], ["labels"], axis=1),
        helper.make_node("Gather", ["kept", "box_columns"], ["places"], axis=1),
        helper.make_node("GatherND", ["xywh", "places"], ["corners"]),
        helper.make_node("GatherND", ["by_class", "kept"], ["scores"]),
        helper.make_node("Unsqueeze", ["scores", "last"], ["column"]),
        helper.make_node("Concat", ["corners", "column"], ["boxes"], axis=1),
    ]
    weights = {"k": [ROWS], "i": np.float32([0.45]), "s": np.float32([0.5])}
    weights |= {"class_column": 1, "box_columns": [0, 2], "last": [1]}
    model = save(tmp_path / "ssd.onnx", nodes, {"boxes": 1, "labels": 7}, weights)
    expected = list(map(Runner(model), scenes()))
    heads = Suppression.of(files.load(model)).heads(expected[0])
    assert heads == [Head("boxes", "boxes", "labels", None, 0.5, pytest.approx(0.45), padded=False)]

    def verdict(rows):
        answers = (
            {
                "boxes": np.pad(truth["boxes"][rows], [(0, 9), (0, 0)]),
                "labels": np.pad(truth["labels"][rows], (0, 9), constant_values=-1),
            }
            for truth in expected
        )
        return compare_detections(expected, answers, heads, TOLERANCES["fp32"], compare).verdict

    assert verdict(slice(None, None, -1)) == "match"
    assert verdict(slice(1, None)) == "mismatch"
