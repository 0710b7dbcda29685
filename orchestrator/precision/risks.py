"""The nodes whose weights or activations overflow or vanish in fp16."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.nodes import attribute, is_op
from orchestrator.precision.study import Range, key

LARGEST = float(np.finfo(np.float16).max)
_SMALLEST = float(np.finfo(np.float16).smallest_normal)
_HEADROOM = 2  # for inputs that the samples do not show
# These square their input on the way to a small result.
_SQUARING = (
    *("LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization"),
    *("MeanVarianceNormalization", "LpNormalization", "ReduceL2", "LRN"),
)


def stored_floats(node: ir.Node) -> Iterator[ir.TensorProtocol]:
    for value in filter(None, node.inputs):
        tensor = ir.convenience.get_const_tensor(value)
        if tensor is not None and tensor.dtype == ir.DataType.FLOAT:
            yield tensor


def why_unfit(array: np.ndarray) -> str | None:
    """Why these numbers cannot be stored in fp16."""
    peak = float(np.abs(array[np.isfinite(array)]).max(initial=0))
    if peak > LARGEST:
        return f"its weights reach {peak:.3g}"
    return f"its weights are at most {peak:.3g}" if 0 < peak < _SMALLEST else None


def in_weights(model: ir.Model) -> dict[str, str]:
    """Each node at risk, with the reason."""
    found = {}
    for node in model.graph:
        weights = list(stored_floats(node))
        # Beside its weights, a layer's faint bias or mean does no harm.
        largest = max(weights, key=lambda tensor: tensor.size, default=None)
        for tensor in weights:
            if (why := why_unfit(tensor.numpy())) and (tensor is largest or "reach" in why):
                found[key(node)] = why
    return found


def in_arithmetic(model: ir.Model, ranges: Mapping[str, Range]) -> dict[str, str]:
    found = in_weights(model)
    peaks = {name: max(-low, high) for name, (low, high) in ranges.items()}
    for node in model.graph:
        tensors = [value for value in (*node.inputs, *node.outputs) if value and peaks.get(str(value.name))]
        for value in tensors:
            peak = peaks[str(value.name)]
            if peak * _HEADROOM > LARGEST:
                found.setdefault(key(node), f"its values reach {peak:.3g}")
            elif peak < _SMALLEST:
                found.setdefault(key(node), f"its values are at most {peak:.3g}")
        if is_op(node, *_SQUARING) and (x := node.inputs[0]) and (peak := peaks.get(str(x.name), 0)):
            if peak**2 * _HEADROOM > LARGEST or peak**2 < _SMALLEST:
                found.setdefault(key(node), f"it squares values of up to {peak:.3g}")
            elif 0 < attribute(node, "epsilon", 1) < _SMALLEST / 1024:
                found.setdefault(key(node), "its epsilon is 0 in fp16")
        # An epsilon guards a division only if the sum gets there unrounded.
        after_kept = any(key(other) in found and is_op(other, "Add", "Sqrt") for other in node.predecessors())
        if after_kept and is_op(node, "Sqrt", "Reciprocal", "Div", "Log"):
            found.setdefault(key(node), "it continues a normalization that is in fp32")
    return found
