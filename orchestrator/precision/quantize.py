"""Q/DQ graphs from onnxruntime's quantizer, in the form that each runtime turns into int8 kernels."""

import logging
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.graph import files
from orchestrator.normalize.nodes import is_op
from orchestrator.precision.halves import LINEAR
from orchestrator.precision.study import Range, key

_INPUTS_ONLY = {"OpTypesToExcludeOutputQuantization": list(LINEAR), "QuantizeBias": False}
# An x86 CPU with no VNNI sums pairs of products in 16 bits, and only 7-bit weights keep them from saturating.
FORMS: dict[str, dict[str, Any]] = {
    "symmetric": {**_INPUTS_ONLY, "ActivationSymmetric": True},
    "layer-inputs": {**_INPUTS_ONLY, "seven_bits": True},
    "whole-layers": {"seven_bits": True},
}


def quantizable(model: ir.Model, ranges: Mapping[str, Range]) -> Iterator[ir.Node]:
    for node in model.graph:
        x, weights = node.inputs[:2] if is_op(node, *LINEAR) else (None, None)
        if x and weights and x.name in ranges and key(node) in ranges and weights.is_initializer():
            yield node


def quantized(model: ir.Model, layers: Collection[str], ranges: Mapping[str, Range], form: str) -> ir.Model:
    """A copy with these layers in int8."""
    from onnxruntime.quantization import CalibrationMethod, QuantType, TensorsData
    from onnxruntime.quantization.qdq_quantizer import QDQQuantizer

    copy, options = model.clone(), FORMS[form]
    for number, node in enumerate(copy.graph):
        node.name = f"{node.name or node.op_type}_{number}"  # the quantizer tells nodes apart by name
    chosen = [node for node in copy.graph if key(node) in layers]
    if not chosen:
        return copy
    if form == "whole-layers":  # a kernel includes the activation after it
        chosen += [after for node in chosen for after in node.successors() if is_op(after, "Relu", "Clip")]
    for value in (*copy.graph.inputs, *(value for node in copy.graph for value in node.outputs)):
        if value.name in ranges:
            value.dtype = ir.DataType.FLOAT
    spans = {name: tuple(np.array(bound, np.float32) for bound in span) for name, span in ranges.items()}
    proto = ir.to_proto(files.embed(copy))
    onnx.helper.set_model_props(proto, {"onnx.infer": "onnxruntime.quant"})  # it needs only the types
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        quantizer = QDQQuantizer(
            proto,
            per_channel=True,
            reduce_range=options.get("seven_bits", False),
            weight_qType=QuantType.QInt8,
            activation_qType=QuantType.QInt8 if form == "symmetric" else QuantType.QUInt8,
            tensors_range=TensorsData(CalibrationMethod.MinMax, spans),
            nodes_to_quantize=[node.name for node in chosen],
            nodes_to_exclude=[],
            op_types_to_quantize=sorted({node.op_type for node in chosen}),
            extra_options=options,
        )
        result = ir.serde.deserialize_model(quantizer.quantize_model())
    except Exception as error:  # of no fixed class
        raise RepairRefused(f"onnxruntime's quantizer fails on this model: {error}. Use fp16.") from None
    finally:
        logging.disable(logging.NOTSET)
    result.graph.sort()
    result.ir_version = model.ir_version
    return result
