"""What `mo`, `ovc` and the runtime say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature

SIGNATURES = (
    *(
        Signature(diagnosis.UNSUPPORTED_OP, pattern, "OpenVINO cannot convert the operator {subject}")
        for pattern in (
            r'There is no registered "infer" function for node "[^\n]*?" with op = "(?P<subject>\w+)"',
            r"OpenVINO does not support the following ONNX operations: (?P<subject>[\w.]+(?:, [\w.]+)*)",
            r"No conversion rule found for operations: (?P<subject>[\w.]+(?:-\d+)?(?:, [\w.]+(?:-\d+)?)*)",
        )
    ),
    Signature(
        diagnosis.OPSET_TOO_NEW,
        r"The ExpandDims node .*? has more than 1 input",
        "mo reads Unsqueeze only in its form before opset 13",
        subject="11",
    ),
    Signature(
        diagnosis.OPSET_TOO_NEW,
        r"Conversion failed for Resize-(?:18|19)",
        "mo reads Resize only in its form before opset 18",
        subject="17",
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"Data after padding has dimension less than window size|is not fully defined for output",
        "mo needs every input's shape",
    ),
    Signature(
        "not-a-model",
        r"is incorrect ONNX model file|Error during import of ONNX model|Cannot recognize input model",
        "OpenVINO cannot read the file as a model",
    ),
    Signature(
        "fp16-overflow",
        r"can't fit in the float16 data type|clipped to infinity",
        "some weights are too large for fp16, and were ruined",
        "warning",
    ),
)
