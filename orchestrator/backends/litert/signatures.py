"""What onnx2tf and LiteRT say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

SIGNATURES = (
    banner(r"flatbuffer_direct|onnx2tf"),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"flatbuffer_direct validation failed: op=(?P<subject>\w+)",
        "onnx2tf cannot convert a node of the operator {subject}",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"NotImplementedError: (?P<subject>Loop) WHILE lowering",
        "onnx2tf cannot convert this form of {subject}",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"Encountered unresolved custom op: (?P<subject>ONNX_\w+)",
        "onnx2tf left the custom operator {subject}, which LiteRT lacks",
    ),
    symptom(r"XNNPack delegate failed to reshape runtime", "the shapes in the artifact do not fit together"),
    success(r"Float32 tflite output complete!|onnx2tf wrote model\.tflite", "onnx2tf converted the model"),
    failure(r"NotImplementedError: ", "onnx2tf gave up"),
)
