"""What a worker is handed for one job."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.executors import Environment
from orchestrator.job.fingerprint import Fingerprint
from orchestrator.manifest import Manifest
from orchestrator.plan import Job


@dataclass(frozen=True)
class Order:
    job: Job
    fingerprint: Fingerprint
    environment: Environment
    manifest: Manifest  # with all that is known before the first attempt
    folder: Path  # the worker's own. Toolchains see only `bench` in it
    shared: Path  # for what the recipe's targets have in common
    reference: Environment | None = None  # runs the original model, where that is not ONNX
    lessons: Path | None = None  # where what worked for each architecture is remembered
    force: bool = False  # start afresh, whatever is remembered
    threads: int = 0  # its share of the cores, for running a model. 0 is all of them

    @property
    def result(self) -> Path:
        """Where the artifact and its records are gathered."""
        return self.folder / "result"
