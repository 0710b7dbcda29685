"""What onnxruntime's QNN provider says when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success

SIGNATURES = (
    banner(r"QNN[ -]EP|QNNExecutionProvider|qnn_execution_provider\.cc"),
    Signature(diagnosis.DYNAMIC_SHAPE, r"Cannot get shape", "QNN needs the shape of every tensor"),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"Operators of type `(?P<subject>\w+)` are not supported by QNN EP",
        "QNN lacks the operator {subject}",
    ),
    Signature(
        diagnosis.UNEXPLAINED,
        r"QNN EP does not support OrtNodeUnit for (?P<subject>\w+) node '[^']{0,200}': "
        r"(?!Operators of)(?P<why>[^\n]{0,160}?)(?:\.(?!\d)|\n)",
        "QNN refuses a {subject} node: {why}",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"The count of graph inputs should be at least the count of tensor_wrapper",
        "the context binary does not load, because the model lists its weights as inputs",
        subject="weights-as-inputs",
    ),
    Signature(
        "qnn-notice",
        r"File mapped weights feature is only available|EPContext encryption config unavailable",
        "a feature that only other platforms have is off, which is harmless",
        "info",
    ),
    success(r"QNN compiled the model", "QNN compiled the model"),
    failure(
        r"fallback to CPU EP has been explicitly disabled|not all nodes are supported by QNN-EP",
        "some nodes cannot run on the NPU",
    ),
)
