"""OpenVINO's runtime, whose entry point has moved twice."""

from importlib import import_module
from typing import Any


def core() -> Any:
    if hasattr(import_module("openvino"), "Core"):
        return import_module("openvino").Core()
    try:
        return import_module("openvino.runtime").Core()
    except ModuleNotFoundError:
        return import_module("openvino.inference_engine").IECore()


def is_2021(core: Any) -> bool:
    return hasattr(core, "read_network")
