import numpy as np
import onnx
import onnx_ir as ir
import pytest

from orchestrator.errors import ModelError, RepairRefused, UsageError
from orchestrator.limits import Limits
from orchestrator.normalize.pipeline import repair
from tests.graphs import answers, assert_close, ops, parse, sample
from tests.normalize.support import equivalent, repaired

RELU = "(float[N,3] x) => (float[N,3] y) { y = Relu(x) }"


def sizes(value):
    return [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim]


def test_pinning_folds_shape_arithmetic_but_not_weights():
    model = parse(
        """(float[N,2,3] x) => (float[-1,4] y) <float[7,6] flat> {
            n = Shape<end=1>(x)  shape = Concat<axis=0>(n, rest)  flat = Reshape(x, shape)
            t = Transpose(w)  y = MatMul(flat, t) }""",
        rest=[-1],
        w=(4, 6),
    )
    result, lines = repaired(model, shapes={"x": (5, 2, 3)}, static_shapes=True)
    assert ops(result) == ["Reshape", "Transpose", "MatMul"]
    assert sizes(result.graph.output[0]) == [5, 4]
    assert [line.partition(":")[0] for line in lines] == ["pin-shapes", "fold-shapes", "stale-shapes"]


def test_quantized_weights_are_never_folded():
    model = parse(
        "(float[2] x) => (float[2] y) { w = DequantizeLinear(q, s)  a = Abs(w)  b = Neg(s)  y = Sum(x, a, b) }",
        q=np.int8([3, -4]),
        s=np.float32(0.5),
    )
    assert ops(equivalent(model, repairs=("fold-constants",))) == ["DequantizeLinear", "Abs", "Sum"]


def test_freezing_inlines_branches_whose_names_collide():
    branches = """<then_branch=a () => (float[2] out) { inner = Neg(x)  out = Add(inner, x) },
                   else_branch=b () => (float[2] out) { inner = Exp(x)  out = Mul(inner, x) }>"""
    model = parse(
        f"""(float[2] x, int64 rate, bool live) => (float[2] y, float[2] z) {{
            low = Equal(rate, eight)  y = If(low) {branches}  z = If(live) {branches} }}""",
        eight=8000,
    )
    feeds = sample(model) | {"rate": np.array(16000)}
    result = equivalent(model, feeds, frozen={"rate": feeds["rate"]})
    assert [node.op_type for node in result.graph.node] == ["Exp", "Mul", "If"]
    assert [value.name for value in result.graph.input] == ["x", "live"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"X": (1, 3)}}, "Did you mean 'x'"),
        ({"shapes": {"x": (3,)}}, "has 2 dimensions"),
        ({"repairs": ("plain-name",)}, "Did you mean 'plain-names'"),
        ({"lacks_types": ("double",)}, "float64"),
    ],
)
def test_wrong_requests(options, message):
    with pytest.raises(UsageError, match=message):
        repaired(parse(RELU), **options)


def test_the_ir_version_is_lowered_unless_a_type_needs_it():
    assert repaired(parse(RELU), max_ir=9)[1] == ["ir-version: lowered IR 10 to 9"]
    model = parse("(float[2] x) => (float[2] y) { [narrow] e = Cast<to=17>(x)  y = Cast<to=1>(e) }", opset=19)
    with pytest.raises(RepairRefused, match="Cast 'narrow', of type FLOAT8E4M3FN, needs IR 9"):
        repaired(model, max_ir=8)


def test_weights_listed_as_inputs():
    model = parse("(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", opset=7, ir_version=3, w=(2,))
    result = equivalent(model, repairs=("weights-as-inputs",))
    assert (result.ir_version, [value.name for value in result.graph.input]) == (4, ["x"])


def test_nodes_are_put_in_order_and_a_cycle_is_an_error():
    assert ops(equivalent(parse("(float[2] x) => (float[2] y) { y = Neg(a)  a = Abs(x) }"))) == ["Abs", "Neg"]
    with pytest.raises(ModelError, match="cycle"):
        repaired(parse("(float[2] x) => (float[2] y) { y = Neg(a)  a = Add(x, y) }"))


def test_plain_names_are_unique_and_mapped():
    proto = parse(
        '(float[2] "in:0", float[2] in_0) => (float[2] "1, out") { [n] a = Add("in:0", in_0)  [n] "1, out" = Neg(a) }'
    )
    result = repair(ir.from_proto(proto), Limits(repairs=("plain-names",)))
    assert result.names == {"in:0": "in_0_1", "1, out": "t1__out"}
    assert [node.name for node in result.model.graph] == ["n", "n_1"]


def test_defaults_are_written_out():
    model = parse(
        "(float[1,2,5,5] x) => (float[1,3,3,4] y) { c = Conv(x, w)  y = Softmax(c) }", w=(3, 2, 3, 2)
    )
    conv, softmax = (
        {found.name: onnx.helper.get_attribute_value(found) for found in node.attribute}
        for node in equivalent(model, repairs=("explicit-defaults",)).graph.node
    )
    assert (conv["kernel_shape"], conv["strides"], conv["pads"], conv["group"]) == (
        [3, 2],
        [1, 1],
        [0] * 4,
        1,
    )
    assert softmax == {"axis": -1}


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_moves_to_the_last_axis_in_either_meaning(opset):
    model = parse("(float[N,3,4] x) => (float[N,3,4] y) { y = Softmax<axis=1>(x) }", opset)
    result = equivalent(model, repairs=("softmax-last-axis",))
    (softmax,) = (node for node in result.graph.node if node.op_type == "Softmax")
    assert softmax.attribute[0].i == {11: 1, 13: 2}[opset]
    assert len(result.graph.node) == 3


def test_empty_inputs_and_tensors_go():
    model = parse(
        "(float[2] x) => (float[2] y) { c = Concat<axis=0>(none, x)  y = Clip(c, , top) }",
        none=np.float32([]),
        top=np.float32(0),
    )
    (clip,) = equivalent(model, repairs=("empty-inputs", "empty-tensors")).graph.node
    assert "" not in clip.input


def test_a_variance_is_taken_by_axis():
    model = parse(
        "(float[N,3,4] x) => (float[N] y) { p = Pow(x, two)  y = ReduceMean<axes=[-2, -1], keepdims=0>(p) }",
        opset=11,
        two=np.float32(2),
    )
    assert ops(equivalent(model, repairs=("variance-by-axis",))) == ["Pow", "ReduceMean", "ReduceMean"]


def test_unused_opsets_are_dropped():
    result = equivalent(parse(RELU, domains=["ai.onnx.ml"]), repairs=("unused-opsets",))
    assert [entry.domain for entry in result.opset_import] == [""]


@pytest.mark.parametrize("largest", [1 << 30, 0])
def test_simplify_makes_no_gemm_and_keeps_the_weights_of_a_large_model(monkeypatch, largest):
    monkeypatch.setattr("orchestrator.graph.files.LARGEST_EMBEDDED", largest)
    model = parse(
        "(float[1,200] x) => (float[1,100] y) { i = Identity(x)  m = MatMul(i, w)  y = Add(m, b) }",
        w=(200, 100),
        b=(100,),
    )
    result, _ = repaired(model, repairs=("simplify",))
    assert (ops(result), len(result.graph.input)) == (["MatMul", "Add"], 1)
    assert_close(answers(result, sample(model)), answers(model, sample(model)))
