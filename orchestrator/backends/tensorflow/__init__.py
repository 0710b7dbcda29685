"""TensorFlow, which is a source of models and never a target. docs/tensorflow.md describes the route."""

from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from orchestrator import diagnosis, sources
from orchestrator.backends.base import Backend, Conversion
from orchestrator.diagnosis import Signature
from orchestrator.recipe import Precision
from orchestrator.store import disk
from orchestrator.toolchains import Toolchain

TOOLCHAIN = "tensorflow"
SAVED_MODEL = "saved_model.pb"
_NO_TARGET = "tensorflow runs TensorFlow sources, and is no target. For TensorFlow Lite, use litert"


def model_file(uri: str, folder: Path) -> str:
    """A SavedModel's folder stands for the `saved_model.pb` in it."""
    is_folder = not sources.is_remote(uri) and (sources.local_path(uri, folder) / SAVED_MODEL).is_file()
    return f"{uri}/{SAVED_MODEL}" if is_folder else uri


def is_source(uri: str, folder: Path = Path()) -> bool:
    """Whether this names a frozen graph or a SavedModel."""
    return PurePosixPath(sources.public(model_file(uri, folder))).suffix.lower() == ".pb"


def is_saved_model(file: str) -> bool:
    return PurePosixPath(sources.public(file)).name == SAVED_MODEL


def weight_files(uri: str, model: Path) -> list[str]:
    """The other files of a SavedModel. A remote folder cannot be listed, so it is taken to have the usual two."""
    if not is_saved_model(uri):
        return []
    if sources.is_remote(uri):
        return ["variables/variables.index", "variables/variables.data-00000-of-00001"]
    return [
        f"{part}/{name}" for part in ("variables", "assets") for name in disk.files_in(model.parent / part)
    ]


def pipeline_beside(uri: str, model: Path) -> Path | None:
    """The Object Detection API exports pipeline.config beside a frozen graph, and beside a SavedModel's folder."""
    folders = model.absolute().parents[: 2 if model.name == SAVED_MODEL else 1]
    found = (folder / "pipeline.config" for folder in folders if not sources.is_remote(uri))
    return next(filter(Path.is_file, found), None)


class TensorFlow(Backend):
    signatures = (
        Signature("refused", r"Refused: (?P<reason>[^\n]{1,2000})", "{reason}"),
        Signature(
            diagnosis.UNSUPPORTED_OP,
            r"Op type not registered '(?P<subject>\w+)'",
            "TensorFlow 2 has no operator {subject}. Export the model without it",
        ),
    )

    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> NoReturn:
        raise ValueError(_NO_TARGET)

    def convert(self, step: Conversion) -> NoReturn:
        raise ValueError(_NO_TARGET)


BACKEND = TensorFlow()
