"""RNN, GRU and LSTM."""

from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import Cannot, attribute, attributes, operands
from orchestrator.normalize.rules.control import LONGEST_UNROLLED

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_SWAP = [1, 0, 2]


def sequence_first(op: Builder, node: ir.Node) -> Outputs | None:
    if not attribute(node, "layout"):
        return None
    inputs = [
        op.transpose(value, _SWAP) if value and index in (0, 5, 6) else value
        for index, value in enumerate(node.inputs)
    ]
    y, *states = op.several(node.op_type, len(node.outputs), *inputs, **attributes(node) | {"layout": None})
    return [op.transpose(y, [2, 0, 1, 3]), *(op.transpose(state, _SWAP) for state in states)]


def unroll(op: Builder, node: ir.Node) -> Outputs:
    """One set of nodes for each time step."""
    x, _, _, _, lengths, _, _, peepholes = operands(node, 8)
    special = {"clip", "input_forget", "layout"}.intersection(k for k, v in attributes(node).items() if v)
    usual = _ACTIVATIONS[node.op_type]
    if (
        special
        or peepholes
        or attribute(node, "activations", usual) not in (usual, usual * 2, tuple(usual), tuple(usual * 2))
    ):
        raise Cannot("only the plain cell is unrolled, without peepholes, clipping or other activations")
    steps = op.size(x, 0)
    if not 0 < steps <= LONGEST_UNROLLED:
        raise Cannot(f"its {steps} time steps are too many to unroll")
    if lengths is not None and set(op.ints(lengths)) != {steps}:
        raise Cannot("its sequences differ in length")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    runs = [
        _run(op, node, index, steps, reverse)
        for index, reverse in enumerate(backwards[attribute(node, "direction", "forward")])
    ]
    sequences, *states = zip(*runs, strict=True)
    return [op.stack(sequences, 1), *(op.stack(state, 0) for state in states)]


def _run(op: Builder, node: ir.Node, direction: int, steps: int, reverse: bool) -> list[ir.Value]:
    x, *rest = operands(node, 7)
    w, r, bias, _, h, c = (value and op.Gather(value, direction) for value in (*rest[:3], None, *rest[4:]))
    gates, size = _GATES[node.op_type], op.size(rest[1], 2)

    def gate(value: Any, index: int) -> ir.Value:
        return op.Slice(value, starts=[index * size], ends=[(index + 1) * size], axes=[0])

    bias = bias or op.constant(np.zeros(2 * gates * size), op.dtype(x))
    zeros = op.ConstantOfShape(op.vector(op.dim(x, 1), size), value=np.zeros(1, op.dtype(x).numpy()))
    h, c = h or zeros, c or zeros
    # The input's share of each gate, for all steps at once.
    driven = [op.Add(op.MatMul(x, op.Transpose(gate(w, i))), gate(bias, i)) for i in range(gates)]
    feedback = [(op.Transpose(gate(r, i)), gate(bias, gates + i)) for i in range(gates)]

    def fed(state: ir.Value, index: int) -> ir.Value:
        return op.Add(op.MatMul(state, feedback[index][0]), feedback[index][1])

    outputs = []
    for step in reversed(range(steps)) if reverse else range(steps):
        now = [
            op.Squeeze(op.Slice(share, starts=[step], ends=[step + 1], axes=[0]), axes=[0])
            for share in driven
        ]
        if node.op_type == "RNN":
            h = op.Tanh(op.Add(now[0], fed(h, 0)))
        elif node.op_type == "GRU":
            update, reset = (op.Sigmoid(op.Add(now[i], fed(h, i))) for i in range(2))
            past = (
                op.Mul(reset, fed(h, 2))
                if attribute(node, "linear_before_reset")
                else fed(op.Mul(reset, h), 2)
            )
            fresh = op.Tanh(op.Add(now[2], past))
            h = op.Add(fresh, op.Mul(update, op.Sub(h, fresh)))
        else:
            enter, leave, keep = (op.Sigmoid(op.Add(now[i], fed(h, i))) for i in range(3))
            c = op.Add(op.Mul(keep, c), op.Mul(enter, op.Tanh(op.Add(now[3], fed(h, 3)))))
            h = op.Mul(leave, op.Tanh(c))
        outputs.append(h)
    return [op.stack(outputs[::-1] if reverse else outputs, 0), h, c]
