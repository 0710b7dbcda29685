"""What pnnx and ncnn say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, symptom

SIGNATURES = (
    banner(r"pnnxparam = |############# pass_(?:level\d|ncnn)"),
    # pnnx leaves what it cannot lower in the file, under its ONNX or PyTorch name, and exits with 0.
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"layer (?P<subject>[A-Z]\w+) not exists or registered",
        "ncnn lacks the operator {subject}",
    ),
    symptom(r"layer \w+[.:][\w.:]+ not exists or registered", "pnnx left a layer that ncnn lacks"),
    Signature("not-a-model", r"read_proto_from_binary failed", "pnnx cannot read the file as an ONNX model"),
)
