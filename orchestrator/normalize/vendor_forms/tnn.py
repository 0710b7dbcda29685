"""The forms of ONNX that onnx2tnn reads rightly. It misreads most others without a word: see docs/tnn.md."""

import functools
from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.fitting import decompose
from orchestrator.normalize.nodes import Cannot, attribute, attributes, is_op, operands
from orchestrator.normalize.vendor_forms import plain_windows

_INT32 = np.iinfo(np.int32)


def resize_by_ratio(op: Builder, node: ir.Node) -> Outputs | None:
    """Only height and width, by their ratio of sizes: nearest rounding down, or linear. Others are products."""
    if not is_op(node, "Resize"):
        return None
    x, _, scales, sizes = operands(node, 4)
    before, after = np.array(op.sizes(x)), np.array(op.sizes(node.outputs[0]))
    if len(before) != 4 or any(before[:2] != after[:2]):
        return decompose(op, node)
    by_ratio = sizes is not None or np.allclose(op.array(scales) * before, after, rtol=1e-6)
    mode, rounding = attribute(node, "mode", "nearest"), attribute(node, "nearest_mode", "round_prefer_floor")
    transform = attribute(node, "coordinate_transformation_mode", "half_pixel")
    centred = transform == "half_pixel" or (transform == "pytorch_half_pixel" and min(after[2:]) > 1)
    if mode == "nearest":
        repeats = centred and rounding.startswith("round") and not any(after % before)
        fits = repeats or (transform, rounding) == ("asymmetric", "floor")
    else:
        fits = mode == "linear" and (centred or transform == "align_corners")
    if not (fits and by_ratio):
        return decompose(op, node)
    if sizes is not None or not any(after % before):
        return None
    nothing = np.zeros(0, np.float32)  # a scale is written with six digits, which can lose a row
    return op.like(node, x, nothing, nothing, after)


def plain_operands(op: Builder, node: ir.Node) -> Outputs | None:
    """Operators whose operands are taken to be constant, single, or one for each channel."""
    if node.domain != "" or not node.inputs:
        return None
    x, *others = operands(node)
    match node.op_type:
        case "Gemm" if not _is_inner_product(op, node):
            return decompose(op, node)
        case "PRelu" if not _is_per_channel(op, others[0], op.rank(x)):
            return decompose(op, node)
        case "Clip" if not all(op.facts[bound].constant for bound in filter(None, others)):
            return decompose(op, node)
        case "Max" | "Min" if len(others) != 1:
            return functools.reduce(getattr(op, node.op_type), others, x)  # type: ignore[no-any-return]
        case "Pow" if not (op.facts[others[0]].constant and op.facts[others[0]].size == 1):
            if not (op.facts[x].constant and (op.array(x) > 0).all()):
                raise Cannot("its exponent is not a single constant")
            return op.Exp(op.Mul(others[0], op.Log(x)))
        case "Slice" if len(others) == 4 and others[3] is not None and min(op.ints(others[3])) < 0:
            return _gathered(op, node)
        case "LSTM":
            return _whole_lstm(op, node)
    return None


def _is_inner_product(op: Builder, node: ir.Node) -> bool:
    _, weights, bias = operands(node, 3)
    if attribute(node, "transA") or {attribute(node, "alpha", 1), attribute(node, "beta", 1)} != {1}:
        return False
    width = op.size(node.outputs[0], 1)
    per_column = bias is None or (op.facts[bias].constant and op.shape(bias) in ((width,), (1, width)))
    return op.facts[weights].constant and per_column


def _is_per_channel(op: Builder, value: ir.Value, rank: int) -> bool:
    sizes = [1] * (rank - op.rank(value)) + op.sizes(value)
    return op.facts[value].constant and rank > 1 and set(sizes[:1] + sizes[2:]) == {1}


def _gathered(op: Builder, node: ir.Node) -> ir.Value:
    x, starts, ends, axes, steps = operands(node)
    bounds = zip(op.ints(starts), op.ints(ends), op.ints(steps), strict=True)
    for axis, bound in zip(op.ints(axes) if axes else range(op.rank(x)), bounds, strict=False):
        x = op.Gather(x, np.arange(op.size(x, axis))[slice(*bound)], axis=op.positive(x, axis))
    return x  # type: ignore[no-any-return]


def _whole_lstm(op: Builder, node: ir.Node) -> Outputs | None:
    """The usual cell with all its operands, one direction at a time: TNN's result has no axis for that."""
    x, weights, recurrence, bias, lengths, hidden, cell, peepholes = operands(node, 8)
    settings = attributes(node)
    gates = [name.lower() for name in settings.get("activations", ())]
    unusual = gates != ["sigmoid", "tanh", "tanh"] * (len(gates) // 3)
    short = lengths is not None and not (
        op.facts[lengths].constant and min(op.ints(lengths)) == op.size(x, 0)
    )
    if unusual or short or peepholes is not None or "clip" in settings or settings.get("input_forget"):
        return decompose(op, node)
    (steps, batch, _), (count, rows, width) = op.sizes(x), op.sizes(recurrence)
    bias = bias or op.constant(np.zeros((count, 2 * rows)), op.dtype(x))
    hidden, cell = (it or op.constant(np.zeros((count, batch, width)), op.dtype(x)) for it in (hidden, cell))
    results = []
    for index, direction in enumerate(("forward", "reverse") if count == 2 else (settings.get("direction"),)):
        own: list[Any] = [
            op.Slice(value, starts=[index], ends=[index + 1], axes=[0]) if count == 2 else value
            for value in (weights, recurrence, bias, hidden, cell)
        ]
        own.insert(3, None)
        y, *states = op.several("LSTM", 3, x, *own, hidden_size=width, direction=direction)
        results.append([op.Reshape(y, [steps, 1, batch, width]), *states])
    joined = zip(zip(*results, strict=True), (1, 0, 0), strict=True)
    return [op.Concat(*parts, axis=axis) if count == 2 else parts[0] for parts, axis in joined]


def literal_shapes(op: Builder, node: ir.Node) -> Outputs | None:
    """Reshapes with no size to copy, and splits with their sizes. Neighbouring Reshapes get merged blindly."""
    if is_op(node, "Reshape") and op.facts[operands(node)[1]].constant:
        x, shape = operands(node)
        if 0 in op.ints(shape) and op.facts[node.outputs[0]].size:
            return op.Reshape(x, op.sizes(node.outputs[0]))
    # A Split, its Unsqueezes and their Concat are taken to cancel out, whatever their axes.
    stacked = is_op(node, "Unsqueeze") and any(is_op(source, "Split") for source in node.predecessors())
    if stacked or (is_op(node, "Squeeze") and "axes" not in node.attributes):
        return op.Reshape(operands(node)[0], op.sizes(node.outputs[0]))
    if is_op(node, "Split") and "split" not in node.attributes:
        axis = attribute(node, "axis", 0)
        sizes = [op.size(part, axis) for part in node.outputs]
        return op.several("Split", len(sizes), *node.inputs, axis=axis, split=sizes)
    if node.op_type.startswith("Reduce") and node.domain == "" and not attribute(node, "axes"):
        return op.like(node, *node.inputs, axes=op.axes_from(operands(node)[0], 0))
    return None


def int32_constants(op: Builder, node: ir.Node) -> Outputs | None:
    """Integers that fit in 32 bits, stored as raw bytes. Only a Slice's bounds bear being cut down."""
    inputs = operands(node)
    for index, value in enumerate(inputs):
        if value is None or not op.facts[value].constant or op.dtype(value).is_floating_point():
            continue
        array = op.array(value)
        clipped = array.clip(_INT32.min, _INT32.max) if array.dtype == np.int64 else array
        if (too_large := array[array != clipped]).size and not is_op(node, "Slice"):
            raise Cannot(f"its constant {too_large[0]} does not fit in 32 bits")
        tensor = value.const_value
        listed = isinstance(tensor, ir.serde.TensorProtoTensor) and not tensor.raw.raw_data
        if too_large.size or (listed and not is_op(node, "Reshape", "Slice")):
            inputs[index] = op.constant(clipped)
    if inputs == operands(node):
        return None
    return op.several(node.op_type, len(node.outputs), *inputs, **attributes(node))


def separate_outputs(op: Builder, node: ir.Node) -> Outputs | None:
    """Outputs that come from a layer of their own. Those of an Identity, or that are read again, get lost."""
    outputs = [value for value in node.outputs if value.is_graph_output()]
    if is_op(node, "Identity") and outputs:
        return op.reshape_like(operands(node)[0], outputs[0])
    if not any(value.uses() or is_op(node, "Split") for value in outputs):
        return None
    copies = op.several(node.op_type, len(node.outputs), *node.inputs, **attributes(node))
    for old, new in zip(node.outputs, copies, strict=True):  # the editor would move them to the Reshape
        for reader, index in list(old.uses()):
            reader.replace_input_with(index, new)
    return [
        op.reshape_like(new, new) if old in outputs else None
        for old, new in zip(node.outputs, copies, strict=True)
    ]


def half_safe(op: Builder, node: ir.Node) -> Outputs | None:
    """Keeps constants that are stored in fp16 from the layers that would read them as fp32."""
    if is_op(node, "Pow") and any(is_op(reader, "ReduceMean") for reader in node.successors()):
        x, exponent = operands(node)
        if op.facts[exponent].constant and op.array(exponent).tolist() in (2, [2]):
            return op.Mul(x, x)  # no longer the pattern that is fused into LayerNorm
    if not is_op(node, "Concat", "Equal", "Expand", "Gather", "GatherND", "LSTM", "ScatterND", "Where"):
        return None
    inputs = [value and _in_full_precision(op, value) for value in node.inputs]
    if inputs == operands(node):
        return None
    return op.several(node.op_type, len(node.outputs), *inputs, **attributes(node))


def _in_full_precision(op: Builder, value: ir.Value) -> ir.Value:
    """As integers times a scale. Neither is halved, and the converter then folds their product into fp32."""
    if not (op.facts[value].constant and op.dtype(value).is_floating_point()):
        return value

    def unfolded(op_type: str, *inputs: Any, **keywords: Any) -> ir.Value:
        made = op.make(op_type, 1, *inputs, **keywords)
        made.name = op.editor.fresh(f"keep_{op_type}")  # the builder folds only nodes with no name
        return op.add(made)[0]

    array = np.nan_to_num(op.array(value)).astype(np.float64)
    peak = np.abs(array).max(initial=0) or 1
    scale = peak if array.size == 1 else 2 ** (np.ceil(np.log2(peak)) - 30)
    counts = unfolded("Cast", np.asarray(np.round(array / scale), np.int32), to=op.dtype(value))
    return unfolded("Mul", counts, np.full([1] * array.ndim, scale))


def logic_as_equal(op: Builder, node: ir.Node) -> Outputs | None:
    """Logic as Equal of small integers, all that the older generation compares, and as Where at one rank."""
    if not is_op(node, "And", "Cast", "Equal", "Greater", "Less", "Not", "Where"):
        return None
    x, y = operands(node, 2)

    def equal(small: ir.Value, wanted: int) -> ir.Value:
        return op.Equal(op.cast(small, ir.DataType.INT32), wanted)

    def order() -> ir.Value:
        numbers = (_number(op, it) if op.dtype(it) == ir.DataType.BOOL else it for it in (x, y))
        return op.Sign(_number(op, op.Sub(*numbers)))

    match node.op_type:
        case "Not":
            return equal(_number(op, x), 0)
        case "And":
            return equal(op.Add(_number(op, x), _number(op, y)), 2)
        case "Cast" if attribute(node, "to") == ir.DataType.BOOL:  # it would truncate 0.5 to false
            return equal(op.Abs(op.Sign(_number(op, x))), 1)
        case "Cast" if op.dtype(x) == ir.DataType.BOOL and op.dtype(node.outputs[0]).is_integer():
            return op.like(node, _number(op, x))  # truths are cast only to floats
        case "Cast":
            return None
        case "Equal" | "Greater" | "Less" if x is not y and _may_be_finite(op, x) and _may_be_finite(op, y):
            return equal(order(), {"Less": -1, "Equal": 0, "Greater": 1}[node.op_type])
    rank = op.rank(node.outputs[0])  # sizes are lined up from the left
    inputs = [
        op.Unsqueeze(value, axes=list(range(rank - op.rank(value)))) if 0 < op.rank(value) < rank else value
        for value in operands(node)
    ]
    return None if inputs == operands(node) else op.like(node, *inputs)


def _may_be_finite(op: Builder, value: ir.Value) -> bool:
    return not op.facts[value].constant or bool(np.isfinite(op.array(value)).all())


def _number(op: Builder, value: ir.Value) -> ir.Value:
    return op.cast(value, ir.DataType.FLOAT)


# Each repair's rule, and its goal, which completes "Cannot ..." in a refusal. They run in this order.
RULES: dict[str, tuple[Rule, str]] = {
    "windows-2d": (plain_windows.in_two_dimensions, "give every window two dimensions"),
    "image-pads": (plain_windows.image_pad, "make every Pad a plain one"),
    "plain-windows": (plain_windows.plain, "make every convolution and pool a plain one"),
    "resize-by-ratio": (resize_by_ratio, "make every Resize a plain one"),
    "plain-operands": (plain_operands, "give every operator plain operands"),
    "logic-as-equal": (logic_as_equal, "spell all logic with Equal"),
    "half-safe": (half_safe, "prepare the model for weights in fp16"),
    "separate-outputs": (separate_outputs, "give every output a node of its own"),
    "literal-shapes": (literal_shapes, "write every shape out"),
    "int32-constants": (int32_constants, "do without 64-bit integers"),
}
