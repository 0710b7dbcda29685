"""What TensorRT, its ONNX parser and trtexec say. Causes come before what follows from them."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

GPU_OUT_OF_MEMORY = "gpu-out-of-memory"
GUESSED_SHAPE = "guessed-shape"
NO_DRIVER = "no-driver"
NO_IMPLEMENTATION = "no-implementation"
SMALL_WORKSPACE = "small-workspace"
STALE_TIMINGS = "stale-timing-cache"

DRIVER_ADVICE = (
    "Check nvidia-smi, give a container --gpus all, and update the driver or use an older TensorRT. "
    "The model is not at fault."
)
_PIN = "Pin the input's shape (`convert normalize --shape NAME:1x3x416x416`), or give it a profile."
_OPERATOR = "Decompose it (`convert normalize --for tensorrt`), load its plugin, or use a newer TensorRT."
_TYPES = {"UINT8": (2, "uint8"), "INT64": (7, "int64"), "DOUBLE": (11, "float64")}

_SETTINGS = (
    Signature(
        diagnosis.BAD_SETTING,
        r"Unknown option: (?P<subject>--?\w+)",
        "this release of trtexec has no {subject}",
        advice="10 dropped --workspace, --buildOnly and --explicitBatch, and 11 dropped --fp16 and --int8.",
    ),
    Signature(
        diagnosis.BAD_SETTING,
        r'Cannot find input tensor with name "(?P<subject>[^"\n]{1,200})"',
        "the model has no input '{subject}'",
        advice="`convert inspect MODEL` lists its inputs.",
    ),
    Signature(
        diagnosis.BAD_SETTING,
        r"Static model does not take explicit shapes",
        "the model's shapes are fixed, so it takes no shape flags",
        advice="Drop --shapes, --minShapes, --optShapes and --maxShapes.",
    ),
    Signature(
        diagnosis.BAD_SETTING,
        r"(?:Unable to open|Could not load plugin) library: (?P<subject>[^\s,]{1,200})",
        "the library {subject} does not load. Build it for this platform and this TensorRT",
    ),
    Signature(
        diagnosis.BAD_SETTING,
        r"Cannot create DLA engine, \d+ not available",
        "this machine has no such DLA core. Choose another, or build for the GPU",
        subject="dla",
    ),
    Signature(
        "bad-profile",
        r"is missing dimensions in profile|Dimension mismatch for tensor|MIN ?<= ?OPT ?<= ?MAX"
        r"|dimensions but profile \d+ has|has static dimensions that don't match",
        "the shape profile does not fit the model's inputs",
        advice="Give each dynamic input min <= opt <= max, and leave its fixed dimensions as they are.",
    ),
    Signature(
        "wrong-input-file",
        r"Unexpected file size for input file",
        "an input file does not have the size of the engine's input",
        advice="Write raw bytes in the engine's type. Before TensorRT 9, an INT64 input is INT32.",
    ),
)

_MODEL = (
    Signature(
        "not-a-model",
        r"MODEL_DESERIALIZE_FAILED|Failed to parse ONNX model from file|Could not open file \S{1,300}\.onnx",
        "the file is missing, or is not a whole ONNX model",
        advice="Check the path, and that it is no Git LFS pointer or cut download.",
    ),
    Signature(
        "missing-weights",
        r"Failed to open file: (?P<file>\S{1,300})",
        "the model's external weights in {file} are missing",
        advice="Keep them beside the model, and mount the whole folder.",
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"condition: isValidDims\( ?dims",
        "an input has open dimensions, which this network refuses (isValidDims)",
        advice=f"{_PIN} Profiles need TensorRT 7 or newer and an explicit batch.",
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"Network has dynamic or shape inputs, but no optimization profile",
        "the model has dynamic inputs and no shape profile",
        advice=_PIN,
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"violate shape constraints|[Rr]eshape would change volume",
        "the graph does not hold for every shape in the profile, as when a Reshape has the batch built in",
        subject="profile",
        advice="Build for one fixed shape, or export the model again with that dimension open.",
    ),
    Signature(
        GUESSED_SHAPE,
        r"Dynamic dimensions required for input: (?P<subject>[^\n]{1,200}?), but no shapes were provided",
        "trtexec got no shape for '{subject}' and used 1 for each open size, so the engine takes no other. "
        "If that input's values decide a shape, freeze it",
        advice="Otherwise pass --minShapes, --optShapes and --maxShapes.",
    ),
    Signature(
        GUESSED_SHAPE,
        r"Values missing for input shape tensor: (?P<subject>\S{1,200}?)(?=Automatically|\s|\Z)",
        "the values of the input '{subject}' decide a shape, so TensorRT must know them. "
        "Give it a `value` and `freeze: true`",
    ),
    *(
        Signature(
            diagnosis.UNSUPPORTED_OP, pattern, "TensorRT lacks the operator {subject}", advice=_OPERATOR
        )
        for pattern in (
            # The parser looks for a plugin whenever it lacks an operator, and only then may it fail.
            r"No importer registered for op: (?P<subject>\w+)\b(?!\. Attempting)",
            r"could not find plugin:? (?P<subject>\w+)",
            r"operator: (?P<subject>\w+) \(checkFallbackPluginImporter\)",
            r"operator: (?P<subject>\w+) \(check\w+\): UNSUPPORTED_NODE: false",
            r"(?s)While parsing node number \d+ \[(?P<subject>\w+)(?:(?!While parsing).){0,1800}?Plugin not found",
        )
    ),
    Signature(
        "no-kernel",
        r"failed\. (?P<node>[^\n]{1,200}?) has no runners that implement it",
        "this TensorRT parses the node {node} but cannot compute it. Use another TensorRT, or export without it",
    ),
    *(
        Signature(
            diagnosis.UNSUPPORTED_TYPE,
            rf"Unsupported ONNX data type: {name}\b|Found unsupported datatype \({number}\)",
            f"this TensorRT cannot use {dtype} there",
            subject=dtype,
            advice="`convert run` changes the type and checks the answers.",
            survivable=True,
        )
        for name, (number, dtype) in _TYPES.items()
    ),
    Signature(
        diagnosis.UNSUPPORTED_TYPE,
        r"has type UInt8 but must have type|TensorRT does not support UINT8 types for intermediate",
        "TensorRT has uint8 only for inputs and outputs",
        subject="uint8",
        advice="Put a Cast straight after the input.",
    ),
    Signature(
        "unknown-type",
        r"Unsupported ONNX data type: (?P<subject>U?INT(?:16|32)|UINT64|STRING|COMPLEX\d+)",
        "TensorRT has no type {subject}. Export the model with another",
    ),
    Signature(
        "mixed-integers",
        r"types Int(?:32|64) and Int(?:32|64)",
        "a node has both INT32 and INT64 inputs, as a partial rewrite to INT32 leaves them",
        advice="TensorRT 10 and newer read INT64: use the model as it was exported.",
    ),
    Signature(
        "asymmetric-quantization",
        r"Non-zero zero point is not supported|only supports symmetric quantization",
        "the model is quantized with zero points, and TensorRT needs symmetric int8. Start from the float model",
    ),
    Signature(
        "top-k-too-large",
        r"K exceeds the maximum value allowed \((?P<limit>\d+)\)",
        "TensorRT's TopK keeps at most {limit} values. Export the model with a lower K, which changes its results",
    ),
    Signature(
        "too-many-dimensions",
        r"Failed to convert ONNX dimensions to TensorRT dimensions",
        "a tensor has more than TensorRT's 8 dimensions. Reshape it in the model",
    ),
    Signature(
        "not-on-dla",
        r"not supported on DLA and falling back to GPU is not enabled",
        "a layer cannot run on the DLA. Allow the GPU fallback",
    ),
)

_MACHINE = (
    Signature(
        NO_DRIVER,
        # With `cudaError 35` before it, the same sentence trails errors of any kind.
        r"(?<!cudaError 35: )CUDA driver version is insufficient|no CUDA-capable device is detected"
        r"|CUDA initialization failure with error:? (?:35|100)\b",
        "CUDA finds no GPU, or a driver that is too old",
        advice=DRIVER_ADVICE,
    ),
    Signature(
        "incompatible-engine",
        r"engine plan file is not compatible with this version|generated on an incompatible device"
        r"|Version tag does not match|magicTag == [\w:]{0,40}MAGIC_TAG failed|Magic tag does not match",
        "the engine was built by another TensorRT or for another GPU, or is no engine",
        advice="Build it again on the machine that runs it, with the same TensorRT.",
        survivable=True,
    ),
    Signature(
        STALE_TIMINGS,
        r"Timing cache header mismatch|Incoming ITimingCache|setTimingCache[^\n]{0,80}?(?:Error|failed)",
        "the timing cache is from another GPU or TensorRT",
        advice="Delete it.",
        survivable=True,
    ),
    Signature(
        GPU_OUT_OF_MEMORY,
        r"Cuda Runtime \(out of memory\)|OutOfMemory|Requested amount of (?:GPU )?memory \(\d+ bytes\) could not"
        r"|Cuda failure[^\n]{0,200}?: out of memory",
        "the GPU ran out of memory. Free it, or lower the workspace or the largest shapes",
        survivable=True,
    ),
    Signature(
        SMALL_WORKSPACE,
        r"no tactics to implement the operation within workspace limit|due to insufficient workspace",
        "the workspace is too small for a layer. Raise it",
        survivable=True,
    ),
    Signature(
        diagnosis.UNEXPLAINED,
        r"Could not find any implementation for node (?P<node>[^\n]{0,120})",
        "TensorRT found no way to compute the node {node}",
        subject=NO_IMPLEMENTATION,
        advice="Unless memory or the workspace ran short, fold constants, pin the shapes or use a newer TensorRT.",
    ),
)

# trtexec's last lines are the same for every failure, so its first error is quoted instead.
_UNKNOWN = (
    Signature(
        diagnosis.UNEXPLAINED,
        r"(?s)While parsing node number (?P<number>\d+) \[(?P<operator>\w+)(?:(?!While parsing).){0,1500}?"
        r"In function \w+:\s*\[\d+\] (?P<why>[^\n]{1,300})",
        "the parser refused node {number} ({operator}): {why}",
        advice="Pinning the shapes and folding constants often helps, and `convert run` tries both.",
    ),
    Signature(diagnosis.UNEXPLAINED, r"(?P<why>Error Code \d+: [^\n]{1,300})", "TensorRT stopped with {why}"),
)

SIGNATURES = (
    banner(
        r"\[TRT\]|\[TensorRT[\] ]|&&&& [A-Z]+ TensorRT|TensorRT-RTX|\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[[IWEV]\]"
    ),
    *_SETTINGS,
    *_MODEL,
    *_MACHINE,
    *_UNKNOWN,
    symptom(
        r"Plugin not found, are the plugin name",
        "an operator was found neither in the parser nor as a plugin",
    ),
    symptom(r"Assertion failed: \*tensor = importer_ctx", "the parser could not add an input"),
    symptom(
        r"Failed to parse onnx file|Failure while parsing ONNX file|Parsing model failed",
        "the model was not parsed",
    ),
    symptom(
        r"Engine could not be created from network|Building engine failed|Failed to create engine from model"
        r"|Engine set up failed|Engine creation failed",
        "no engine was made",
    ),
    symptom(r"cudaError 35: CUDA driver", "CUDA found no driver, which it says after errors of any kind"),
    success(
        r"&&&& PASSED TensorRT", "trtexec passed", "That says nothing of accuracy; `convert run` checks it."
    ),
    success(r"TensorRT-RTX wrote", "the engine was built"),
    failure(r"TensorRT-RTX gave up", "the build failed"),
    failure(r"&&&& FAILED TensorRT", "the run ended with FAILED"),
    failure(r"Cuda failure(?: at [^\n]{1,200}?)?: (?P<why>[\w -]{1,100})", "CUDA stopped the run: {why}"),
)
