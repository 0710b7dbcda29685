"""Logs written for these tests, around the vendors' own wording."""

STAMP = "[03/14/2024-09:26:53]"


def _nvinfer(clock, level, text):
    return (
        f"{clock}.123456789  4242 0x55aa01 {level}    nvinfer gstnvinfer.cpp:680:gst_nvinfer_logger:<gie> "
        f"NvDsInferContext[UID 1]: Info from NvDsInferContextImpl::buildModel() [UID = 1]: {text}\n"
    )


DEEPSTREAM = (
    "WARNING: Deserialize engine failed because file path: /srv/cam/yolo.engine open error\n"
    + _nvinfer("0:00:02", "WARN", "deserialize engine from file :/srv/cam/yolo.engine failed")
    + _nvinfer("0:00:02", "INFO", "Trying to create engine from model files")
    + "WARNING: [TRT]: onnx2trt_utils.cpp:369: Your ONNX model has been generated with INT64 weights, while "
    "TensorRT does not natively support INT64. Attempting to cast down to INT32.\n"
    + "".join(
        f"WARNING: [TRT]: Weights [name=Conv_{layer}.weight] had the following issues when converted to FP16:\n"
        "WARNING: [TRT]:  - Subnormal FP16 values detected.\n"
        for layer in range(300)
    )
    + _nvinfer(
        "0:16:07",
        "INFO",
        "serialize cuda engine to file: /srv/cam/model.onnx_b1_gpu0_fp16.engine successfully",
    )
)

OPEN_DIMENSIONS = """&&&& RUNNING TensorRT.trtexec # trtexec --onnx=yolo.onnx
ONNX IR version:  0.0.5
Producer name:    keras2onnx
WARNING: ONNX model has a newer ir_version (0.0.5) than this parser was built against (0.0.3).
[E] [TRT] Parameter check failed at: Network.cpp::addInput::465, condition: isValidDims(dims)
ERROR: ModelImporter.cpp:80 In function importInput:
[8] Assertion failed: *tensor = importer_ctx->network()->addInput( input.name().c_str(), trt_dtype, trt_dims)
[E] Failure while parsing ONNX file
&&&& FAILED TensorRT.trtexec # trtexec --onnx=yolo.onnx
"""


def trtexec(verdict, *lines):
    name = "TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=m.onnx"
    last = f"&&&& {verdict} {name}\n" if verdict else ""
    return f"&&&& RUNNING {name}\n" + "".join(f"{STAMP} {line}\n" for line in lines) + last


STARVED = "[E] [TRT] 1: [resizingAllocator.cpp::allocate::62] Error Code 1: Cuda Runtime (out of memory)"
OUT_OF_MEMORY = trtexec(
    "FAILED",
    STARVED,
    "[E] [TRT] 10: Error Code 10: Internal Error (Could not find any implementation for node Conv_3.)",
    "[E] Engine could not be created from network",
)
NO_PLUGIN = trtexec(
    "FAILED",
    "[I] [TRT] No importer registered for op: EfficientNMS_TRT. Attempting to import as plugin.",
    "[I] [TRT] Successfully created plugin: EfficientNMS_TRT",
    "[I] [TRT] No importer registered for op: Frob. Attempting to import as plugin.",
    '[E] [TRT] ModelImporter.cpp:771: While parsing node number 9 [Frob -> "y"]:',
    "[E] [TRT] ModelImporter.cpp:777: ERROR: builtin_op_importers.cpp:5404 In function importFallbackPluginImporter:\n"
    '[8] Assertion failed: creator && "Plugin not found, are the plugin name, version, and namespace correct?"',
    "[E] Failed to parse onnx file",
)

TNN = """----------  convert model, please wait a moment ----------

The onnx2tnn command:python3 onnx2tnn.py /workspace/depth.onnx -optimize=1 -half=1 -o /workspace

Traceback (most recent call last):

onnx.onnx_cpp2py_export.checker.ValidationError: Your model ir_version is higher than the checker's.

D/converter: [Line 90] input 1 name:/stem/Mul_output_0 is not weight

E/converter: [Line 326] error::op convert failed onnx:CumSum

python3: onnx2tnn.cc:327: int Onnx2TNN::TNNWriteProto(): Assertion `0' failed.

Converter ONNX to TNN model failed!
"""

MO = """Model Optimizer arguments:
	- Path to the Input Model: 	/data/frozen_inference_graph.pb
	- Log level: 	ERROR
[ ERROR ]  Node Postprocessor/ToFloat is not reachable from start nodes
[ ERROR ]  Failed to match nodes from custom replacement description with id 'ObjectDetectionAPIPostprocessor':
[ ERROR ]  Cannot infer shapes or values for node "Postprocessor/Cast_1".
 For more information please refer to Model Optimizer FAQ, question #38.
"""

TIDL = """Available execution providers :  ['TIDLExecutionProvider', 'TIDLCompilationProvider']
Preliminary subgraphs created = 1
Final number of subgraphs created are : 1, - Offloaded Nodes - 478, Total Nodes - 478
 0.0s:  VX_ZONE_INIT:Enabled
 0.9s:  VX_ZONE_ERROR:Enabled
**          0 WARNINGS          0 ERRORS          **
**                ALL MODEL CHECK PASSED          **
"""

ONNXRUNTIME = """onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : model.cc:146
Unsupported model IR version: 10, max supported IR version: 9
"""

# Each log's backend, and the code and some words of its first finding.
CASES = {
    "deepstream": (DEEPSTREAM, "tensorrt", "engine-not-found", "/srv/cam/yolo.engine"),
    "open dimensions": (OPEN_DIMENSIONS, "tensorrt", "dynamic-shape", "isValidDims"),
    "out of memory": (OUT_OF_MEMORY, "tensorrt", "gpu-out-of-memory", "workspace"),
    "no plugin": (NO_PLUGIN, "tensorrt", "unsupported-op", "operator Frob."),
    "onnx2tnn": (TNN, "tnn", "unsupported-op", "CumSum"),
    "onnx2tnn cut short": (TNN.partition("E/converter")[0], "tnn", "ir-too-new", "-optimize"),
    "mo": (MO, "openvino", "wrong-transformations", "ssd_support_api_v1.14"),
    "tidl": (TIDL, "tidl", "succeeded", "TIDL"),
    "onnxruntime": (ONNXRUNTIME, "onnxruntime", "ir-too-new", "up to 9"),
}
