"""Repairs that take an ONNX model to what a converter accepts, without changing its answers."""
