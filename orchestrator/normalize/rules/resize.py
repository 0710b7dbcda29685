"""Resize, whose operands and modes changed at opsets 11, 13, 18 and 19, and Upsample before it."""

from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.evaluate import Array, evaluate
from orchestrator.normalize.nodes import Cannot, attribute, attributes, operands, version_of

_NOTHING = np.zeros(0, np.float32)
_TRANSFORM = "coordinate_transformation_mode"


def lower(op: Builder, node: ir.Node) -> Outputs:
    x, roi, scales, sizes = _operands(op, node)
    settings = attributes(node)
    if settings.get(_TRANSFORM) == "half_pixel_symmetric":
        raise Cannot(f"opset {op.opset} has no half_pixel_symmetric")
    if op.opset < 18:
        if settings.pop("antialias", 0):
            raise Cannot(f"opset {op.opset} has no antialiasing")
        if settings.pop("keep_aspect_ratio_policy", "stretch") != "stretch" and sizes is not None:
            scales, sizes = op.constant(_kept_aspect(op, node)), None
        if (axes := settings.pop("axes", None)) is not None:
            rank = op.rank(x)
            listed = [axis % rank for axis in axes]
            if roi is not None:
                roi = _spread(op, roi, listed + [axis + rank for axis in listed], [0] * rank + [1] * rank)
            if scales is not None:
                scales = _spread(op, scales, listed, [1] * rank)
            else:
                kept = [op.dim(x, axis) for axis in range(rank) if axis not in listed]
                order = np.argsort(listed + [axis for axis in range(rank) if axis not in listed])
                sizes = op.Gather(op.vector(sizes, *kept), order)
    return _resize(op, x, roi, scales, sizes, settings)


def raise_(op: Builder, node: ir.Node) -> Outputs:
    if attribute(node, _TRANSFORM) == "tf_half_pixel_for_nn":
        raise Cannot("opset 13 dropped tf_half_pixel_for_nn")
    x, roi, scales, sizes = _operands(op, node)
    if op.opset < 11:
        return (
            op.like(node, x, scales) if op.opset < 10 else op.Resize(x, scales, mode=attribute(node, "mode"))
        )
    return _resize(op, x, roi, scales, sizes, _settings(op, node))


def upsample(op: Builder, node: ir.Node) -> Outputs:
    return raise_(op, node) if op.opset >= 10 else as_products(op, node)


def as_products(op: Builder, node: ir.Node) -> Outputs:
    """Resizing is linear and separable: one matrix for each axis, measured by resizing an identity matrix."""
    x, roi, scales, sizes = _operands(op, node)
    if roi is not None:
        raise Cannot("it crops as it resizes")
    if not op.dtype(x).is_floating_point() and attribute(node, "mode", "nearest") != "nearest":
        raise Cannot("it interpolates integers")
    settings = _settings(op, node)
    if settings.pop("keep_aspect_ratio_policy", "stretch") != "stretch" and sizes is not None:
        scales, sizes = op.constant(_kept_aspect(op, node)), None
    axes = settings.pop("axes", range(op.rank(x)))
    if scales is not None:
        amounts = op.array(scales).tolist()
    elif (known := op.facts[sizes].data) is not None:
        amounts = known.tolist()
    else:
        raise Cannot("its sizes are computed at run time; pin the input shapes")
    for axis, amount in zip(axes, amounts, strict=True):
        # Only on the batch axis does an equal name mean an equal size: some exporters use one for all.
        if amount == (1 if sizes is None else op.shape(x)[axis]) and (
            isinstance(amount, int | float) or (amount and axis == 0)
        ):
            continue
        if not isinstance(amount, int | float):
            raise Cannot("its sizes are computed at run time; pin the input shapes")
        weights = _weights(op.size(x, axis), amount, settings, version_of(node, op.model))
        if settings.get("mode", "nearest") == "nearest":
            x = op.Gather(x, weights.argmax(0), axis=axis % op.rank(x))
        else:
            x = op.along(x, axis, weights)
    return x  # type: ignore[no-any-return]


def _weights(size: int, amount: float, settings: dict[str, Any], version: int) -> Array:
    """Row i holds what element i adds to each output element. A whole `amount` is a size, else a scale."""
    identity = np.eye(size, dtype=np.float32).reshape(1, size, 1, size)
    if isinstance(amount, int):
        arrays = [identity, _NOTHING, _NOTHING, np.array([1, size, 1, amount])]
    else:
        arrays = [identity, _NOTHING, np.array([1, 1, 1, amount], np.float32)]
    probe = ir.node("Resize", [ir.Value() for _ in arrays], settings)
    return evaluate(probe, arrays, {"": max(version, 11)})[0].reshape(size, -1)


def _operands(op: Builder, node: ir.Node) -> list[Any]:
    """Data, region, scales and sizes at any opset, with None for those that play no part."""
    if version_of(node, op.model) < 11:
        x, scales = operands(node, 2)
        stated = attribute(node, "scales") or [
            1,
            1,
            attribute(node, "height_scale"),
            attribute(node, "width_scale"),
        ]
        return [x, None, scales or op.constant(stated, ir.DataType.FLOAT), None]
    x, roi, scales, sizes = (None if v is None or op.facts[v].size == 0 else v for v in operands(node, 4))
    crops = attribute(node, _TRANSFORM) == "tf_crop_and_resize"
    return [x or node.inputs[0], roi if crops else None, scales if sizes is None else None, sizes]


def _settings(op: Builder, node: ir.Node) -> dict[str, Any]:
    """The attributes, with what went without saying before opset 11."""
    if version_of(node, op.model) >= 11:
        return attributes(node)
    mode = attribute(node, "mode", "nearest").replace("bilinear", "linear")
    shrinks = False
    if mode == "nearest" and node.op_type == "Resize":
        scales = op.array(_operands(op, node)[2])
        shrinks = bool(scales.min() < 1)
        if shrinks and scales.max() > 1:
            raise Cannot("it rounds up along one axis and down along another")
    return {"mode": mode, _TRANSFORM: "asymmetric", "nearest_mode": "ceil" if shrinks else "floor"}


def _resize(
    op: Builder, x: ir.Value, roi: Any, scales: Any, sizes: Any, settings: dict[str, Any]
) -> ir.Value:
    absent = _NOTHING if op.opset < 13 else None
    return op.Resize(x, roi or absent, scales or absent, sizes, **settings)


def _spread(op: Builder, given: ir.Value, places: list[int], others: list[int]) -> ir.Value:
    sources = [places.index(i) if i in places else len(places) + i for i in range(len(others))]
    return op.Gather(op.Concat(given, others, axis=0), sources)


def _kept_aspect(op: Builder, node: ir.Node) -> Array:
    """The one scale that the policy picks, for each of the node's axes."""
    x, _, _, sizes = operands(node, 4)
    lengths = np.array([op.size(x, axis) for axis in attribute(node, "axes", range(op.rank(x)))], np.float32)
    ratios = op.array(sizes).astype(np.float32) / lengths
    scale = ratios.min() if attribute(node, "keep_aspect_ratio_policy") == "not_larger" else ratios.max()
    if any(np.floor(lengths * scale) != np.floor(lengths * scale + 0.5)):
        raise Cannot("it keeps the aspect ratio by rounding a size up, which no scale can say")
    return np.full(len(lengths), scale)
