"""Building an engine with trtexec, and running the saved file."""

from contextlib import suppress
from dataclasses import replace

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Conversion, Inference, Step
from orchestrator.backends.tensorrt import commands, deepstream, network, signatures, workspace
from orchestrator.backends.tensorrt.commands import OUTPUTS, TIMING_CACHE
from orchestrator.backends.tensorrt.options import Version, check_for_trtexec, dotted, parse_version
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.errors import Unavailable
from orchestrator.executors.session import Ran
from orchestrator.recipe import Precision
from orchestrator.store import disk

_DATA_DEPENDENT = {"NonMaxSuppression", "NonZero"}


def build(step: Conversion) -> Artifact:
    by_flags = step.toolchain.forms.get(step.precision) == "named-layers"
    kept = [node.name or "" for node in step.in_fp32 if by_flags]
    if awkward := [
        it for it in (*(spec.name for spec in step.inputs), *kept) if not commands.fits_a_flag(it)
    ]:
        message = f"trtexec's flags cannot hold the name {awkward[0]!r}"
        raise StepFailed(Finding(diagnosis.NEEDS_REPAIR, "error", message, subject="plain-names"))
    layers = list(dict.fromkeys([*step.options.fp32_layers, *kept]))
    step = replace(step, options=step.options.model_copy(update={"fp32_layers": layers}))
    deployment = step.options.deepstream and deepstream.plan(step, step.options.deepstream)
    engine = deployment.engine if deployment else network.ENGINE
    if step.options.timing_cache:
        with suppress(FileNotFoundError):
            disk.copy(step.kept / TIMING_CACHE, step.folder / TIMING_CACHE)
    version = _build(step, engine)
    _keep_timings(step)

    narrowed = {"float64": "float32"} | ({"int64": "int32"} if version < (9,) else {})
    artifact = network.describe(step, engine, narrowed, tensorrt=dotted(version))
    artifact.cannot_run = _why_unreadable(step, engine, version)
    if step.options.plugins:
        artifact.notes.append(f"Load {', '.join(step.options.plugins)} before the engine.")
    if deployment:
        (step.folder / deepstream.CONFIG).write_text(deployment.config, encoding="utf-8")
        artifact.files.append(deepstream.CONFIG)
        artifact.notes += deployment.notes
    return artifact


def run(step: Inference) -> None:
    from orchestrator.backends.tensorrt import outputs

    artifact, options = step.artifact, step.options
    version = parse_version(artifact.details["tensorrt"])
    dtypes = {binding.artifact_name: binding.artifact_dtype for binding in artifact.outputs}
    for number, sample in enumerate(step.samples):
        files = {name: f"input-{index}.raw" for index, name in enumerate(sample)}
        for name, file in files.items():
            sample[name].tofile(step.folder / file)
        shapes = {name: sample[name].shape for name in artifact.details.get("profiles", ())}
        (step.folder / OUTPUTS).unlink(missing_ok=True)
        argv = commands.run_command(version, artifact.files[0], files, shapes, options, _plugins(step))
        _require(step, step.run(*argv, check=False), OUTPUTS)
        step.answers.put(number, outputs.read((step.folder / OUTPUTS).read_bytes(), dtypes))


def _build(step: Conversion, engine: str) -> Version:
    """Returns the release that did it. A Jetson, or the user's own image, may not have the toolchain's."""

    def command(version: Version) -> list[str]:
        profiles = network.profiles(step)
        return commands.build_command(version, engine, precisions, profiles, step.options, _plugins(step))

    precisions, expected = _precisions(step), parse_version(step.toolchain.version)
    ran = step.run(*command(expected), check=False)
    version = commands.version_in(ran.log) or expected
    try:
        check_for_trtexec(step.options, step.precision, version)
    except ValueError as error:
        raise _bad_setting(str(error)) from None
    if expected < (11,) <= version and step.precision != "fp32":
        raise _bad_setting(f"This is TensorRT {dotted(version)}, which has no --fp16. Use tensorrt-11.")
    if command(version) != command(expected) and (ran.exit_code or version < (11,) <= expected):
        (step.folder / engine).unlink(missing_ok=True)
        ran = step.run(*command(version), check=False)
    _require(step, ran, engine)
    return version


def _precisions(step: Conversion) -> set[Precision]:
    """What the builder must be allowed, for the recipe's sake or for the types that the graph has."""
    from orchestrator.verify.reference import own_precision

    wanted: set[Precision] = {step.precision}
    # Without such nodes, --int8 makes its ranges up and passes.
    if any(node.op_type in ("QuantizeLinear", "DequantizeLinear") for node in step.model.graph.all_nodes()):
        wanted.add("int8")
    elif step.precision == "int8":
        raise _bad_setting(
            "An int8 engine needs QuantizeLinear nodes in the graph. Quantize it, or use fp16."
        )
    if own_precision(step.model) == "fp16":
        wanted.add("fp16")
    return wanted - {"fp32"}


def _require(step: Step, ran: Ran, file: str) -> None:
    """trtexec can fail after it has written its file, and pass after it has changed the shapes."""
    if ran.exit_code == 127:
        raise Unavailable(
            f"trtexec does not start in {step.toolchain.name} ({diagnosis.last_words(ran.log)}). "
            "Use an image that has it, with the NVIDIA Container Toolkit."
        )
    passed = ran.exit_code == 0 and "&&&& PASSED" in ran.log
    failure = step.failure(ran, f"trtexec {ran.ending} and did not pass")
    if not passed:
        cause = failure.findings[0]
        if cause.code == signatures.NO_DRIVER:
            raise Unavailable(f"{step.toolchain.name}: {failure}. {signatures.DRIVER_ADVICE}")
        # No node is at fault, so a search through the graph would only spend builds.
        if cause.code == signatures.GPU_OUT_OF_MEMORY and not workspace.lowered(step.options.workspace_mib):
            raise StepFailed(replace(cause, code=diagnosis.OUT_OF_MEMORY))
        raise failure
    if guessed := [finding for finding in failure.findings if finding.code == signatures.GUESSED_SHAPE]:
        raise StepFailed(*guessed)
    step.require(ran, file)


def _keep_timings(step: Conversion) -> None:
    timings = step.folder / TIMING_CACHE
    if timings.is_file() and not timings.is_symlink():
        with suppress(OSError), disk.scratch(step.kept) as folder:  # the engine is good without them
            disk.copy(timings, folder / TIMING_CACHE)
            (folder / TIMING_CACHE).replace(step.kept / TIMING_CACHE)


def _why_unreadable(step: Conversion, engine: str, version: Version) -> str | None:
    """Older releases export no values for an output whose size depends on the data. A trial run tells."""
    from orchestrator.backends.tensorrt import outputs

    if not any(node.op_type in _DATA_DEPENDENT for node in step.model.graph.all_nodes()):
        return None
    shapes = {name: profile.opt for name, profile in network.profiles(step).items()}
    step.run(*commands.run_command(version, engine, {}, shapes, step.options, _plugins(step)), check=False)
    exported = step.folder / OUTPUTS
    if not (exported.is_file() and (names := outputs.unsized(exported.read_bytes()))):
        return None
    return (
        f"The size of '{names[0]}' depends on the data, and trtexec {dotted(version)} cannot write such an "
        "output. Verify with 10.4 or newer, or accept it with `verify: optional`."
    )


def _plugins(step: Step) -> list[str]:
    return [step.files[name] for name in step.options.plugins]


def _bad_setting(message: str) -> StepFailed:
    return StepFailed(Finding(diagnosis.BAD_SETTING, "error", message))
