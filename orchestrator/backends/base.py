"""The contract between the job loop and a backend.

`convert check` imports backends, so they import onnx and numpy only inside the methods that need them.
"""

from __future__ import annotations

import inspect
import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding, Signature, StepFailed
from orchestrator.executors.session import Ran, command_name
from orchestrator.manifest import Binding
from orchestrator.recipe import Precision, Section
from orchestrator.toolchains import Toolchain

if TYPE_CHECKING:
    import onnx_ir as ir

    from orchestrator.backends.tensorflow.graph import FrozenGraph
    from orchestrator.graph.ports import Port
    from orchestrator.samples.folder import SampleFolder
    from orchestrator.samples.generate import Sample
    from orchestrator.samples.specs import InputSpec


class NoOptions(Section):
    pass


@dataclass
class Artifact:
    files: list[str]  # relative to the step's folder, with the stem `model`
    inputs: list[Binding]
    outputs: list[Binding]
    details: dict[str, Any] = field(default_factory=dict)  # for the manifest
    notes: list[str] = field(default_factory=list)  # for the user
    cannot_run: str | None = None  # why not on this machine; the result is then `built`


@dataclass
class Step:
    """A fresh folder in the toolchain. Commands run in it, and name its files by relative paths."""

    backend: Backend
    toolchain: Toolchain
    precision: Precision
    options: Any  # an instance of the backend's `Options`
    folder: Path
    files: Mapping[str, str]  # where in the folder each of `Backend.files` was put
    execute: Callable[[Sequence[str], Path, Mapping[str, str]], Ran]

    def run(self, *argv: str, env: Mapping[str, str] = {}, check: bool = True) -> Ran:
        """Run a command, with no shell. `python` is the toolchain's own."""
        ran = self.execute(argv, self.folder, env)
        if check and ran.exit_code:
            raise self.failure(ran, f"{command_name(argv)} {ran.ending}")
        return ran

    def script(
        self, name: str, settings: object = None, *, env: Mapping[str, str] = {}, check: bool = True
    ) -> Ran:
        """Run a script from the backend's `inside/` folder. It gets `settings` from `exchange.settings()`."""
        self.stage_scripts()
        (self.folder / "settings.json").write_text(json.dumps(settings))
        return self.run("python", name, env=env, check=check)

    def stage_scripts(self) -> None:
        for scripts in (Path(__file__).parent, Path(inspect.getfile(type(self.backend))).parent):
            for script in scripts.glob("inside/*.py"):
                shutil.copyfile(script, self.folder / script.name)

    def reply(self) -> Any:
        """What the last script passed to `exchange.reply`."""
        return json.loads((self.folder / "reply.json").read_bytes())

    def require(self, ran: Ran, *files: str) -> None:
        """Most converters can exit 0 and write nothing."""
        for name in files:
            if not (self.folder / name).is_file() or not (self.folder / name).stat().st_size:
                raise self.failure(ran, f"the converter {ran.ending} and wrote no {name}")

    def failure(self, ran: Ran, what: str) -> StepFailed:
        """The causes that the log shows, or else `what` happened and the tool's own last words."""
        findings = diagnosis.read_log(ran.log, self.backend.signatures)
        if not any(finding.severity == "error" for finding in findings):
            findings.insert(
                0, Finding(diagnosis.UNEXPLAINED, "error", f"{what}: {diagnosis.last_words(ran.log)}")
            )
        return StepFailed(*findings)


@dataclass
class Conversion(Step):
    """The repaired model is `model.onnx` in the folder. All names here are its names."""

    model: ir.Model
    inputs: list[InputSpec]  # an input with a `profile` stays dynamic
    outputs: list[Port]
    calibration: Callable[[], Iterator[Sample]]  # for int8: real samples that verification does not use
    kept: Path  # on the host, and outlives the run: for a timing cache and the like. One per pin and GPU
    # For a backend that `reads_tensorflow`: what to convert. `model` then has only its inputs and outputs.
    tensorflow: FrozenGraph | None = None
    in_fp32: Sequence[ir.Node] = ()  # for the forms `named-layers` and `named-weights`: what must stay so

    def input_bindings(self, **changes: Any) -> list[Binding]:
        from orchestrator.graph import ports

        return [_binding(port, changes) for port in ports.inputs(self.model)]

    def output_bindings(self, **changes: Any) -> list[Binding]:
        return [_binding(port, changes) for port in self.outputs]


@dataclass
class Inference(Step):
    """The folder holds the artifact's files and nothing else of the conversion.

    `samples` and `answers` use the artifact's names, types and layouts, as its bindings give them.
    """

    artifact: Artifact
    samples: SampleFolder
    answers: SampleFolder
    threads: int = 0  # its share of the cores. 0 is all of them


class Backend(ABC):
    Options: ClassVar[type[Section]] = NoOptions
    signatures: ClassVar[Sequence[Signature]] = ()
    # Its arithmetic, where that is coarser than any precision asked for.
    computes_in: ClassVar[Precision] = "fp32"

    @abstractmethod
    def convert(self, step: Conversion) -> Artifact:
        """Make the artifact, or raise `StepFailed`."""

    def infer(self, step: Inference) -> None:
        """Fill `step.answers` by running the saved artifact on `step.samples`, or raise `StepFailed`."""
        outputs = [binding.artifact_name for binding in step.artifact.outputs]
        options = step.options.model_dump(mode="json")
        step.script("infer.py", {"outputs": outputs, "threads": step.threads, "options": options})

    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> Toolchain:
        """Raise ValueError for settings that do not go together. Return the toolchain as they need it."""
        return toolchain

    def reads_weight_files(self, toolchain: Toolchain) -> bool:
        """Whether it is as good with `model.onnx.data` as without. That is quicker to write and to read."""
        return False

    def files(self, options: Any) -> list[str]:
        """The user's files that the options name, as written in the recipe."""
        return []

    def reads_tensorflow(self, options: Any) -> bool:
        """Whether it takes a TensorFlow source as it is. Otherwise it gets ONNX, by way of tf2onnx."""
        return False

    def pipeline_config(self, options: Any) -> str | None:
        """Which of `files`, if any, is the pipeline.config of a TensorFlow detector."""
        return None

    def for_tensorflow(self, toolchain: Toolchain, options: Any) -> Toolchain:
        """The toolchain to use when the source is a TensorFlow model."""
        return toolchain

    def other_options(self, options: Any, findings: Sequence[Finding]) -> Iterator[tuple[str, Any]]:
        """Options worth a retry after these findings, each with a line that says what changed."""
        return iter(())


def _binding(port: Port, changes: Mapping[str, Any]) -> Binding:
    return Binding.unchanged(port.name, port.dtype, port.shape).model_copy(update=changes)
