"""trtexec's command lines, release by release. It refuses any flag that it does not know."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from orchestrator.backends.tensorrt.options import TensorRtOptions, Version
from orchestrator.recipe import Precision, Profile

TIMING_CACHE = "timing.cache"
OUTPUTS = "outputs.json"

_HARDWARE = {"ampere+": "ampere+", "same-compute-capability": "sameComputeCapability"}
_OLD_WORKSPACE_MIB = 1024  # before 8.4 the default is 16 MiB, which builds little


def version_in(log: str) -> Version | None:
    """From trtexec's first line: v8502 is 8.5.2, and v100300 is 10.3.0."""
    if not (tag := re.search(r"&&&& RUNNING .{0,80}?\[TensorRT v(\d{4,6})\]", log)):
        return None
    number = int(tag[1])
    major, rest = divmod(number, 10_000 if number >= 100_000 else 1000)
    return (major, *divmod(rest, 100))


def build_command(
    version: Version,
    engine: str,
    precisions: Collection[Precision],
    profiles: Mapping[str, Profile],
    options: TensorRtOptions,
    plugins: Sequence[str],
) -> list[str]:
    """`precisions` are those that the builder may use besides fp32."""
    argv = ["trtexec", "--onnx=model.onnx", f"--saveEngine={engine}"]
    argv.append("--skipInference" if version >= (8, 6) else "--buildOnly")
    if version < (11,):  # from then on, the graph's own types decide
        argv += [f"--{precision}" for precision in sorted(precisions)]
    if not (precisions or options.tf32):
        argv.append("--noTF32")
    for bound in ("min", "opt", "max") if profiles else ():
        argv.append(f"--{bound}Shapes={_shapes({name: getattr(it, bound) for name, it in profiles.items()})}")
    if version < (8, 4):
        argv.append(f"--workspace={options.workspace_mib or _OLD_WORKSPACE_MIB}")
    elif options.workspace_mib:
        # A bare number is MiB in every release. Each reads a suffix in a way of its own.
        argv.append(f"--memPoolSize=workspace:{options.workspace_mib}")
    if options.timing_cache:
        argv.append(f"--timingCacheFile={TIMING_CACHE}")
    if options.fp32_layers:
        layers = ",".join(f"{layer}:fp32" for layer in options.fp32_layers)
        argv += ["--precisionConstraints=obey", f"--layerPrecisions={layers}", f"--layerOutputTypes={layers}"]
    if options.optimization_level is not None:
        argv.append(f"--builderOptimizationLevel={options.optimization_level}")
    if options.version_compatible:
        argv.append("--versionCompatible")
    if level := _HARDWARE.get(options.hardware_compatibility):
        argv.append(f"--hardwareCompatibilityLevel={level}")
    if options.dla_core is not None and options.gpu_fallback:
        argv.append("--allowGPUFallback")
    return argv + _runtime_flags(version, options, plugins)


def run_command(
    version: Version,
    engine: str,
    inputs: Mapping[str, str],
    shapes: Mapping[str, Sequence[int]],
    options: TensorRtOptions,
    plugins: Sequence[str],
) -> list[str]:
    """Run the saved engine once. `inputs` are raw files by name, and `shapes` those of the dynamic ones."""
    argv = ["trtexec", f"--loadEngine={engine}", f"--exportOutput={OUTPUTS}"]
    argv += ["--iterations=1", "--warmUp=0", "--duration=0"]
    if inputs:
        argv.append(f"--loadInputs={','.join(f'{name}:{path}' for name, path in inputs.items())}")
    if shapes:
        argv.append(f"--shapes={_shapes(shapes)}")
    if options.version_compatible:  # lets the runtime load the code that such an engine carries
        argv.append("--versionCompatible")
    return argv + _runtime_flags(version, options, plugins)


def fits_a_flag(name: str) -> bool:
    """Colons are fine, since trtexec splits at the last one. These have meanings of their own."""
    return bool(name) and not set(name) & set(",'*")


def sizes(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def _shapes(shapes: Mapping[str, Sequence[int]]) -> str:
    return ",".join(f"{name}:{sizes(shape)}" for name, shape in shapes.items())


def _runtime_flags(version: Version, options: TensorRtOptions, plugins: Sequence[str]) -> list[str]:
    flag = "--staticPlugins" if version >= (8, 6) else "--plugins"
    dla = [] if options.dla_core is None else [f"--useDLACore={options.dla_core}"]
    return [*dla, *(f"{flag}={path}" for path in plugins)]
