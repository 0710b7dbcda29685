"""What MNN's converter and runtime say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

SIGNATURES = (
    banner(r"Start to Convert Other Model Format To MNN Model|Start to Optimize the MNN Net"),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"(?:These Op Not Support:|\|) ONNX::(?P<subject>\w+)",
        "MNN lacks the operator {subject}",
    ),
    Signature("not-a-model", r"Model file is not onnx model", "MNN cannot read the file as an ONNX model"),
    symptom(r"Compute Shape Error for", "MNN cannot work out the shape of a tensor"),
    success(r"Converted Success!", "MNN converted the model"),
    failure(r"Converted Failed!", "MNN did not convert the model, though it exits with 0"),
)
