"""What `converter.py onnx2tnn` and `model_check` print. Their lines get spliced, so patterns are short."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

CANNOT_LOAD = "cannot-load"

_NOISE = {
    r"The input_info": "`The input_info` only echoes -in, and is harmless",
    r"is not weight": "`is not weight` only says that an operand is computed, and is harmless",
    r"TNN_ARM82 is off": "`TNN_ARM82 is off` is harmless",
    r"check_onnx_dim failed": "the image's onnxruntime cannot load the model: harmless if its shapes are fixed",
}

SIGNATURES = (
    banner(
        r"onnx2tnn|[EDI]/(?:tnn|converter): |ONNX to TNN|to  ?tnn failed|tnn model|\.tnnproto|convert2tnn"
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"You should compile onnx2tnn first|convert\(\): incompatible function arguments"
        r"|This image has no /opt/TNN|bin/model_check: No such file",
        "TNN's converter is missing or badly built. Use an image made from Tencent's Dockerfile",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"op convert failed onnx:(?P<subject>\w+)",
        "onnx2tnn lacks the operator {subject}",
        advice="Fold it away if it is constant, or spell it in other operators. `convert run` does both.",
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"You should use -in to specify",
        "onnx2tnn needs every input's shape",
        advice="Pin the shapes in the model, or pass -in name:1,3,224,224 for each input.",
    ),
    Signature(
        "path-with-space",
        r"The path can not contain spaces",
        "converter.py takes no path with a space",
        advice="Move or rename the model.",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"OnnxOpConverterConv::TNNOpType|Convolution0 is unsuported",
        "a Conv has no kernel_shape, which onnx2tnn needs",
        subject="explicit-defaults",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"SAME_LOWER is unsuported",
        "onnx2tnn cannot pad more before than after",
        subject="plain-windows",
        advice="Put a Pad node in front.",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"unsupport upsample type",
        "TNN resizes only with a stated mode of nearest or linear",
        subject="resize-by-ratio",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"has no input blob of scale or bias|LayerNormLayer has invalid dims",
        "TNN cannot load this LayerNormalization",
        subject="LayerNormalization",
        advice="Spell it in other operators, with a bias.",
    ),
    Signature(
        diagnosis.UNSUPPORTED_OP,
        r"(?P<subject>LSTM(?= has invalid inputs)|TopK(?=Layer k <= 0))",
        "this generation of onnx2tnn loses the constant operands of {subject}",
        advice="Build the converter from Tencent's current source.",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"invalid group param",
        "a name with a space or a comma has probably broken the .tnnproto",
        subject="plain-names",
    ),
    Signature(
        diagnosis.NEEDS_REPAIR,
        r"CHECK failed: \(index\) < \(current_size_\)",
        "onnx2tnn looked for an operand that a node lacks, or that is not a constant",
        subject="simplify",
        advice="Pin the shapes and fold the constants: `convert normalize --for tnn`.",
    ),
    Signature(
        CANNOT_LOAD,
        r"(?:ConstFolder Init|Interpret|GetOptimizedNet) Error: (?P<status>[^\n]{0,100})",
        "TNN cannot load what the converter wrote, even if that then says `succeed` ({status})",
        advice="Code 0x1000 often means an input with an open height or width.",
    ),
    Signature(
        "unsupported-data-type",
        r"dont support data ?type",
        "a layer of TNN's CPU runtime does not take its operand's type",
        advice="If the model was converted with -half, try without.",
    ),
    Signature(
        "not-aligned",
        r"not aligned with tnn model",
        "the converted model's answers differ from the ONNX model's",
        advice="Attributes left at their defaults, uneven padding and Softmax on an inner axis are all misread.",
    ),
    Signature(
        diagnosis.IR_TOO_NEW,
        r"Your model ir_version is higher than the checker",
        "-optimize reads IR versions up to 6, so it was skipped and no constant was folded",
        "warning",
        subject="6",
        advice="Fold the constants beforehand, and leave -optimize out.",
    ),
    Signature(
        "not-optimized",
        r"onnxsim\.simplify error|onnx_simplifier\.py failed",
        "-optimize failed, and the original graph was converted",
        "warning",
    ),
    Signature(
        "resize-mode",
        r"result may be different",
        "TNN ignores a Resize's coordinate mode: harmless for nearest with asymmetric, wrong for linear with it",
        "info",
    ),
    Signature(
        "empty-constant",
        r"item_size: 0\b",
        "a constant was written with no values: harmless for a Resize's unused operand, ruinous for a weight",
        "info",
        advice="onnx2tnn reads no external weights, so embed them.",
    ),
    *(Signature("noise", pattern, message, "info", subject=pattern) for pattern, message in _NOISE.items()),
    symptom(r"Assertion `0' failed", "the converter aborted"),
    symptom(
        r"Segmentation fault",
        "the converter crashed",
        "Known causes: a Split as the last node, a space or comma in a name, shape arithmetic from opset 13 on.",
    ),
    symptom(r"\.opt\.tnnproto does not exist", "-align looked for the result of -optimize, which had failed"),
    failure(
        r"ONNX to TNN model failed", "the conversion failed", "Without -debug, the log leaves out the cause."
    ),
    failure(r"Conversion to  ?tnn failed", "converter.py met an exception, though it exits with 0"),
    success(
        r"(?:ONNX to TNN model|onnx2tnn) succeed",
        "converter.py says that it succeeded",
        "It also says so of models that give wrong answers. `convert run` checks them.",
    ),
)
