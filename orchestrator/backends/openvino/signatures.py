"""What `mo`, `ovc` and the runtime say when something is wrong."""

from orchestrator import diagnosis
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

NEXT_TRANSFORMATIONS = "next-transformations"  # its subject is the file to try if this attempt fails

_OPERATORS = r"(?P<subject>[\w.]+(?:-\d+)?(?:, [\w.]+(?:-\d+)?){0,30})"
_FOR_DETECTORS = (
    "For an Object Detection API model, pass --transformations_config and "
    "--tensorflow_object_detection_api_pipeline_config."
)

SIGNATURES = (
    banner(
        r"Model Optimizer|OpenVINO|openvino[./]tools[./](?:mo|ovc)|\[ (?:SUCCESS|ERROR|FRAMEWORK ERROR) \]"
        r"|\b(?:mo|mo_tf|mo_onnx|ovc)(?:\.py)?: error"
    ),
    Signature(
        diagnosis.BAD_SETTING,
        r"error: unrecognized arguments: (?P<subject>--[\w-]+)",
        "this release of OpenVINO has no option {subject}",
        advice="--data_type went in 2023. ovc has no --input_shape, preprocessing or transformation options.",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"No module named '(?P<subject>tensorflow|onnx|networkx|defusedxml|fastjsonschema)'",
        "mo needs the Python package {subject}, which is not installed",
        advice="Install it beside openvino-dev.",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"No module named '(?P<subject>openvino\.(?:tools\.mo|runtime|inference_engine))'",
        "this release of OpenVINO has no {subject}",
        advice="Use ovc and openvino.Core, or openvino-dev 2024.6, the last release with mo.",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"module 'numpy' has no attribute '(?:int|float|bool|object)'",
        "NumPy is too new for this release of mo",
        advice="Install numpy==1.23.5.",
    ),
    Signature(
        "missing-file",
        r'The "(?P<subject>[^"\n]{1,300})" is not existing file',
        "the file {subject} does not exist",
        advice="Check the path. In a container it must be a path inside the container.",
    ),
    Signature(
        "no-pipeline-config",
        r"To convert the model specify path to the pipeline configuration file",
        "mo needs the detector's pipeline.config",
        advice="Pass --tensorflow_object_detection_api_pipeline_config.",
    ),
    Signature(
        "wrong-transformations",
        r"Failed to match nodes from custom replacement description with id '(?P<step>\w+)'",
        "the transformations file does not fit the graph ({step} found no match)",
        advice="Use the json for the API version that exported the graph: for SSD, ssd_v2_support.json up to "
        "1.13, then ssd_support_api_v1.14, v1.15, v2.0 or v2.4. `convert run` picks it from the graph.",
    ),
    *(
        Signature(
            diagnosis.UNSUPPORTED_OP,
            pattern,
            "OpenVINO cannot convert the operator {subject}",
            advice="Use a newer OpenVINO, or let `convert run` rewrite it with simpler operators.",
        )
        for pattern in (
            r'There is no registered "infer" function for node "[^\n]{0,300}?" with op = "(?P<subject>\w+)"',
            rf"OpenVINO does not support the following ONNX operations: {_OPERATORS}",
            rf"No conversion rule found for operations: {_OPERATORS}",
            r"No translator found for (?P<subject>\w+) node",
            r"List of operations that cannot be converted to [\w ]{1,30}:\s*\[ ERROR \]\s+(?P<subject>\w+) \(",
        )
    ),
    Signature(
        diagnosis.OPSET_TOO_NEW,
        r"The ExpandDims node .{0,300}? has more than 1 input",
        "mo reads Unsqueeze only in its form before opset 13",
        subject="11",
        advice="Lower the model with `convert normalize --opset 11`.",
    ),
    Signature(
        diagnosis.OPSET_TOO_NEW,
        r"Conversion failed for Resize-(?:18|19)",
        "mo reads Resize only in its form before opset 18",
        subject="17",
        advice="Lower the model with `convert normalize --opset 17`.",
    ),
    Signature(
        diagnosis.DYNAMIC_SHAPE,
        r"Data after padding has dimension less than window size|is not fully defined for output",
        "mo needs every input's shape",
        advice='Give it, as in --input "images[1 3 224 224]".',
    ),
    Signature(
        "no-such-tensor",
        r"No node with name (?P<subject>[\w./:\[-]{0,200}[\w\[])",
        "the model has nothing named {subject}",
        advice="Check --input and --output. mo 2021 wants spaces in a shape, not commas.",
    ),
    Signature(
        "no-such-tensor",
        r"Name (?P<subject>\S{1,200}) is not found among model inputs",
        "the model has no input named {subject}",
        advice="ovc names a TensorFlow input with its port, as in image_tensor:0.",
    ),
    Signature(
        "not-a-model",
        r"is incorrect ONNX model file|Error during import of ONNX model|Cannot recognize input model"
        r"|is incorrect TensorFlow model file",
        "OpenVINO cannot read the file as a model",
        advice="It may be cut short, a Git LFS pointer or a checkpoint. Export or download it again.",
    ),
    Signature(
        "ir-from-newer-release",
        r"Unknown model format|from unsupported opset: opset\d+",
        "the runtime cannot read this IR, which a newer release probably wrote",
        advice="Convert with the release that is to run it.",
    ),
    Signature(
        "control-flow",
        r"Graph contains a cycle",
        "mo cannot convert the graph's TensorFlow 1 loops. A detector needs its pipeline.config",
        advice=_FOR_DETECTORS,
    ),
    Signature(
        "fp16-overflow",
        r"can't fit in the float16 data type|clipped to infinity",
        "some weights are too large for fp16, and were ruined",
        "warning",
        advice="Convert in fp32. mo exits with 0 all the same.",
    ),
    Signature(
        "fp16-weights",
        r"Generated IR will be compressed to FP16",
        "the weights are stored as fp16",
        "info",
        advice="For fp32, pass --compress_to_fp16=False.",
    ),
    Signature(
        "resize-removed",
        r"The (?:Preprocessor|pre-processing) block has been removed",
        "mo removed the detector's own resize, so images must come at the IR's size",
        "info",
    ),
    Signature(
        "no-cuda",
        r"Could not (?:load dynamic library 'libcudart|find cuda drivers)",
        "TensorFlow found no CUDA, which is harmless",
        "info",
    ),
    Signature(
        "deprecated",
        r"Use of deprecated cli option|MO command line tool is considered as the legacy",
        "mo or one of its options is deprecated, which is harmless",
        "info",
    ),
    Signature(
        NEXT_TRANSFORMATIONS,
        r"The next transformations file that fits the graph is (?P<subject>[\w.]+\.json)",
        "{subject} also fits the graph",
        "info",
    ),
    symptom(r"is not reachable from start nodes", "mo lost its way in the graph", _FOR_DETECTORS),
    symptom(r"Cannot infer shapes or values for node", "mo could not work out a node's shape"),
    symptom(r"Exception occurred during running replacer", "one of mo's transformations failed"),
    success(r"\[ SUCCESS \] (?:Generated IR|XML file)", "OpenVINO wrote the IR"),
    failure(
        r"Unexpected exception happened|-+ END OF BUG REPORT|For more information please refer to Model \w+"
        r"|Model wasn't fully converted|\[ FRAMEWORK ERROR \]",
        "the conversion failed",
    ),
)
