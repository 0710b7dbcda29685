"""What a run tells as it goes. This base class listens in silence; calls come from several threads."""

from pathlib import Path

from orchestrator.manifest import Result


class Progress:
    def planned(self, labels: list[str]) -> None:
        """The jobs to come, each as recipe/target."""

    def step(self, label: str, doing: str, log: Path | None = None) -> None:
        """A job has begun its next step. The converter's output grows in `log`."""

    def done(self, result: Result) -> None:
        """A job has ended."""

    def say(self, message: str) -> None:
        """News that belongs to no one job, such as an install."""
