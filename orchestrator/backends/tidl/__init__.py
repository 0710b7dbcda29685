"""Texas Instruments' TIDL, through TI's fork of onnxruntime. Verification is by host emulation."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from orchestrator import diagnosis
from orchestrator.backends.base import Artifact, Backend, Conversion, Inference, Step
from orchestrator.backends.tidl import offload, package, provider, releases
from orchestrator.backends.tidl.options import Options
from orchestrator.backends.tidl.signatures import (
    IMPORT_FAULT,
    MEMORY_PLAN,
    NOTHING_OFFLOADED,
    SIGNATURES,
    UNKNOWN_DIMENSION,
)
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.executors.session import Ran
from orchestrator.recipe import Precision
from orchestrator.toolchains import Toolchain

_USUAL_FRAMES, _ADVISED_FRAMES = 20, 10


class Tidl(Backend):
    Options = Options
    signatures = SIGNATURES

    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> Toolchain:
        if options.tensor_bits and precision != "int8":
            raise ValueError("tensor_bits sets the width of a quantized model. Add `precision: int8`")
        for key in options.provider_options:
            if key in provider.OWN_KEYS:
                raise ValueError(f"set {key} with the option `{provider.OWN_KEYS[key]}`")
            if key in provider.RESERVED:
                raise ValueError(f"{key} cannot be set, since verification depends on it. Remove it")
        soc, release = options.soc or releases.DEFAULT_SOC, options.release or toolchain.version
        return releases.select(toolchain, soc, release)

    def files(self, options: Any) -> list[str]:
        return [options.detection.prototxt] if options.detection else []

    def convert(self, step: Conversion) -> Artifact:
        import yaml

        options, soc = step.options, step.toolchain.build_args["SOC"]
        documents = package.describe(step, soc) if step.precision == "int8" else {}
        _lay_out(step)
        settings = provider.compile_options(step, _save_frames(step))
        result = _compiled(step, _drive(step, "compile.py", options=settings))
        for name, content in documents.items():
            text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
            (step.folder / name).write_text(text, encoding="utf-8")
        paths = (*step.folder.glob("model/*"), *step.folder.glob("artifacts/*"))
        files = sorted(str(path.relative_to(step.folder)) for path in paths if path.is_file())
        release = None if step.toolchain.image else step.reply()["release"]
        details = {"soc": soc, "release": release, **asdict(result), "provider_options": settings}
        notes = [str(result), *_caveats(step, release, int(settings[provider.FRAMES]))]
        if step.precision == "int8" and not documents:
            notes.append("There is no param.yaml, since TI's apps feed only models of one image.")
        elif documents and not (step.inputs[0].image or options.deploy.mean or options.deploy.scale):
            notes.append("param.yaml feeds the model raw pixels. If it needs others, add `preprocess`.")
        return Artifact([*files, *documents], step.input_bindings(), step.output_bindings(), details, notes)

    def infer(self, step: Inference) -> None:
        ranks = {
            it.artifact_name: None if it.shape is None else len(it.shape) for it in step.artifact.outputs
        }
        _drive(step, "infer.py", ranks=ranks)

    def other_options(self, options: Any, findings: Sequence[Finding]) -> Iterator[tuple[str, Any]]:
        cause = findings[0].code
        if cause == diagnosis.WRONG_ANSWER and options.tensor_bits == "auto":
            yield (
                "tensor_bits: 16, since 8 gave wrong answers",
                options.model_copy(update={"tensor_bits": 16}),
            )
        if cause in (diagnosis.UNEXPLAINED, IMPORT_FAULT) and options.optimize_graph:
            change = "optimize_graph: false, since the import failed after onnxruntime's rewrites"
            yield change, options.model_copy(update={"optimize_graph": False})


def _lay_out(step: Conversion) -> None:
    """The model is compiled where it is deployed, since the artifacts fit that one file."""
    for folder in ("model", "artifacts"):
        (step.folder / folder).mkdir()
    for path in list(step.folder.glob("model.onnx*")):
        path.rename(step.folder / "model" / path.name)
    if detection := step.options.detection:
        shutil.copyfile(step.folder / step.files[detection.prototxt], step.folder / provider.PROTOTXT)


def _save_frames(step: Conversion) -> int:
    """TIDL calibrates on the last of the frames that it was promised. With fewer it exits 0, unfinished."""
    import numpy as np

    from orchestrator.samples.folder import SampleFolder

    folder, wanted = SampleFolder(step.folder / "samples"), step.options.calibration_frames
    if step.precision == "fp32":  # nothing is calibrated, but a run still ends the import
        return len(folder.extend([{spec.name: np.zeros(spec.shape, spec.dtype) for spec in step.inputs}]))
    frames = len(folder.extend(islice(step.calibration(), wanted or _USUAL_FRAMES)))
    if frames < (needed := wanted or 2):
        provider.refuse(
            f"Too few calibration frames: {frames} of {needed}. Half of the samples are kept for verification, "
            f"so give at least {2 * needed} `samples`{', or lower calibration_frames' if wanted else ''}."
        )
    return frames


def _drive(step: Step, script: str, **settings: object) -> Ran:
    """TIDL goes on after most of its faults, so its log counts as much as its exit code."""
    common = {"soc": step.toolchain.build_args["SOC"], "optimize_graph": step.options.optimize_graph}
    ran = step.script(script, common | settings)
    findings = diagnosis.read_log(ran.log, SIGNATURES)
    # The compiler's files tell what was offloaded better than its log does.
    if faults := [it for it in findings if it.severity == "error" and it.code != NOTHING_OFFLOADED]:
        raise StepFailed(*faults)
    # Emulation cannot show this one. The supported releases never print it in a floating-point pass.
    if unplanned := [replace(it, severity="error") for it in findings if it.code == MEMORY_PLAN]:
        raise StepFailed(*unplanned)
    return ran


def _compiled(step: Conversion, ran: Ran) -> offload.Offload:
    artifacts = step.folder / "artifacts"
    if (result := offload.read(artifacts)) is None:
        raise step.failure(ran, f"TIDL wrote no usable {offload.NODE_LIST} and {offload.METADATA}")
    if not result.offloaded_nodes:
        message = (
            f"TIDL offloaded none of the {result.total_nodes} nodes, so all would run on the Arm core. "
            "Check the deny lists, and the reason that the log gives for each node"
        )
        findings = [Finding(NOTHING_OFFLOADED, "error", message)]
        if any(it.code == UNKNOWN_DIMENSION for it in diagnosis.read_log(ran.log, SIGNATURES)):
            findings.append(
                Finding(diagnosis.NEEDS_REPAIR, "error", "a dimension is unknown", subject="simplify")
            )
        raise StepFailed(*findings)
    if (finished := offload.finished_subgraphs(artifacts)) < result.subgraphs:
        raise step.failure(ran, f"TIDL finished calibrating {finished} of {result.subgraphs} subgraphs")
    return result


def _caveats(step: Conversion, release: str | None, frames: int) -> Iterator[str]:
    if release is None:
        yield "The tools are your own: their release and SoC, not the recipe, decide which board runs this."
    elif step.options.soc is None:
        yield f"It runs only on the {releases.DEFAULT_SOC} (TDA4VM). For another SoC, set the option `soc`."
    if release in releases.PATCHES:
        yield f"{release} is a patch release: the board may need its firmware, and the option `firmware`."
    if step.precision == "fp32":
        yield "At fp32 this checks the import on a PC, and no board runs it. Deploy with `precision: int8`."
    elif frames < _ADVISED_FRAMES:
        yield f"It was calibrated on {frames} frames, and TI advises at least {_ADVISED_FRAMES}."
    if not step.options.optimize_graph:
        yield "Load it with ORT_DISABLE_ALL, as it was compiled. TI's apps do not, unless you change them."


BACKEND = Tidl()
