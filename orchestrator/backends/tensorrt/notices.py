"""TensorRT's warnings, and the alarming lines that are only noise. None of them fails a build."""

from orchestrator.diagnosis import Signature

TIGHT_WORKSPACE = "tight-workspace"

NOTICES = (
    Signature(
        "fp16-overflow",
        r"Detected finite FP32 values which would overflow in FP16|Detected FP32 infinity values"
        r"|Detected NaN values|Finite FP32 values which would overflow in FP16|FP32 infinity values? detected",
        "some weights do not fit in fp16, which can ruin the answers",
        "warning",
        advice="Keep those layers in fp32.",
    ),
    Signature(
        "fp16-subnormal",
        r"Detected subnormal FP16 values|Subnormal FP16 values? detected|less than smallest positive FP16",
        "some weights are subnormal in fp16 and lose digits, which is usually harmless",
        "warning",
        advice="Comparing the engine's answers with the model's settles it, as `convert run` does.",
    ),
    Signature(
        "int64-clamped",
        r"weights outside the range of INT32 was clamped",
        'INT64 values were clamped to INT32: harmless for a Slice\'s "to the end", wrong for real data',
        "warning",
    ),
    Signature(
        "int8-uncalibrated",
        r"Calibrator is not being used\. Users must provide dynamic range",
        "int8 has no calibration, so trtexec makes the ranges up and the engine's answers mean nothing",
        "warning",
        advice="Quantize the model with QuantizeLinear nodes, on real samples.",
    ),
    Signature(
        "precision-ignored",
        r"setting (?P<subject>\w+) mode is not allowed if graph is strongly typed",
        "--{subject} was ignored, because the graph's own types decide",
        "warning",
    ),
    Signature(
        "int64-cast",
        r"has been generated with INT64 weights",
        "INT64 weights are cast down to INT32, which is harmless",
        "info",
        advice="The model needs no change. Feed INT64 inputs as INT32.",
    ),
    Signature(
        "int64-binding",
        r"Make sure (?:input|output) [^\n]{1,200}? has Int64 binding",
        "some inputs or outputs are INT64, which is harmless",
        "info",
    ),
    Signature(
        "newer-ir-version",
        r"ONNX model has a newer ir_version",
        "the model's IR version is newer than the parser's, which is harmless",
        "info",
        advice="Lowering it cures nothing.",
    ),
    Signature(
        TIGHT_WORKSPACE,
        r"Some tactics do not have sufficient workspace memory",
        "a larger workspace might give a faster engine; otherwise this is harmless",
        "info",
    ),
    Signature(
        "tactic-skipped",
        r"Skipping tactic|Tactic Device request: \d+MB Available",
        "the builder skipped some kernels and chose among the rest, which is harmless",
        "info",
    ),
    Signature(
        "plugin-loaded",
        r"Successfully created plugin: (?P<subject>\w+)",
        "the plugin {subject} was found, so the notice that it has no importer is harmless",
        "info",
    ),
    Signature(
        "lazy-loading", r"CUDA lazy loading is not enabled", "lazy loading is off, which is harmless", "info"
    ),
    Signature(
        "dla-fallback",
        r"is (?:not supported|unsupported) on DLA(?! and falling back to GPU is not)",
        "some layers run on the GPU rather than the DLA",
        "info",
    ),
)
