"""Where a backend converts one graph and runs what came of it."""

import json
import re
import shutil
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx_ir as ir

from orchestrator import backends, diagnosis
from orchestrator.backends.base import Artifact, Conversion, Inference
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.executors.session import Ran, Session, command_name
from orchestrator.graph import files, ports
from orchestrator.job.candidate import Candidate
from orchestrator.job.order import Order
from orchestrator.job.worker import Tell
from orchestrator.recipe import Precision
from orchestrator.samples.folder import SampleFolder
from orchestrator.samples.generate import Sample
from orchestrator.store import digests, disk
from orchestrator.verify.bindings import from_artifact, to_artifact

_QUICKLY_EMBEDDED = 16 << 20


@dataclass
class Bench:
    order: Order
    session: Session
    tell: Tell
    warnings: list[Finding] = field(default_factory=list)  # from the logs of this attempt
    latency_ms: float | None = None

    def __post_init__(self) -> None:
        self.backend = backends.get(self.order.job.toolchain.backend)
        self.log = self.session.workspace / "attempt.log"
        self._folder = self.session.workspace / "attempt"
        self.graph = self._folder / "convert/model.onnx"
        self.artifact = self._folder / "artifact"

    def clear(self) -> None:
        """No attempt, and no job, sees a file of the one before."""
        disk.fresh(self._folder)
        self.log.unlink(missing_ok=True)
        self.warnings, self.latency_ms = [], None

    def lay_out(self, model: ir.Model) -> None:
        self.clear()
        self.graph.parent.mkdir()
        allowed = self.backend.reads_weight_files(self.order.job.toolchain)
        beside = allowed and files.size_of_weights(model) > _QUICKLY_EMBEDDED
        files.save(model, self.graph, external=beside or None)

    def convert(self, candidate: Candidate, options: Any) -> Artifact:
        """Convert the graph that was laid out, and move the artifact's files to `self.artifact`."""
        environment = self.order.environment
        machine = digests.of_data([environment.pin, environment.gpu])[:16]
        kept = disk.home() / "kept" / environment.toolchain.name / machine
        step = Conversion(
            **self._step(self.graph.parent, options, candidate.precision),
            model=candidate.model,
            inputs=candidate.inputs,
            outputs=ports.outputs(candidate.model),
            calibration=candidate.calibration,
            kept=kept,
            tensorflow=candidate.tensorflow,
            in_fp32=candidate.kept,
        )
        artifact = self.backend.convert(step)
        for name in artifact.files:
            if (step.folder / name).resolve() != step.folder.resolve() / name:
                raise StepFailed(
                    Finding(diagnosis.BROKEN_TOOLCHAIN, "error", f"{name} is a link, not a file")
                )
            (self.artifact / name).parent.mkdir(parents=True, exist_ok=True)
            (step.folder / name).rename(self.artifact / name)
        shutil.rmtree(step.folder)
        return artifact

    def infer(self, artifact: Artifact, candidate: Candidate, options: Any) -> Iterator[Sample]:
        """Run a copy of the artifact. The answers come in the model's own terms."""
        folder = self._folder / "infer"
        shutil.copytree(self.artifact, folder)
        fed = SampleFolder(folder / "samples").extend(
            to_artifact(sample, artifact.inputs) for sample in candidate.baseline.samples
        )
        answers = SampleFolder(folder / "answers")
        self.backend.infer(
            Inference(
                **self._step(folder, options, candidate.precision),
                artifact=artifact,
                samples=fed,
                answers=answers,
                threads=self.order.threads,
            )
        )
        if len(answers) != len(fed):
            message = f"the artifact answered {len(answers)} of {len(fed)} samples"
            raise StepFailed(Finding(diagnosis.UNEXPLAINED, "error", message))
        if (folder / "seconds.json").exists():
            self.latency_ms = round(
                1000 * statistics.median(json.loads((folder / "seconds.json").read_bytes())), 3
            )
        pairs = zip(answers, candidate.baseline.answers, strict=True)
        return (from_artifact(answer, artifact.outputs, truth) for answer, truth in pairs)

    def _step(self, folder: Path, options: Any, precision: Precision) -> dict[str, Any]:
        job = self.order.job
        staged = {}
        for number, (name, path) in enumerate(self.order.fingerprint.files.items()):
            # Plain names, since some converters paste theirs into a shell.
            staged[name] = f"files/{number}/{re.sub(r'[^A-Za-z0-9._-]', '_', path.name)}"
            disk.copy(path, folder / staged[name])
        return {
            "backend": self.backend,
            "toolchain": job.toolchain,
            "precision": precision,
            "options": options,
            "folder": folder,
            "files": staged,
            "execute": self._execute,
        }

    def _execute(self, argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> Ran:
        self.tell(f"running {command_name(argv)}")
        ran = self.session.run(argv, folder, self.log, self.order.job.target.timeout_s, env)
        findings = diagnosis.read_log(ran.log, self.backend.signatures)
        self.warnings += [finding for finding in findings if finding.severity != "error"]
        return ran
