"""Convert one model for many runtimes, and prove that each artifact gives the model's answers."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.api import check, run
    from orchestrator.recipe import Recipe

__all__ = ["Recipe", "check", "run"]

__version__ = "0.1.0"

# onnxruntime reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """`run` and its kin load on first use, so that `convert --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("orchestrator.api"), name)
