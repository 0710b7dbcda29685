"""Builds an engine with TensorRT for RTX, whose wheels hold no command-line tool. It needs no GPU."""

import sys

import exchange
import tensorrt_rtx_libs  # noqa: F401  (loads the libraries that the bindings need)

# isort: split
import tensorrt_rtx_bindings as trt

settings = exchange.settings()
logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network = builder.create_network(0)
parser = trt.OnnxParser(network, logger)
if not parser.parse_from_file("model.onnx"):
    for index in range(parser.num_errors):
        print(parser.get_error(index))
    sys.exit("TensorRT-RTX gave up: Failed to parse onnx file")

inputs = [network.get_input(index) for index in range(network.num_inputs)]
outputs = [network.get_output(index) for index in range(network.num_outputs)]
for tensor in inputs:
    if tensor.is_shape_tensor:
        sys.exit(f"TensorRT-RTX gave up: Values missing for input shape tensor: {tensor.name}")

config = builder.create_builder_config()
if settings["profiles"]:
    profile = builder.create_optimization_profile()
    for name, bounds in settings["profiles"].items():
        profile.set_shape(name, bounds["min"], bounds["opt"], bounds["max"])
    config.add_optimization_profile(profile)
if settings["workspace_mib"]:
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, settings["workspace_mib"] << 20)
if settings["optimization_level"] is not None:
    config.builder_optimization_level = settings["optimization_level"]
if not settings["tf32"]:
    config.clear_flag(trt.BuilderFlag.TF32)
if capabilities := sorted(set(settings["compute_capabilities"])):
    config.num_compute_capabilities = len(capabilities)
    for index, capability in enumerate(capabilities):
        config.set_compute_capability(getattr(trt.ComputeCapability, f"SM{capability}"), index)

engine = builder.build_serialized_network(network, config)
if engine is None:
    sys.exit("TensorRT-RTX gave up: Engine could not be created from network")
with open(settings["engine"], "wb") as file:
    file.write(engine)
exchange.reply({"version": trt.__version__, "tensors": [tensor.name for tensor in inputs + outputs]})
print(f"TensorRT-RTX wrote {settings['engine']}")
