"""What onnxruntime says when it refuses a model."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature

SIGNATURES = (
    Signature(
        diagnosis.IR_TOO_NEW,
        r"Unsupported model IR version: (?P<found>\d+), max supported IR version: (?P<subject>\d+)",
        "onnxruntime reads IR versions up to {subject}, and the model has {found}",
    ),
    Signature(
        diagnosis.OPSET_TOO_NEW,
        r"Current official support for domain ai\.onnx is till opset (?P<subject>\d+)",
        "onnxruntime reads opsets up to {subject}",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"Current official support for domain (?P<domain>(?!ai\.onnx )\S+) is till opset",
        "the model imports a version of {domain} that onnxruntime does not know",
        subject="unused-opsets",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"Required inputs \(.*?\) are missing from input feed",
        "the artifact asks its caller for weights that the model lists as inputs",
        subject="weights-as-inputs",
    ),
    *(
        Signature(diagnosis.UNSUPPORTED_OP, pattern, "onnxruntime lacks the operator {subject}")
        for pattern in (
            r"Could not find an implementation for (?P<subject>\w+\(\d+\))",
            r"No Op registered for (?P<subject>\w+)",
            r"(?P<subject>\w{1,80})\(-?\d+\) is not a registered function/op",
        )
    ),
)
