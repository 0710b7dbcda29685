"""Truths and whole numbers as floats, for runtimes that compute in nothing else. Exact below 2**24.

Each result is cast back to its type. The next node looks through that Cast, so only floats remain.
"""

import math
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.nodes import Cannot, attribute, attributes, is_op, operands
from orchestrator.normalize.vendor_forms.ranks import view
from orchestrator.normalize.vendor_forms.reading import RESHAPES

_FLOAT = ir.DataType.FLOAT
_LOSSLESS = "lossless"  # marks a Cast whose operand holds the same numbers as its result
_LARGEST_ONE_HOT = 1 << 26
_FEWEST_ROWS = 8
# Their first operand is data, and the others are settings.
_MOVES = (
    *RESHAPES,
    *("Expand", "Tile", "Transpose", "Slice", "Split", "Gather", "CumSum"),
    *("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"),
)
_ARITHMETIC = ("Add", "Sub", "Mul", "Neg", "Abs", "Sign", "Max", "Min", "Clip", "Concat", "MatMul")


def logic_as_floats(op: Builder, node: ir.Node) -> Outputs | None:
    if node.domain != "" or not node.inputs or op.facts[node.outputs[0]].constant:
        return None
    x = operands(node)[0]
    if node.op_type == "Cast":
        return _cast(op, x, op.dtype(node.outputs[0]))
    if node.op_type in ("ArgMax", "ArgMin"):
        results = [_place_of_extreme(op, node)]
    elif node.op_type in _FORMULAS:
        results = [_FORMULAS[node.op_type](op, *(as_floats(op, value) for value in operands(node)))]
    elif op.dtype(x).is_floating_point() or _only_looks_up(op, x):
        return None
    elif node.op_type in _MOVES:
        inputs = (as_floats(op, x), *node.inputs[1:])
        results = list(op.several(node.op_type, len(node.outputs), *inputs, **attributes(node)))
    elif op.dtype(x).is_integer() and op.dtype(x).bitwidth < 32 and node.op_type != "Concat":
        raise Cannot("its arithmetic wraps around")
    elif node.op_type in _ARITHMETIC:
        results = [op.like(node, *(value and as_floats(op, value) for value in node.inputs))]
    elif node.op_type in ("Div", "Mod"):
        a, b = (as_floats(op, value) for value in operands(node))
        floors = node.op_type == "Mod" and not attribute(node, "fmod")
        # Half a step aside, since a division by way of the reciprocal can fall just short of a whole number.
        ratio = op.Div(op.Add(a, op.Mul(op.Sign(b if floors else a), 0.5)), b)
        quotient = op.Floor(ratio) if floors else _truncated(op, ratio)
        results = [quotient if node.op_type == "Div" else op.Sub(a, op.Mul(quotient, b))]
    else:
        return None
    return [as_type(op, new, op.dtype(old)) for new, old in zip(results, node.outputs, strict=True)]


def plain_lookups(op: Builder, node: ir.Node) -> Outputs | None:
    """Rows of a matrix of weights, by an input that serves nothing else. Any other lookup becomes a product."""
    if not is_op(node, "Gather", "OneHot"):
        return None
    if node.op_type == "OneHot":
        return _one_hot_node(op, node)
    table, indices = operands(node, 2)
    if op.facts[indices].constant:
        return None
    axis, sizes = attribute(node, "axis", 0) % op.rank(table), op.sizes(table)
    rows, count, result = sizes[axis], math.prod(op.sizes(indices)), op.sizes(node.outputs[0])
    if _only_looks_up(op, indices):
        if rows >= _FEWEST_ROWS and len(sizes) == 2 and op.rank(indices) == 2:
            return None
        # pnnx runs the model with every index at 7. Whole copies keep negative indices right.
        longer = np.tile(op.array(table).reshape(rows, -1), (-(-_FEWEST_ROWS // rows), 1))
        return view(op, op.Gather(op.constant(longer), view(op, indices, [1, count])), result)
    hot = _one_hot(op, view(op, as_floats(op, indices), [1, count, 1]), rows)
    before, after = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    stack = [rows, after] if before == 1 else [before, rows, after]
    product = op.MatMul(hot, view(op, as_floats(op, table), stack))
    return as_type(op, view(op, product, result), op.dtype(table))


def guard_before_softmax(op: Builder, node: ir.Node) -> Outputs | None:
    """PyTorch's attention turns the NaN of a wholly masked row into zero. This keeps that NaN from arising."""
    if not is_op(node, "Where"):
        return None
    test, zero, weights = operands(node, 3)
    tester, source = test.producer(), weights.producer()
    if not (tester and source and is_op(tester, "IsNaN") and is_op(source, "Softmax")):
        return None
    if (
        tester.inputs[0] is not weights
        or op.array(zero).any()
        or attribute(source, "axis", -1) % op.rank(weights) != op.rank(weights) - 1
    ):
        return None
    (scores,), lowest = operands(source, 1), float(op.dtype(weights).min)
    # Halved, any finite score is above this bound. Tested first, as ncnn's largest of infinities is finite.
    finite = _above(op, op.Mul(scores, 0.5), op.constant(0.75 * lowest, op.dtype(scores)))
    return op.Mul(op.like(source, op.Max(scores, lowest)), op.ReduceMax(finite, axes=[op.rank(scores) - 1]))


def float_ports(editor: Editor) -> str | None:
    """Inputs that are only cast to floats, and outputs that are only cast from them, become floats."""
    graph, count = editor.model.graph, 0
    for value in graph.inputs:
        readers = value.consumers()
        casts = all(is_op(reader, "Cast") and attribute(reader, "to") == _FLOAT for reader in readers)
        if casts and value.dtype != _FLOAT and not (value.is_graph_output() or value.is_initializer()):
            value.dtype, count = _FLOAT, count + 1
    for value in graph.outputs:
        if (cast := value.producer()) and cast.meta.get(_LOSSLESS) and not value.uses():
            cast.attributes["to"] = ir.AttrInt64("to", _FLOAT)
            value.dtype, count = _FLOAT, count + 1
    if not count:
        return None
    editor.refresh()
    editor.apply(_without_idle_cast, "remove the casts")
    return f"changed {count} of the inputs and outputs to float32"


def _without_idle_cast(op: Builder, node: ir.Node) -> Outputs | None:
    idle = is_op(node, "Cast") and op.facts[operands(node)[0]].dtype == attribute(node, "to")
    return node.inputs if idle else None


def as_floats(op: Builder, value: ir.Value) -> ir.Value:
    if (cast := value.producer()) and cast.meta.get(_LOSSLESS):
        return operands(cast)[0]  # type: ignore[no-any-return]
    return value if op.dtype(value).is_floating_point() else op.Cast(value, to=_FLOAT)


def as_type(op: Builder, floats: ir.Value, dtype: ir.DataType) -> ir.Value:
    result = op.cast(floats, dtype)
    if result is not floats and (cast := result.producer()):
        cast.meta[_LOSSLESS] = op.dtype(floats) == _FLOAT
    return result


def _cast(op: Builder, x: ir.Value, dtype: ir.DataType) -> ir.Value | None:
    source = op.dtype(x)
    if source == dtype:
        return x
    if dtype.is_floating_point():
        return (
            op.cast(as_floats(op, x), dtype) if (cast := x.producer()) and cast.meta.get(_LOSSLESS) else None
        )
    if _only_looks_up(op, x):
        return x  # Gather takes either width
    floats = as_floats(op, x)
    if dtype == ir.DataType.BOOL:
        floats = op.Abs(op.Sign(floats))
    elif source.is_floating_point():
        floats = _truncated(op, floats)
    return as_type(op, floats, dtype)


def _only_looks_up(op: Builder, value: ir.Value) -> bool:
    """Whether this is an input, perhaps reshaped, that does nothing but pick rows of weights."""
    while (producer := value.producer()) and is_op(producer, *RESHAPES, "Cast"):
        value = operands(producer)[0]

    def picks_rows(reader: ir.Node, index: int) -> bool:
        if is_op(reader, *RESHAPES, "Cast"):
            return index == 0 and serves(reader.outputs[0])
        table = op.facts[operands(reader)[0]]
        is_row = is_op(reader, "Gather") and index == 1 and attribute(reader, "axis", 0) == 0
        return is_row and table.constant and table.dtype == _FLOAT

    def serves(indices: ir.Value) -> bool:
        whole = op.facts[indices].dtype in (ir.DataType.INT32, ir.DataType.INT64)
        return whole and not indices.is_graph_output() and all(picks_rows(*use) for use in indices.uses())

    return value.is_graph_input() and serves(value)


def _one_hot(op: Builder, places: ir.Value, depth: int) -> ir.Value:
    """`places` ends in an axis of one, which grows to the depth."""
    if math.prod(op.sizes(places)) * depth > _LARGEST_ONE_HOT:
        raise Cannot("it picks too many elements from too many")
    from_start = op.Add(places, op.Mul(op.Relu(op.Neg(op.Sign(places))), depth))
    every = np.arange(depth).reshape([1] * (op.rank(places) - 1) + [-1])
    return op.Relu(op.Sub(1, op.Abs(op.Sub(from_start, every))))


def _one_hot_node(op: Builder, node: ir.Node) -> ir.Value:
    indices, depth, values = operands(node, 3)
    off, on = op.array(values).tolist()
    hot = _one_hot(op, view(op, as_floats(op, indices), [*op.sizes(indices), 1]), *op.ints(depth))
    order = list(range(op.rank(indices)))
    order.insert(attribute(node, "axis", -1) % op.rank(hot), len(order))
    scaled = hot if (off, on) == (0, 1) else op.Add(op.Mul(hot, on - off), off)
    return as_type(op, op.transpose(scaled, order), op.dtype(values))


def _place_of_extreme(op: Builder, node: ir.Node) -> ir.Value:
    x, sign = as_floats(op, operands(node)[0]), 1 if attribute(node, "select_last_index") else -1
    axis = attribute(node, "axis", 0) % op.rank(x)
    count = op.size(x, axis)
    extreme = (op.ReduceMax if node.op_type == "ArgMax" else op.ReduceMin)(x, axes=[axis], keepdims=1)
    # Every place that holds it gets a positive mark, and the one that wins a tie gets the highest.
    marks = (count + sign * np.arange(count)).reshape([-1 if i == axis else 1 for i in range(op.rank(x))])
    best = op.ReduceMax(op.Mul(op.Sub(1, _differ(op, x, extreme)), marks), axes=[axis], keepdims=1)
    return view(op, op.Mul(op.Sub(best, count), sign), op.sizes(node.outputs[0]))


def _truncated(op: Builder, x: ir.Value) -> ir.Value:
    return op.Mul(op.Sign(x), op.Floor(op.Abs(x)))


def _above(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    return op.Relu(op.Sign(op.Sub(x, y)))


def _differ(op: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    return op.Abs(op.Sign(op.Sub(x, y)))


def _chosen(op: Builder, truth: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    """With no product of the sides, since masks hold infinities and zero times infinity is NaN."""
    huge = op.Mul(op.Sub(op.cast(truth, op.dtype(yes)), 0.5), min(1e30, float(op.dtype(yes).max)))
    gate = op.Mul(huge, op.Abs(huge))  # infinite, and positive where the truth holds
    sides = [(yes, gate), (no, op.Neg(gate))]
    # A side of minus infinity is what the other one's closed gate gives anyway.
    masks = [
        op.facts[side].size == 1 and op.facts[side].constant and op.array(side) == -np.inf
        for side in (yes, no)
    ]
    if any(masks):
        return op.Min(*sides[int(bool(masks[0]))])
    return op.Max(*(op.Min(*side) for side in sides))


_FORMULAS: dict[str, Callable[..., ir.Value]] = {
    "Greater": _above,
    "Less": lambda op, x, y: _above(op, y, x),
    "GreaterOrEqual": lambda op, x, y: op.Sub(1, _above(op, y, x)),
    "LessOrEqual": lambda op, x, y: op.Sub(1, _above(op, x, y)),
    "Equal": lambda op, x, y: op.Sub(1, _differ(op, x, y)),
    "Xor": _differ,
    "And": lambda op, x, y: op.Mul(x, y),
    "Or": lambda op, x, y: op.Max(x, y),
    "Not": lambda op, x: op.Sub(1, x),
    "Where": _chosen,
}
