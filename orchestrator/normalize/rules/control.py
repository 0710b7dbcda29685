"""Control flow and sequences as straight-line graphs."""

from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.bodies import splice, splice_copy
from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.nodes import Cannot, attribute, is_op, operands, subgraphs

LONGEST_UNROLLED = 512
# A sequence goes away only if what writes it and what reads it both do.
SEQUENCES = (
    *("ConcatFromSequence", "SequenceAt", "SequenceConstruct", "SequenceEmpty"),
    *("SequenceInsert", "SequenceLength", "SplitToSequence"),
)


def both_branches(op: Builder, node: ir.Node) -> Outputs:
    """Compute both and choose afterwards."""
    if taken := op.facts.taken_branch(node):
        return splice(op, taken)
    branches = [node.attributes[name].as_graph() for name in ("then_branch", "else_branch")]
    if any(op.facts[value].size is None for value in node.outputs):
        raise Cannot("its branches may differ in shape; pin the shapes or freeze what decides it")
    if any(any(subgraphs(inner)) and inner.op_type != "If" for body in branches for inner in body):
        raise Cannot("a branch holds a loop, which may not end when it is run out of turn")
    condition = op.Reshape(*node.inputs, np.zeros(0, int))
    pairs = zip(*(splice_copy(op, branch, []) for branch in branches), strict=True)
    return [op.Where(condition, yes, no) for yes, no in pairs]


def unroll(op: Builder, node: ir.Node) -> Outputs:
    """A Loop whose number of turns does not depend on the data."""
    limit, going, *carried = operands(node)
    body, turns = node.attributes["body"].as_graph(), list[list[ir.Value]]()
    tested, going = going is not None, going or op.constant(True)
    while (limit is None or len(turns) < op.ints(limit)[0]) and (not tested or op.array(going).all()):
        if len(turns) == LONGEST_UNROLLED:
            raise Cannot(f"it has more than {LONGEST_UNROLLED} turns")
        going, *results = splice_copy(op, body, [op.constant(len(turns), ir.DataType.INT64), going, *carried])
        carried = results[: len(carried)]
        turns.append(results[len(carried) :])
    return [*carried, *(op.stack(steps, 0) for steps in zip(*turns, strict=True))]


def unroll_scan(op: Builder, node: ir.Node) -> Outputs:
    if op.opset < 9:
        raise Cannot("it has the form from before opset 9")
    count, body = attribute(node, "num_scan_inputs"), node.attributes["body"].as_graph()
    carried, scanned = operands(node)[:-count], operands(node)[-count:]

    def ways(side: str, length: int) -> list[tuple[int, int]]:
        """The axis of each tensor, and whether it runs backwards."""
        axes, backwards = (
            attribute(node, f"scan_{side}_{what}", [0] * length) for what in ("axes", "directions")
        )
        return list(zip(axes, backwards, strict=True))

    read = ways("input", count)
    length, turns = op.size(scanned[0], read[0][0]), []
    if not 0 < length <= LONGEST_UNROLLED:
        raise Cannot(f"its {length} turns are too many to unroll")
    for turn in range(length):
        slices = [
            op.Gather(value, length - 1 - turn if backwards else turn, axis=op.positive(value, axis))
            for value, (axis, backwards) in zip(scanned, read, strict=True)
        ]
        results = splice_copy(op, body, [*carried, *slices])
        carried = list(results[: len(carried)])
        turns.append(results[len(carried) :])
    written = zip(zip(*turns, strict=True), ways("output", len(turns[0])), strict=True)
    return [
        *carried,
        *(op.stack(steps[:: -1 if backwards else 1], axis) for steps, (axis, backwards) in written),
    ]


def _elements(op: Builder, sequence: Any) -> list[ir.Value]:
    appended: list[ir.Value] = []
    while (node := sequence.producer()) and is_op(node, "SequenceInsert") and operands(node, 3)[2] is None:
        sequence, last = operands(node, 2)
        appended.append(last)
    if node and is_op(node, "SequenceConstruct", "SequenceEmpty"):
        return operands(node) + appended[::-1]
    if node and is_op(node, "SplitToSequence"):
        return _pieces(op, node) + appended[::-1]
    raise Cannot("the elements of its sequence are not known before the run")


def _pieces(op: Builder, node: ir.Node) -> list[ir.Value]:
    (x, split), axis = operands(node, 2), attribute(node, "axis", 0)
    sizes = np.ones((), int) if split is None else op.array(split)
    ends = np.cumsum(sizes if sizes.ndim else [sizes] * -(-op.size(x, axis) // int(sizes))).tolist()
    pieces = [op.Slice(x, starts=[a], ends=[b], axes=[axis]) for a, b in zip([0, *ends], ends, strict=False)]
    if split is None and not attribute(node, "keepdims", 1):
        return [op.Squeeze(piece, axes=[op.positive(x, axis)]) for piece in pieces]
    return pieces


def _at(op: Builder, node: ir.Node) -> Outputs:
    sequence, position = operands(node, 2)
    elements, (index,) = _elements(op, sequence), op.ints(position)
    if not -len(elements) <= index < len(elements):
        raise Cannot(f"it reads element {index} of {len(elements)}")
    return elements[index]


def _joined(op: Builder, node: ir.Node) -> Outputs:
    elements, axis = _elements(op, node.inputs[0]), attribute(node, "axis")
    return op.stack(elements, axis) if attribute(node, "new_axis") else op.Concat(*elements, axis=axis)


DECOMPOSITIONS: dict[str, Rule] = {
    "ConcatFromSequence": _joined,
    "If": both_branches,
    "Loop": unroll,
    "Scan": unroll_scan,
    "SequenceAt": _at,
    "SequenceLength": lambda op, node: op.constant(len(_elements(op, node.inputs[0])), ir.DataType.INT64),
}
