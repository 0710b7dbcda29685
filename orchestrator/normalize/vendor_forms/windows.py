"""Convolutions, pools and resizing, in the forms that every converter has."""

import functools
import itertools

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.nodes import attribute, is_op, is_used, operands, version_of
from orchestrator.normalize.rules import pooling, resize
from orchestrator.normalize.vendor_forms import plain_windows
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


def padded_max_pools(op: Builder, node: ir.Node) -> Outputs | None:
    """Uneven padding becomes a Pad before the pool. Repeating the edge changes no maximum."""
    if not is_op(node, "MaxPool") or any(map(is_used, node.outputs[1:])) or attribute(node, "ceil_mode", 0):
        return None
    before, after = np.reshape(attribute(node, "pads", []), (2, -1)).tolist()
    if before == after or np.max(attribute(node, "dilations", 1)) > 1:
        return None
    padded = op.Pad(*node.inputs, pads=[0, 0, *before, 0, 0, *after], mode="edge")
    return op.like(node, padded, pads=[0, 0] * len(before))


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


def undilated_pools(op: Builder, node: ir.Node) -> Outputs | None:
    is_dilated = is_op(node, "MaxPool") and set(attribute(node, "dilations", [1])) != {1}
    return plain_windows.plain(op, node) if is_dilated else None


def computed_kernels(op: Builder, node: ir.Node) -> Outputs | None:
    """A convolution of two computed tensors, as in trackers: one product for each place in the kernel."""
    x, weights, bias = operands(node, 3)
    if not is_op(node, "Conv") or op.facts[weights].constant or _is_quantized(weights):
        return None
    if attribute(node, "auto_pad", "NOTSET") != "NOTSET" or op.size(x, 0) != 1:
        return None
    (filters, depth, *kernel), groups = op.sizes(weights), attribute(node, "group", 1)
    sizes, ones = op.sizes(node.outputs[0]), [1] * len(kernel)
    if any(pads := attribute(node, "pads", ())):
        x = op.Pad(x, pads=[0, 0, *pads[: len(kernel)], 0, 0, *pads[len(kernel) :]])
    taps, terms = op.Reshape(weights, [1, filters, depth, -1]), []
    strides, dilations = (attribute(node, name, ones) for name in ("strides", "dilations"))
    for number, place in enumerate(itertools.product(*map(range, kernel))):
        seen = x
        for axis, (start, step) in enumerate(
            zip(np.multiply(place, dilations).tolist(), strides, strict=True), 2
        ):
            seen = take(op, seen, axis, range(start, start + (sizes[axis] - 1) * step + 1, step))
        tap = op.Reshape(take(op, taps, 3, range(number, number + 1)), [1, groups, -1, depth])
        terms.append(op.MatMul(tap, op.Reshape(seen, [1, groups, depth, -1])))
    y = op.Reshape(functools.reduce(op.Add, terms), sizes)
    return y if bias is None else op.Add(y, op.Reshape(bias, [1, filters, *ones]))


def _is_quantized(weights: ir.Value) -> bool:
    source = weights.producer()
    return source is not None and is_op(source, "DequantizeLinear")


def plain_resize(op: Builder, node: ir.Node) -> Outputs | None:
    """Only PyTorch's ways to resize an image stay. The others become lookups or matrix products."""
    if not is_op(node, "Resize", "Upsample"):
        return None
    x, mode = operands(node)[0], attribute(node, "mode", "nearest")
    kept = zip(op.shape(x)[:2], op.shape(node.outputs[0])[:2], strict=False)
    if any(isinstance(old, int) and isinstance(new, int) and old != new for old, new in kept):
        return resize.as_products(op, node)  # of the batch or the channels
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
