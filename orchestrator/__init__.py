"""Convert one model for many runtimes, and prove that each artifact gives the model's answers."""

import os

__version__ = "0.1.0"

# onnxruntime reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
