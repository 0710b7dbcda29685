"""A strict stand-in for trtexec, written from NVIDIA's source and documentation for each release.

Its first argument is a JSON file that describes the machine. An engine is a line of JSON and then the model, which
onnxruntime runs. It keeps the real tool's traps: guessed shapes, unchecked file sizes, output that is not JSON.
"""

import json
import math
import re
import sys
from pathlib import Path

MACHINE = json.loads(Path(sys.argv[1]).read_text())
ARGV = sys.argv[2:]
VERSION = tuple(MACHINE["version"])
TAG = VERSION[0] * (10_000 if VERSION >= (10,) else 1000) + VERSION[1] * 100 + VERSION[2]

EVER, NEVER = (0,), (99,)
# A flag exists from the first release up to, but not in, the second.
FLAGS = {
    (EVER, NEVER): "onnx saveEngine loadEngine minShapes optShapes maxShapes shapes loadInputs exportOutput "
    "noTF32 plugins useDLACore allowGPUFallback iterations warmUp duration timingCacheFile",
    (EVER, (10,)): "workspace buildOnly explicitBatch",
    (EVER, (11,)): "fp16 int8",
    ((8, 4), NEVER): "memPoolSize",
    ((8, 4), (11,)): "layerPrecisions layerOutputTypes precisionConstraints",
    ((8, 6), NEVER): "skipInference versionCompatible hardwareCompatibilityLevel builderOptimizationLevel "
    "staticPlugins",
}


def say(level, text):
    print(f"[01/02/2027-10:00:00] [{level}] {text}", file=sys.stdout if level == "I" else sys.stderr)


def verdict(word):
    print(f"&&&& {word} TensorRT.trtexec [TensorRT v{TAG}] # trtexec {' '.join(ARGV)}", flush=True)


def fail(*lines):
    for line in lines:
        say("E", line)
    verdict("FAILED")
    sys.exit(1)


def fail_build(*lines):
    fail(*lines, "Engine could not be created from network", "Engine set up failed")


def named(text):
    return {item.rpartition(":")[0]: item.rpartition(":")[2] for item in text.split(",") if item}


def shapes(text):
    return {name: [int(size) for size in sizes.split("x")] for name, sizes in named(text).items()}


def bound_type(dtype):
    return {"float64": "float32", "int64": "int64" if VERSION >= (9,) else "int32"}.get(dtype, dtype)


def parse(model, plugins):
    import onnx

    if VERSION < (9,) and any(
        weight.data_type == onnx.TensorProto.INT64 for weight in model.graph.initializer
    ):
        say(
            "W",
            "[TRT] onnx2trt_utils.cpp:375: Your ONNX model has been generated with INT64 weights, while "
            "TensorRT does not natively support INT64. Attempting to cast down to INT32.",
        )
    lacking = ["LayerNormalization"] * (VERSION < (8, 6)) + MACHINE.get("lacks", [])
    for number, node in enumerate(model.graph.node):
        if node.op_type in lacking or node.op_type == "EfficientNMS_TRT":
            say("I", f"[TRT] No importer registered for op: {node.op_type}. Attempting to import as plugin.")
            if node.op_type in lacking and node.op_type not in plugins:
                fail(
                    f'[TRT] ModelImporter.cpp:726: While parsing node number {number} [{node.op_type} -> "y"]:',
                    '[TRT] [8] Assertion failed: creator && "Plugin not found, are the plugin name, version, '
                    'and namespace correct?"',
                    "Failed to parse onnx file",
                )
            say("I", f"[TRT] Successfully created plugin: {node.op_type}")


def profile_of(inputs, flags):
    given = [shapes(flags.get(f"{bound}Shapes", "")) for bound in ("min", "opt", "max")]
    dynamic = {name: port["shape"] for name, port in inputs.items() if -1 in port["shape"]}
    for name in given[0].keys() - inputs.keys():
        fail_build(f'Cannot find input tensor with name "{name}" in the network inputs!')
    if given[0] and not dynamic:
        fail_build("Static model does not take explicit shapes")
    profile = {}
    for name, shape in dynamic.items():
        if name not in given[0]:
            say("W", f"Dynamic dimensions required for input: {name}, but no shapes were provided. "
                "Automatically overriding shape to: 1")  # fmt: skip
        profile[name] = [bounds.get(name, list(map(abs, shape))) for bounds in given]
        for size, low, usual, high in zip(shape, *profile[name], strict=True):
            if not low <= usual <= high or (size != -1 and (low, high) != (size, size)):
                fail_build(f"[TRT] Dimension mismatch for tensor {name} and profile 0.")
        if "useDLACore" in flags and profile[name][0] != profile[name][2]:
            fail_build("[TRT] DLA requires all profiles have same min, max, and opt value.")
    return profile


def spend_memory(flags):
    pool = flags.get("memPoolSize", "workspace:24000")
    if not re.fullmatch(r"workspace:\d+", pool):
        fail(f"A suffix means something else in each release: {pool}")
    workspace = int(flags.get("workspace") or (named(pool)["workspace"] if VERSION >= (8, 4) else 16))
    nothing = "[TRT] 10: Internal Error (Could not find any implementation for node Conv_0.)"
    starved = "[TRT] 1: [resizingAllocator.cpp::allocate::62] Error Code 1: Cuda Runtime (out of memory)"
    if workspace > MACHINE.get("free_mib", workspace):
        fail_build(starved, nothing)
    if workspace < MACHINE.get("needs_mib", 0):
        say("I", "[TRT] Some tactics do not have sufficient workspace memory to run.")
        fail_build(nothing)
    if MACHINE.get("skips_tactics"):
        say("E", starved)


def keep_timings(path):
    if path.exists() and path.read_text() != f"{MACHINE['gpu']} {TAG}":
        fail_build(
            "[TRT] Error Code 4: Internal Error (Timing cache header mismatch: Incoming ITimingCache: GPU)"
        )
    say("I", f"Loaded timing cache from {path}" if path.exists() else "A new timing cache will be generated")
    path.write_text(f"{MACHINE['gpu']} {TAG}")


def build(flags, plugins):
    import onnx
    from onnx.helper import tensor_dtype_to_np_dtype

    model = onnx.load(flags["onnx"])
    parse(model, plugins)
    inputs = {
        port.name: {
            "dtype": tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type).name,
            "shape": [
                size.dim_value if size.dim_value > 0 else -1 for size in port.type.tensor_type.shape.dim
            ],
        }
        for port in model.graph.input
        if port.name not in {weight.name for weight in model.graph.initializer}
    }
    operators = [node.op_type for node in model.graph.node]
    if VERSION < (11,) and ("QuantizeLinear" in operators) != ("int8" in flags):
        fail_build("--int8 and QuantizeLinear nodes go together")
    header = {
        "gpu": MACHINE["gpu"],
        "inputs": inputs,
        "profile": profile_of(inputs, flags),
        "plugins": plugins,
    }
    spend_memory(flags)
    if "timingCacheFile" in flags:
        keep_timings(Path(flags["timingCacheFile"]))
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) > 1:
            array = onnx.numpy_helper.to_array(weight) * MACHINE.get("skew", 1)
            rounded = array.astype("float16" if "fp16" in flags else "float32").astype("float32")
            weight.CopyFrom(onnx.numpy_helper.from_array(rounded, weight.name))
    header["order"] = [port.name for port in model.graph.output]
    header["unsized"] = header["order"][-1:] * ("NonMaxSuppression" in operators)
    if "EfficientNMS_TRT" in operators:
        node = model.graph.node.pop()
        header["nms"] = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute if not it.s}
        del model.graph.output[:]
        model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in node.input)
    Path(flags["saveEngine"]).write_bytes(json.dumps(header).encode() + b"\n" + model.SerializeToString())
    if MACHINE.get("fails_after_saving"):
        fail("Inference set up failed")


def suppress(boxes, scores, settings):
    """One image's centre-and-size boxes, by brute force."""
    import numpy as np

    corners = np.hstack([boxes[0, :, :2] - boxes[0, :, 2:] / 2, boxes[0, :, :2] + boxes[0, :, 2:] / 2])

    def overlap(one, other):
        shared = np.clip(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0, None).prod()
        return shared / ((one[2:] - one[:2]).prod() + (other[2:] - other[:2]).prod() - shared)

    kept, rows = [], np.zeros((1, settings["max_output_boxes"], 6), np.float32)
    for box, label in sorted(
        np.argwhere(scores[0] >= settings["score_threshold"]), key=lambda it: -scores[0, *it]
    ):
        if all(row[5] != label or overlap(row[:4], corners[box]) < settings["iou_threshold"] for row in kept):
            kept.append(np.array([*corners[box], scores[0, box, label], label]))
    kept = kept[: rows.shape[1]]
    rows[0, : len(kept)] = np.reshape(kept, (-1, 6))
    return np.int32([[len(kept)]]), rows[..., :4], rows[..., 4], rows[..., 5].astype("int32")


def load_input(name, port, shape, file):
    import numpy as np

    dtype, count = np.dtype(bound_type(port["dtype"])), math.prod(shape)
    if file is None:
        return np.random.default_rng().random(shape).astype(port["dtype"])
    content, size = Path(file).read_bytes(), count * dtype.itemsize
    if len(content) < size or (VERSION >= (10,) and len(content) not in (size, 2 * size)):
        fail(f"Unexpected file size for input file: {file}")
    return np.frombuffer(content, dtype, count).reshape(shape).astype(port["dtype"])


def exported(name, array, unsized):
    sizes = "x".join(map(str, array.shape))
    values = ", ".join(f"{value:g}" if array.dtype.kind == "f" else str(int(value)) for value in array.flat)
    if unsized and VERSION >= (10, 4):
        values = f"Final shape is {sizes} reported by the output allocator.\n{values}"
    elif unsized:
        values = ""
    sizes = re.sub(r"^\d+", "-1", sizes) if unsized else sizes
    return f'{{ "name" : "{name}"\n  , "dimensions" : "{sizes}"\n  , "values" : [ {values} ]\n  }}\n'


def infer(flags, plugins):
    import onnxruntime

    line, _, model = Path(flags["loadEngine"]).read_bytes().partition(b"\n")
    header = json.loads(line)
    if header["plugins"] != plugins:
        fail("[TRT] Cannot deserialize plugin since corresponding IPluginCreator not found")
    given, files = shapes(flags.get("shapes", "")), named(flags.get("loadInputs", ""))
    if given.keys() != header["profile"].keys():
        fail("--shapes must name the dynamic inputs, and no others")
    for name, (low, _, high) in header["profile"].items():
        if not all(a <= size <= b for a, size, b in zip(low, given[name], high, strict=True)):
            fail("[TRT] Supplied binding dimension exceeds min ~ max range")
    feed = {
        name: load_input(name, port, given.get(name, port["shape"]), files.get(name))
        for name, port in header["inputs"].items()
    }
    arrays = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, feed)
    if "nms" in header:
        arrays = suppress(*arrays, header["nms"])
    pairs = zip(header["order"], arrays, strict=True)
    entries = [exported(name, array, name in header["unsized"]) for name, array in pairs]
    Path(flags["exportOutput"]).write_text("[\n  " + ", ".join(reversed(entries)) + "]\n")


def main():
    with Path(sys.argv[1]).with_name("calls").open("a") as calls:
        print(json.dumps(ARGV), file=calls)
    verdict("RUNNING")
    known = {
        flag for (since, gone), text in FLAGS.items() if since <= VERSION < gone for flag in text.split()
    }
    pairs = [argument.removeprefix("--").partition("=")[::2] for argument in ARGV]
    if unknown := [f"Unknown option: --{flag} {value}" for flag, value in pairs if flag not in known]:
        fail(*unknown)
    if ARGV and MACHINE.get("no_driver"):
        sys.exit("Cuda failure: CUDA driver version is insufficient for CUDA runtime version")
    # A plugin library here is a file that holds its operator's name.
    plugins = [Path(value).read_text() for flag, value in pairs if flag in ("plugins", "staticPlugins")]
    if ARGV:
        (build if "onnx" in dict(pairs) else infer)(dict(pairs), plugins)
    verdict("PASSED")


main()
