"""Convolutions, pools and resizing, in the forms that every converter has."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, is_op, is_used, operands, version_of
from orchestrator.normalize.rules import pooling, resize
from orchestrator.normalize.vendor_forms.reading import take

_WINDOWED = ("Conv", "ConvTranspose", "AveragePool", "MaxPool")
_CENTRED = ("half_pixel", "pytorch_half_pixel")


def explicit_padding(op: Builder, node: ir.Node) -> Outputs | None:
    """Numbers in place of `auto_pad` and `output_shape`."""
    mode = attribute(node, "auto_pad", "NOTSET")
    if not is_op(node, *_WINDOWED) or any(map(is_used, node.outputs[1:])):
        return None
    if not mode.startswith("SAME") and "output_shape" not in node.attributes:
        return op.like(node, *node.inputs, auto_pad=None) if mode == "VALID" else None
    x = operands(node)[0]
    given, made = (
        np.array([op.size(value, i) for i in range(2, op.rank(x))]) for value in (x, node.outputs[0])
    )
    span = (np.array(_kernel(op, node)) - 1) * attribute(node, "dilations", 1) + 1
    few, many = (given, made) if node.op_type == "ConvTranspose" else (made, given)
    total = (few - 1) * attribute(node, "strides", 1) + span + attribute(node, "output_padding", 0) - many
    settings: dict[str, object] = {"auto_pad": None, "output_shape": None}
    if node.op_type == "ConvTranspose" and total.min() < 0:
        settings["output_padding"] = extra = attribute(node, "output_padding", 0) - np.minimum(total, 0)
        if (extra >= attribute(node, "strides", 1)).any():
            return None
    total = np.maximum(total, 0)
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return op.like(node, *node.inputs, **settings, pads=[*before, *(total - before)])


def even_padding(op: Builder, node: ir.Node) -> Outputs | None:
    """A transposed convolution or an average pool that pads one side more than the other."""
    if not is_op(node, "ConvTranspose", "AveragePool"):
        return None
    before, after = np.reshape(attribute(node, "pads", []), (2, -1)).tolist()
    if before == after:
        return None
    if node.op_type == "AveragePool":
        return pooling.as_convolution(op, node)
    y = op.like(node, *node.inputs, pads=[0, 0] * len(before))
    for axis, start in enumerate(before, 2):
        y = take(op, y, axis, range(start, start + op.size(node.outputs[0], axis)))
    return y


def undilated_deconvolution(op: Builder, node: ir.Node) -> Outputs | None:
    """The gaps of a dilated kernel become zeros in a larger one."""
    dilations = attribute(node, "dilations", [1])
    if not is_op(node, "ConvTranspose") or set(dilations) == {1}:
        return None
    x, weights, bias = operands(node, 3)
    kernel = op.array(weights)
    spread = np.zeros((np.array(kernel.shape) - 1) * [1, 1, *dilations] + 1, kernel.dtype)
    spread[tuple(slice(None, None, step) for step in (1, 1, *dilations))] = kernel
    return op.like(node, x, spread, bias, kernel_shape=spread.shape[2:], dilations=None)


def plain_resize(op: Builder, node: ir.Node) -> Outputs | None:
    """Only PyTorch's ways to resize an image stay. The others become lookups or matrix products."""
    if not is_op(node, "Resize", "Upsample"):
        return None
    x, mode = operands(node)[0], attribute(node, "mode", "nearest")
    if version_of(node, op.model) < 11:
        return None if mode == "nearest" else resize.as_products(op, node)
    transform = attribute(node, "coordinate_transformation_mode", "half_pixel")
    rounding = attribute(node, "nearest_mode", "round_prefer_floor")
    if mode == "linear" and transform in (*_CENTRED, "align_corners") and not attribute(node, "antialias"):
        return None
    if mode == "nearest" and (transform, rounding) == ("asymmetric", "floor"):
        return None
    if mode == "nearest" and transform in _CENTRED and rounding.startswith("round"):
        sizes = [(op.size(x, axis), op.size(node.outputs[0], axis)) for axis in range(2, op.rank(x))]
        if all(new % old == 0 for old, new in sizes):  # then both ways repeat each element
            return op.like(
                node, *node.inputs, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
            )
    return resize.as_products(op, node)


def _kernel(op: Builder, node: ir.Node) -> list[int]:
    return list(attribute(node, "kernel_shape") or op.sizes(operands(node)[1])[2:])
