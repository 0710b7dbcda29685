"""Repairs that take an ONNX model to what a converter accepts, without changing its answers."""

from orchestrator.normalize.checked import Normalized, normalize, normalize_file

__all__ = ["Normalized", "normalize", "normalize_file"]
