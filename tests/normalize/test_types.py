import numpy as np
import onnx
import pytest
from onnx import TensorProto

from orchestrator.errors import RepairRefused
from tests.graphs import ops, parse
from tests.normalize.support import equivalent, repaired

INT32 = {"lacks_types": ("int64",)}


def weights(model):
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def port_types(model):
    return [value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)]


def test_ports_become_int32_and_keep_their_names():
    model = parse(
        "(int64[N] ids) => (int64[N] best) { rows = Gather(table, ids)  best = ArgMax<axis=1, keepdims=0>(rows) }",
        table=(4, 5),
    )
    result = equivalent(model, **INT32)
    assert port_types(result) == [TensorProto.INT32] * 2
    assert [value.name for value in (*result.graph.input, *result.graph.output)] == ["ids", "best"]


def test_a_constant_stays_int64_only_where_onnx_demands_it():
    model = parse("(int64[2] x) => (int64[1,2] y) { a = Add(x, shape)  y = Reshape(a, shape) }", shape=[1, 2])
    result = equivalent(model, **INT32)
    assert ops(result) == ["Add", "Reshape"]
    assert [weights(result)[node.input[1]].dtype for node in result.graph.node] == [np.int32, np.int64]


def test_slice_sentinels_are_clamped():
    model = parse(
        "(float[N] x) => (float[M] y) { y = Slice(x, start, end, axis, step) }",
        start=[2**63 - 1],
        end=[-(2**63) + 1],
        axis=[0],
        step=[-1],
    )
    found = weights(equivalent(model, **INT32))
    assert (found["start"].item(), found["end"].item(), found["end"].dtype) == (2**31 - 1, -(2**31), np.int32)


@pytest.mark.parametrize(
    "body",
    [
        "[add] y = Add(x, huge)",
        "c = Mul(large, large)  [add] y = Add(x, c)",
        "s = Slice(x, zero, huge)  [add] y = Add(s, huge)",
    ],
)
def test_data_beyond_32_bits_is_refused(body):
    model = parse(f"(int64[2] x) => (int64[2] y) {{ {body} }}", huge=[2**40], large=[2**20], zero=[0])
    with pytest.raises(RepairRefused, match=f"Add 'add', holds {2**40}"):
        repaired(model, **INT32)


def test_doubles_beyond_float_are_refused():
    with pytest.raises(RepairRefused, match=r"holds 1e\+300"):
        repaired(
            parse("(double[1] x) => (double[1] y) { y = Mul(x, w) }", w=[1e300]), lacks_types=("float64",)
        )


def test_what_a_loop_carries_is_narrowed_but_not_its_counter():
    model = parse(
        """(int64[2] x) => (int64[2] y, int64[T] counts) {
            y, counts = Loop(three, , x) <body=turn (int64 i, bool go, int64[2] v) => (bool on, int64[2] w, int64 n) {
                on = Identity(go)  w = Add(v, i)  n = Identity(i) }> }""",
        three=3,
    )
    assert port_types(equivalent(model, **INT32)) == [TensorProto.INT32] * 3


@pytest.mark.parametrize(
    ("name", "text", "weight", "becomes"),
    [
        (
            "float64",
            "(double[N] x) => (double[N] y) { a = Mul(x, w)  y = Tanh(a) }",
            [0.3],
            TensorProto.FLOAT,
        ),
        (
            "float16",
            "(float16[N] x) => (float16[N] y) { y = Mul(x, w) }",
            np.float16([0.3]),
            TensorProto.FLOAT,
        ),
        (
            "uint8",
            "(uint8[N] x) => (uint8[N] y) { a = Mul(x, w)  y = Sub(x, a) }",
            np.uint8([200]),
            TensorProto.INT32,
        ),
        (
            "bool",
            "(bool[N] x) => (bool[M] y) { a = Not(x)  y = Concat<axis=0>(a, w) }",
            [True],
            TensorProto.INT32,
        ),
    ],
)
def test_other_types(name, text, weight, becomes):
    assert port_types(equivalent(parse(text, w=weight), lacks_types=(name,), tolerance=1e-4)) == [becomes] * 2
