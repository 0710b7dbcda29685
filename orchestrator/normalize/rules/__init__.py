"""Every rule that knows one operator, by the operator's type."""

from orchestrator.normalize.bodies import expand
from orchestrator.normalize.builder import Rule
from orchestrator.normalize.rules import (
    changed,
    control,
    einsum,
    elementwise,
    layout,
    norms,
    pooling,
    quantized,
    recurrent,
    reductions,
    resize,
    sampling,
    signal,
    softmax,
)

# Where an operator's meaning or form changed: the opsets at which it did, and the rule that crosses them.
# A rule returns None if the node does not use what changed. All else is moved by `opsets.restate`.
Changes = dict[str, tuple[tuple[int, ...], Rule]]

LOWERING: Changes = {
    **dict.fromkeys(("ArgMax", "ArgMin"), ((12,), changed.last_index)),
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), ((18, 19, 22), pooling.lower)),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), ((13, 19, 21, 23), quantized.lower)),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), ((14,), recurrent.sequence_first)),
    **dict.fromkeys(softmax.FAMILY, ((13,), softmax.on_last_axis)),
    **dict.fromkeys(changed.REDUCTIONS, ((13, 18), changed.reduce_nothing)),
    **dict.fromkeys(("ScatterElements", "ScatterND"), ((16, 18, 29), changed.scatter_reduction)),
    "BitShift": ((28,), elementwise.bit_shift),
    "Constant": ((12,), changed.constant),
    "DFT": ((20,), changed.dft_axis),
    "Dropout": ((12,), elementwise.dropout),
    "Gemm": ((29,), einsum.gemm_of_any_rank),
    "GridSample": ((20,), sampling.rename_mode),
    "GroupNormalization": ((21,), norms.group_norm),
    "MeanVarianceNormalization": ((29,), expand),
    "Mod": ((28,), elementwise.floored_mod),
    "Pad": ((18, 19), changed.pad),
    "Pow": ((12,), changed.mixed_pow),
    "Reshape": ((14,), changed.allow_zero),
    "Resize": ((13, 18, 19), resize.lower),
    "RoiAlign": ((16,), changed.half_pixel_rois),
    "Shape": ((15,), changed.shape_slice),
    "Split": ((18,), changed.uneven_split),
}

RAISING: Changes = {
    **dict.fromkeys(changed.BROADCASTING, ((7,), changed.old_broadcast)),
    **dict.fromkeys(softmax.FAMILY, ((13,), softmax.on_flattened)),
    "DFT": ((20,), changed.dft_axis),
    "Dropout": ((7, 10, 12), elementwise.dropout),
    "GridSample": ((20,), sampling.rename_mode),
    "GroupNormalization": ((21,), norms.group_norm),
    "Resize": ((11, 13), resize.raise_),
    "RoiAlign": ((16,), changed.whole_pixel_rois),
    "Split": ((18,), changed.counted_split),
    "TopK": ((10,), changed.top_k),
    "Upsample": ((9,), resize.raise_),
}

# An operator in terms of others, at any opset. A rule returns None to leave it to ONNX's function body.
DECOMPOSITIONS: dict[str, Rule] = {
    **control.DECOMPOSITIONS,
    **reductions.DECOMPOSITIONS,
    **elementwise.DECOMPOSITIONS,
    **layout.DECOMPOSITIONS,
    **norms.DECOMPOSITIONS,
    **dict.fromkeys(("AveragePool", "LpPool"), pooling.as_convolution),
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), pooling.as_reduction),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), recurrent.unroll),
    **dict.fromkeys(("LogSoftmax", "Softmax"), softmax.spelt_out),
    "DFT": signal.dft,
    "DequantizeLinear": quantized.dequantize,
    "Einsum": einsum.einsum,
    "Gemm": einsum.gemm,
    "GridSample": sampling.grid_sample,
    "Hardmax": softmax.hardmax,
    "QuantizeLinear": quantized.quantize,
    "Resize": resize.as_products,
    "STFT": signal.stft,
    "Upsample": resize.upsample,
}
