import numpy as np
import onnx_ir as ir
import pytest

from orchestrator.errors import RepairRefused, UsageError
from orchestrator.normalize.bodies import expand
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.fitting import decompose
from orchestrator.normalize.nodes import Cannot
from tests.graphs import answers, assert_close, ops, opset_of, parse, sample
from tests.normalize.support import equivalent, repaired

IMAGE = "(float[N,4,6,8] x) => (float[A,B,C,D] y)"
WEIGHTS = {
    "four": (4,),
    "eight": (8,),
    "last": [3],
    "top": 1,
    "sizes": [9, 5],
    "scales": np.float32([2, 0.5]),
    "steps": np.float32([0.1, 0.2, 0.3, 0.4]),
    "zeros": np.int8([0, 1, -2, 3]),
    "pads": [1, 2],
    "grid": (3, 5, 2, 2),
}


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax<axis=1>(x)",
        "y = Hardmax<axis=0>(x)",
        "y = LayerNormalization(x, eight)",
        "y = GroupNormalization<num_groups=2>(x, four, four)",
        'y = Resize<axes=[3, 2], mode="linear">(x, , , sizes)',
        'y = Resize<axes=[2, 3], mode="cubic", antialias=1>(x, , scales)',
        'y = Resize<axes=[2, 3], coordinate_transformation_mode="half_pixel_symmetric">(x, , scales)',
        'y = Pad<mode="wrap">(x, pads, , last)',
        "a, b, y = Split<axis=3, num_outputs=3>(x)",
        "a, y = Split<axis=0, num_outputs=2>(x)",
        "y = ReduceL2<noop_with_empty_axes=1>(x)",
        "y = AveragePool<kernel_shape=[2, 2], dilations=[2, 2], strides=[2, 3], ceil_mode=1>(x)",
        "y = AveragePool<kernel_shape=[2, 2], dilations=[2, 2], strides=[2, 3], ceil_mode=1, count_include_pad=1>(x)",
        "q = QuantizeLinear(x, steps, zeros)  y = DequantizeLinear(q, steps, zeros)",
        'y = GridSample<mode="cubic", padding_mode="reflection">(x, grid)',
        'y = Einsum<equation="...ij,...kj->...ik">(x, x)',
        "i = Cast<to=7>(x)  r = Clip(i, , top)  m = Min(r, last)  y = Cast<to=1>(m)",
    ],
)
def test_lowering_keeps_the_answers_and_the_open_batch(body):
    model = parse(f"{IMAGE} {{ {body} }}", opset=21, **WEIGHTS)
    result = equivalent(model, max_opset=11, tolerance=1e-4)
    assert opset_of(result) == 11
    assert result.graph.input[0] == model.graph.input[0]


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (11, "y = Softmax(x)"),
        (11, "y = LogSoftmax<axis=2>(x)"),
        (9, "y = Clip<min=0.0>(x)"),
        (9, "y = Pad<pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5>(x)"),
        (9, "y = Slice<starts=[1], ends=[-1], axes=[2]>(x)"),
        (9, "y, i = TopK<k=2>(x)"),
        (7, 'y = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 1.5]>(x)'),
        (10, "s = Constant<value=float[4] {1, 1, 0.7, 0.4}>()  y = Resize(x, s)"),
        (11, "a, y = Split<axis=1>(x)"),
        (7, "y = ImageScaler<scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]>(x)"),
        (7, "y = Affine<alpha=2.0, beta=-1.0>(x)"),
        (7, "y = Crop<border=[1, 2, 0, 1]>(x)"),
        (7, "y = Crop<border=[1, 2, 0, 0], scale=[3, 4]>(x)"),
    ],
)
@pytest.mark.parametrize("target", [13, 21])
def test_raising(opset, body, target):
    assert (
        opset_of(equivalent(parse(f"{IMAGE} {{ {body} }}", opset, ir_version=4), min_opset=target)) == target
    )


def test_a_refusal_names_every_node():
    model = parse(
        """(float[2,3] x, int64[1] axes, int32[2] i) => (float[A,B] y, int32[2] z) {
            [mean] y = ReduceMean(x, axes)  [bits] z = BitwiseXor(i, i)  [dead] d = BitwiseOr(i, i) }"""
    )
    with pytest.raises(RepairRefused) as refusal:
        repaired(model, max_opset=11)
    assert "ReduceMean 'mean': its operand 'axes' is computed at run time" in str(refusal.value)
    assert "BitwiseXor 'bits'" in str(refusal.value)
    assert "dead" not in str(refusal.value)


def test_opsets_below_11_are_no_target():
    with pytest.raises(UsageError, match="Choose 11 to"):
        repaired(parse(f"{IMAGE} {{ y = Relu(x) }}"), max_opset=9)


def test_stale_shapes_are_not_believed():
    model = parse(
        "(float[N,6] x) => (float[A,6] y) <float[2,6] r> { r = Relu(x)  a, y = Split<num_outputs=2>(r) }"
    )
    result, _ = repaired(model, max_opset=11, repairs=("stale-shapes",))
    assert answers(result, sample(model, 7))[0].shape == (3, 6)


def test_layer_norm_without_pow_keeps_its_names():
    model = parse(f"{IMAGE} {{ [norm] n = LayerNormalization(x, eight, eight)  y = Relu(n) }}", eight=(8,))
    result = equivalent(model, lacks_ops=("LayerNormalization", "Pow"))
    assert ops(result) == [
        "ReduceMean",
        "Sub",
        "Mul",
        "ReduceMean",
        "Add",
        "Sqrt",
        "Div",
        "Mul",
        "Add",
        "Relu",
    ]
    assert (result.graph.node[-2].name, result.graph.node[-2].output) == ("norm", ["n"])


def test_a_lacking_operator_is_folded_if_constant_and_else_refused():
    text = "(float[2,2] x) => (float[2,2] y) {{ [det] d = Det({})  y = Mul(x, d) }}"
    assert ops(equivalent(parse(text.format("w"), w=(2, 2)), lacks_ops=("Det",))) == ["Mul"]
    with pytest.raises(RepairRefused, match="Det 'det': the toolchain lacks Det"):
        repaired(parse(text.format("x")), lacks_ops=("Det",))


def test_operators_that_spell_each_other_are_refused():
    model = parse("(float[2] x) => (bool[2] y) { y = Less(x, w) }", w=(2,))
    with pytest.raises(RepairRefused, match="lacks Less"):
        repaired(model, lacks_ops=("Less", "Greater"))


def test_a_loop_that_fills_a_sequence_becomes_straight():
    model = parse(
        """(float[3,2] x) => (float[3,2] y) {
            rows = SplitToSequence<keepdims=0>(x)  count = SequenceLength(rows)  none = SequenceEmpty()
            all = Loop(three, , none) <body=turn (int64 i, bool go, seq(float[2]) have)
                => (bool on, seq(float[2]) more) {
                on = Identity(go)  row = SequenceAt(rows, i)  e = Exp(row)  more = SequenceInsert(have, e) }>
            y = ConcatFromSequence<axis=0, new_axis=1>(all) }""",
        three=3,
    )
    assert set(ops(equivalent(model, lacks_ops=("Loop", "SequenceAt")))) == {
        "Slice",
        "Squeeze",
        "Exp",
        "Unsqueeze",
        "Concat",
    }


@pytest.mark.parametrize(
    ("cell", "gates"), [("RNN<", 1), ("GRU<", 3), ("GRU<linear_before_reset=1, ", 3), ("LSTM<", 4)]
)
def test_unrolled_cells(cell, gates):
    model = parse(
        f"""(float[5,N,3] x) => (float[5,2,N,4] y, float[2,N,4] h) {{
            y, h = {cell}hidden_size=4, direction="bidirectional">(x, w, r, b) }}""",
        w=(2, 4 * gates, 3),
        r=(2, 4 * gates, 4),
        b=(2, 8 * gates),
    )
    assert "MatMul" in ops(equivalent(model, lacks_ops=("RNN", "GRU", "LSTM"), tolerance=1e-4))


@pytest.mark.parametrize(
    "body",
    ["y = STFT(x, hop, window)", "f = STFT<onesided=0>(x, hop, window)  y = DFT<inverse=1, axis=2>(f)"],
)
def test_fourier_transforms(body):
    model = parse(f"(float[N,40,1] x) => (float[N,F,B,2] y) {{ {body} }}", opset=17, hop=4, window=(16,))
    assert "Conv" in ops(equivalent(model, max_opset=11, tolerance=1e-4))


@pytest.mark.parametrize(
    "rule",
    [decompose, expand, lambda op, node: op.Mul(*node.inputs, op.HardSigmoid(*node.inputs, alpha=1 / 6))],
)
def test_a_rule_applies_to_one_chosen_node(rule):
    proto = parse("(float[5] x) => (float[5] y) { a = HardSwish(x)  y = HardSwish(a) }")
    editor = Editor(ir.from_proto(proto))
    assert editor.rewrite(editor.model.graph[1], rule)
    result = ir.to_proto(editor.model)
    assert ops(result) == ["HardSwish", "HardSigmoid", "Mul"]
    assert_close(answers(result, sample(proto)), answers(proto, sample(proto)))


def test_a_rule_that_refuses_leaves_the_graph_as_it_was():
    editor = Editor(ir.from_proto(parse("(float[N] x) => (float[N] y) { y = Relu(x) }")))
    before, (node,) = ir.to_proto(editor.model), editor.model.graph
    with pytest.raises(Cannot, match="dimension 0 of 'x' is open"):
        editor.rewrite(node, lambda op, node: op.Mul(op.Add(*node.inputs, 1), op.size(*node.inputs, 0)))
    assert ir.to_proto(editor.model) == before
    assert node.inputs[0].consumers() == (node,)
