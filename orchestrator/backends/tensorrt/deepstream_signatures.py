"""What DeepStream's nvinfer says around TensorRT's own lines. Only users' logs hold these."""

from orchestrator.diagnosis import Signature, banner, failure, success, symptom

_PREBUILD = "The `deepstream` option of a tensorrt target writes an engine and a config that fit."

DEEPSTREAM_SIGNATURES = (
    banner(r"NvDsInferContext|nvdsinfer_|gstnvinfer|deepstream-app"),
    Signature(
        "missing-parser",
        r"Could not find output coverage layer|Failed to parse bboxes|failed to init resource because dlsym",
        "DeepStream has no parser for this detector's outputs",
        advice="Set custom-lib-path and parse-bbox-func-name.",
    ),
    Signature(
        "missing-library",
        r"Could not open custom lib",
        "DeepStream cannot load the library in custom-lib-path",
        advice="Check the path, and build it on this machine.",
    ),
    Signature(
        "no-model-file",
        r"failed to build network since there is no model file matched",
        "DeepStream has no engine that it can use, and no model to build one from",
        advice="Correct model-engine-file or onnx-file.",
    ),
    Signature(
        "engine-not-found",
        r"Deserialize engine failed because file path: ?(?P<subject>[^\n]{1,400}?) open error",
        "DeepStream did not find the engine {subject}",
        "warning",
        advice="That is harmless on a first start. On every start, model-engine-file names the wrong file.",
    ),
    Signature(
        "engine-does-not-fit",
        r"Backend has maxBatchSize (?P<has>\d+) whereas (?P<wanted>\d+) has been requested",
        "the engine takes a batch of {has}, and batch-size is {wanted}",
        "warning",
        advice="Make them equal.",
    ),
    Signature(
        "engine-rebuilt",
        r"Trying to create engine from model files",
        "DeepStream builds an engine at start-up, which takes minutes",
        "warning",
        advice=_PREBUILD,
    ),
    Signature(
        "engine-not-saved",
        r"Serialize engine failed because of file path|failed to serialize cude? engine to file",
        "DeepStream could not save its engine, so it will build it again at each start",
        "warning",
        advice="Make the model's folder writable.",
    ),
    Signature(
        "slow-start",
        r"(?P<clock>\d:(?!00:)\d\d:\d\d)\.\d{9} [^\n]{0,400}?serialize cuda engine to file: \S+ successfully",
        "the engine was ready {clock} after the start",
        "info",
    ),
    success(
        r"serialize cuda engine to file: (?P<engine>[^\n]{1,400}?) successfully",
        "DeepStream built and saved its engine",
    ),
    Signature(
        "engine-saved",
        r"serialize cuda engine to file: (?P<subject>[^\n]{1,400}?) successfully",
        "the engine was saved as {subject}",
        "info",
        advice="Set model-engine-file to that, and the next start will reuse it.",
    ),
    symptom(
        r"failed to build network|build engine file failed|build backend context failed|generate backend failed",
        "DeepStream got no engine",
    ),
    success(r"Load new model:[^\n]{0,400}? succ?essfully", "DeepStream loaded the model"),
    success(r"App run successful", "the DeepStream pipeline ran to its end"),
    failure(
        r"App run failed|Failed to create NvDsInferContext instance|ERROR from (?:element )?[\w-]{1,80}: "
        r"|Error: gst-\w{1,20}-error-quark",
        "the DeepStream pipeline failed",
    ),
)
