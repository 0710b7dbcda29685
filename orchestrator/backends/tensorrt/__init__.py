"""TensorRT engines: through trtexec on a GPU, or through TensorRT for RTX on any CPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.backends.base import Artifact, Backend, Conversion, Inference
from orchestrator.backends.tensorrt import rtx, trtexec, workspace
from orchestrator.backends.tensorrt import signatures as codes
from orchestrator.backends.tensorrt.deepstream_signatures import DEEPSTREAM_SIGNATURES
from orchestrator.backends.tensorrt.notices import NOTICES, TIGHT_WORKSPACE
from orchestrator.backends.tensorrt.options import (
    TensorRtOptions,
    check_for_rtx,
    check_for_trtexec,
    parse_version,
)
from orchestrator.diagnosis import Finding
from orchestrator.recipe import Precision
from orchestrator.toolchains import Toolchain


class TensorRt(Backend):
    Options = TensorRtOptions
    signatures = (*codes.SIGNATURES, *DEEPSTREAM_SIGNATURES, *NOTICES)

    def convert(self, step: Conversion) -> Artifact:
        return trtexec.build(step) if step.toolchain.gpu else rtx.build(step)

    def infer(self, step: Inference) -> None:
        trtexec.run(step)

    def check(self, toolchain: Toolchain, precision: Precision, options: TensorRtOptions) -> Toolchain:
        if toolchain.gpu:
            check_for_trtexec(options, precision, parse_version(toolchain.version))
        else:
            check_for_rtx(options)
        if options.dla_core is None:
            return toolchain
        return replace(toolchain, limits=replace(toolchain.limits, static_shapes=True))

    def files(self, options: TensorRtOptions) -> list[str]:
        return options.plugins

    def other_options(
        self, options: TensorRtOptions, findings: Sequence[Finding]
    ) -> Iterator[tuple[str, TensorRtOptions]]:
        found, now = {finding.code for finding in findings}, options.workspace_mib
        if codes.STALE_TIMINGS in found and options.timing_cache:
            yield "timing-cache: built without it", options.model_copy(update={"timing_cache": False})
        if codes.GPU_OUT_OF_MEMORY in found:
            if lower := workspace.lowered(now):
                yield _with_workspace(options, "lowered", lower)
        elif _lacked_workspace(findings) and (higher := workspace.raised(now)):
            yield _with_workspace(options, "raised", higher)


def _lacked_workspace(findings: Sequence[Finding]) -> bool:
    """The hint about tactics is harmless, unless a node was left with none."""
    found = {finding.code for finding in findings}
    stranded = any(finding.subject == codes.NO_IMPLEMENTATION for finding in findings)
    return codes.SMALL_WORKSPACE in found or (stranded and TIGHT_WORKSPACE in found)


def _with_workspace(options: TensorRtOptions, verb: str, mib: int) -> tuple[str, TensorRtOptions]:
    return f"workspace: {verb} to {mib} MiB", options.model_copy(update={"workspace_mib": mib})


BACKEND = TensorRt()
