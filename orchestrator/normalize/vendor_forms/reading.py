"""What several forms need to know of a node, whatever its opset."""

import onnx_ir as ir

from orchestrator.normalize.builder import END, Builder
from orchestrator.normalize.nodes import Cannot, attribute, operands

RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
REDUCTIONS = tuple(
    f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp")
)
ELEMENTWISE = (
    *("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Max", "Min", "Sum", "Where", "Clip", "Cast"),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor", "Not"),
    *(
        "Abs",
        "Neg",
        "Sign",
        "Floor",
        "Ceil",
        "Round",
        "Sqrt",
        "Reciprocal",
        "Exp",
        "Log",
        "Sin",
        "Cos",
        "Erf",
    ),
    *("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "Softplus", "HardSigmoid", "HardSwish", "Gelu", "Mish"),
)


def setting(op: Builder, node: ir.Node, name: str, index: int) -> list[int] | None:
    """Whole numbers that were an attribute in older opsets, and are an input in newer ones."""
    given = operands(node, index + 1)[index]
    if given is not None:
        return op.ints(given)
    return list(attribute(node, name)) if name in node.attributes else None


def reduced_axes(op: Builder, node: ir.Node) -> list[int]:
    rank, axes = op.rank(operands(node)[0]), setting(op, node, "axes", 1)
    if not axes and attribute(node, "noop_with_empty_axes"):
        raise Cannot("it reduces no axis")
    return sorted(axis % rank for axis in axes or range(rank))


def sliced_ranges(op: Builder, node: ir.Node) -> dict[int, range]:
    """What a Slice keeps of each axis that it changes."""
    x = operands(node)[0]
    names = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = (setting(op, node, name, index) for index, name in enumerate(names, 1))
    assert starts is not None and ends is not None
    ranges = {}
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis = (axes[index] if axes else index) % op.rank(x)
        whole = range(op.size(x, axis))
        if not (kept := whole[start : end : steps[index] if steps else 1]):
            raise Cannot("its result is empty")
        if kept != whole:
            ranges[axis] = kept
    return ranges


def take(op: Builder, x: ir.Value, axis: int, kept: range) -> ir.Value:
    """The Slice that keeps a range of one axis."""
    if kept == range(op.size(x, axis)):
        return x
    if kept.step == 1 or len(kept) == 1:
        return op.Slice(x, starts=[kept[0]], ends=[kept[-1] + 1], axes=[axis])
    end = kept.stop if kept.stop >= 0 else -END
    return op.Slice(x, starts=[kept.start], ends=[end], axes=[axis], steps=[kept.step])


def joined(op: Builder, parts: list[ir.Value], axis: int) -> ir.Value:
    return op.Concat(*parts, axis=axis) if len(parts) > 1 else parts[0]
