"""What pnnx and ncnn say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success

_ADVICE = "`convert normalize --for ncnn` rewrites most operators that it lacks."

SIGNATURES = (
    banner(r"pnnxparam = |############# pass_(?:level\d|ncnn)"),
    # pnnx leaves what it cannot lower in the file, under its ONNX or PyTorch name, and exits with 0.
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"layer (?P<subject>[A-Z]\w+) not exists or registered",
        "ncnn lacks the operator {subject}",
        advice=_ADVICE,
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"todo (?P<subject>[A-Z]\w+)(?:\s{0,2}todo \w{1,40}){0,40}\s{0,2}#{13} pass_ncnn",
        "ncnn lacks the operator {subject}",
        advice=_ADVICE,
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"[\w.]+:(?P<subject>\w+)\(-1\) is not a registered function/op",
        "pnnx does not know the operator {subject}",
        advice=_ADVICE,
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
    success(r"memory OPS = ", "pnnx finished", "It does so even if ncnn cannot load the result."),
    failure(r"ort (?:Run|CreateSession) failed", "pnnx could not run the model to learn its shapes"),
    failure(r"ncnn failed to load the model", "ncnn did not load the model"),
)
