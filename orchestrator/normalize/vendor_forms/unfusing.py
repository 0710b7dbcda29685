"""The operators that onnxruntime's optimizer fuses into a saved model, as the standard ones that they were."""

from collections.abc import Callable

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.hygiene import drop_unused_opsets
from orchestrator.normalize.nodes import Cannot, attribute, attributes, operands, tally


def unfuse(editor: Editor) -> str | None:
    def rule(op: Builder, node: ir.Node) -> Outputs | None:
        is_fused = node.domain == "com.microsoft" and node.op_type in _RULES
        return _RULES[node.op_type](op, node) if is_fused else None

    if not (done := editor.apply(rule, "do without onnxruntime's own operators")):
        return None
    drop_unused_opsets(editor)
    editor.refresh()
    return f"replaced {tally(done)}"


def _plus(op: Builder, x: ir.Value, other: ir.Value | None) -> ir.Value:
    return x if other is None else op.Add(x, other)


def _gelu(op: Builder, node: ir.Node) -> Outputs:
    way = "tanh" if node.op_type == "FastGelu" else "none"
    return op.Gelu(_plus(op, *operands(node, 2)), approximate=way)


def _quick_gelu(op: Builder, node: ir.Node) -> Outputs:
    (x,) = operands(node, 1)
    return op.Mul(x, op.Sigmoid(op.Mul(x, attribute(node, "alpha", 1.702))))


def _activated(op: Builder, node: ir.Node) -> Outputs:
    """FusedConv and FusedGemm."""
    settings = {name: given for name, given in attributes(node).items() if not name.startswith("activation")}
    *inputs, added = operands(node, 4)
    y = _plus(op, op.several(node.op_type.removeprefix("Fused"), 1, *inputs, **settings)[0], added)
    kind = attribute(node, "activation")
    if kind not in ("Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Clip"):
        raise Cannot(f"its activation is {kind}")
    names = ("min", "max") if kind == "Clip" else ("alpha", "beta")
    numbers = attribute(node, "activation_params") or [
        attribute(node, f"activation_{name}") for name in names
    ]
    return op.several(kind, 1, y, **dict(zip(names, numbers, strict=False)))


def _product(op: Builder, node: ir.Node) -> Outputs:
    if attribute(node, "transBatchA") or attribute(node, "transBatchB"):
        raise Cannot("it transposes its batch")
    sides = []
    for value, flag in zip(operands(node), ("transA", "transB"), strict=True):
        order = list(range(op.rank(value))) if attribute(node, flag) else []
        sides.append(op.transpose(value, order[:-2] + order[-2:][::-1]))
    return op.Mul(op.MatMul(*sides), attribute(node, "alpha", 1))


def _skip_and_normalize(op: Builder, node: ir.Node) -> Outputs:
    x, skip, scale, shift, bias = operands(node, 5)
    total = _plus(op, op.Add(x, skip), bias)
    return [
        op.LayerNormalization(total, scale, shift, epsilon=attribute(node, "epsilon", 1e-12)),
        None,
        None,
        total,
    ]


_RULES: dict[str, Callable[[Builder, ir.Node], Outputs]] = {
    **dict.fromkeys(("Gelu", "BiasGelu", "FastGelu"), _gelu),
    **dict.fromkeys(("FusedConv", "FusedGemm"), _activated),
    "FusedMatMul": _product,
    "QuickGelu": _quick_gelu,
    "SkipLayerNormalization": _skip_and_normalize,
}
