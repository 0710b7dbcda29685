"""Normalizations as reductions and arithmetic."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.nodes import Cannot, attribute, is_used, operands, version_of


def layer_norm(op: Builder, node: ir.Node) -> Outputs:
    """In the order that PyTorch long exported, which converters recognise and fuse."""
    x, scale, bias = operands(node, 3)
    normal, mean, deviation = _standardize(op, node, x, op.axes_from(x, attribute(node, "axis", -1)))
    if bias is None and op.facts[scale].size:
        bias = np.zeros(op.sizes(scale))  # TNN's fusion needs the whole pattern
    scaled = op.Mul(normal, scale)
    inverse = op.Div(1, deviation) if any(map(is_used, node.outputs[2:])) else None
    return [scaled if bias is None else op.Add(scaled, bias), mean, inverse]


def rms_norm(op: Builder, node: ir.Node) -> Outputs:
    x, scale = operands(node, 2)
    wide = _precise(op, x)
    deviation = _root_mean_square(op, node, wide, op.axes_from(x, attribute(node, "axis", -1)))
    return op.Mul(op.cast(op.Div(wide, deviation), op.dtype(scale)), scale)


def group_norm(op: Builder, node: ir.Node) -> Outputs:
    x, scale, bias = operands(node, 3)
    groups = attribute(node, "num_groups")
    normal = _standardize(op, node, op.Reshape(x, [0, groups, -1]), [2])[0]
    if version_of(node, op.model) < 21 and op.facts[scale].size in (groups, None):  # one scale for each group
        return op.reshape_like(_scale_channels(op, normal, scale, bias), x)
    return _scale_channels(op, op.reshape_like(normal, x), scale, bias)


def instance_norm(op: Builder, node: ir.Node) -> Outputs:
    x, scale, bias = operands(node, 3)
    return _scale_channels(op, _standardize(op, node, x, op.axes_from(x, 2))[0], scale, bias)


def batch_norm(op: Builder, node: ir.Node) -> Outputs:
    x, *statistics = operands(node, 5)
    if attribute(node, "training_mode") or not attribute(node, "spatial", 1):
        raise Cannot("it is in training mode, or keeps statistics for each position")
    scale, bias, mean, variance = (_precise(op, value) for value in statistics)
    factor = op.Div(scale, op.Sqrt(op.Add(variance, attribute(node, "epsilon", 1e-5))))
    shift = op.Sub(bias, op.Mul(mean, factor))
    return _scale_channels(op, x, op.cast(factor, op.dtype(x)), op.cast(shift, op.dtype(x)))


def lp_norm(op: Builder, node: ir.Node) -> Outputs:
    (x,) = operands(node, 1)
    reduce = op.ReduceL1 if attribute(node, "p", 2) == 1 else op.ReduceL2
    tiny = np.finfo(op.dtype(x).numpy()).tiny  # a vector of zeros stays zero
    return op.Div(x, op.Max(reduce(x, axes=[attribute(node, "axis", -1)]), tiny))


def _standardize(op: Builder, node: ir.Node, x: ir.Value, axes: Sequence[int]) -> tuple[ir.Value, ...]:
    wide = _precise(op, x)
    mean = op.ReduceMean(wide, axes=axes)
    centred = op.Sub(wide, mean)
    deviation = _root_mean_square(op, node, centred, axes)
    return op.cast(op.Div(centred, deviation), op.dtype(x)), mean, deviation


def _root_mean_square(op: Builder, node: ir.Node, x: ir.Value, axes: Sequence[int]) -> ir.Value:
    return op.Sqrt(op.Add(op.ReduceMean(op.Pow(x, 2), axes=axes), attribute(node, "epsilon", 1e-5)))


def _precise(op: Builder, x: ir.Value) -> ir.Value:
    """Squares overflow in 16 bits."""
    return op.cast(x, ir.DataType.FLOAT) if op.dtype(x).bitwidth < 32 else x


def _scale_channels(op: Builder, x: ir.Value, scale: ir.Value, bias: ir.Value) -> ir.Value:
    shape = [1, -1] + [1] * (op.rank(x) - 2)
    return op.Add(op.Mul(x, op.Reshape(scale, shape)), op.Reshape(bias, shape))


DECOMPOSITIONS: dict[str, Rule] = {
    "BatchNormalization": batch_norm,
    "GroupNormalization": group_norm,
    "InstanceNormalization": instance_norm,
    "LayerNormalization": layer_norm,
    "LpNormalization": lp_norm,
    "RMSNormalization": rms_norm,
}
