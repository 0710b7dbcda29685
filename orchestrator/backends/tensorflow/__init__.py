"""TensorFlow, which is a source of models and never a target. docs/tensorflow.md describes the route."""

from pathlib import Path, PurePosixPath
from typing import Any, NoReturn

from orchestrator import sources
from orchestrator.backends.base import Backend, Conversion
from orchestrator.recipe import Precision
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


class TensorFlow(Backend):
    def check(self, toolchain: Toolchain, precision: Precision, options: Any) -> NoReturn:
        raise ValueError(_NO_TARGET)

    def convert(self, step: Conversion) -> NoReturn:
        raise ValueError(_NO_TARGET)


BACKEND = TensorFlow()
