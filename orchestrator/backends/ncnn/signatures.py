"""What pnnx and ncnn say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner

SIGNATURES = (
    banner(r"pnnxparam = |############# pass_(?:level\d|ncnn)"),
    # pnnx leaves what it cannot lower in the file, under its ONNX or PyTorch name, and exits with 0.
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"layer (?P<subject>[A-Z]\w+) not exists or registered",
        "ncnn lacks the operator {subject}",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"layer load_param \d+ (?P<subject>LSTM|GRU|RNN)_\d+ failed",
        "pnnx reads {subject} only among the nodes that PyTorch exports with it",
    ),
    Signature(
        diagnosis.UNEXPLAINED,
        r"layer (?P<subject>\w+[.:][\w.:]+) not exists or registered",
        "pnnx left the layer {subject}, which ncnn lacks",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"layer Tensor\.(?:reshape|permute) not exists|ncnn failed to compute",
        "the shapes in the artifact do not fit together, as when pnnx loses track of the batch axis",
        subject="unit-batch",
    ),
    Signature("not-a-model", r"read_proto_from_binary failed", "pnnx cannot read the file as an ONNX model"),
)
