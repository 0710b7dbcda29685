"""Reading what `trtexec --exportOutput` writes. It looks like JSON, but often is not."""

import math
import re
from collections.abc import Mapping

import numpy as np

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding, StepFailed

# Names are not escaped, NaN is a bare `nan`, and later releases put a sentence among the values.
_TENSOR = re.compile(
    rb'"name"\s*:\s*"(?P<name>.*?)"\s*,\s*"dimensions"\s*:\s*"(?P<shape>[-\dx]*)"\s*,\s*"values"\s*:\s*\[ ?'
    rb"(?:Final shape is (?P<final>[\dx]*) reported by the output allocator\.\n)?"
    rb"(?P<values>.*?) ?\]\s*\}",
    re.DOTALL,
)


def unsized(exported: bytes) -> list[str]:
    """The outputs whose size depends on the data, where this trtexec does not learn it."""
    return [tensor["name"].decode() for tensor in _TENSOR.finditer(exported) if -1 in _shape(tensor)]


def read(exported: bytes, dtypes: Mapping[str, str]) -> dict[str, np.ndarray]:
    arrays = {}
    for tensor in _TENSOR.finditer(exported):
        if (name := tensor["name"].decode()) in dtypes:
            shape = _shape(tensor)
            try:
                arrays[name] = _values(tensor["values"], dtypes[name], math.prod(shape)).reshape(shape)
            except (ValueError, OverflowError) as error:
                message = f"trtexec wrote values for '{name}' that cannot be read ({str(error)[:200]})"
                raise StepFailed(Finding(diagnosis.BROKEN_TOOLCHAIN, "error", message)) from None
    return arrays


def _shape(tensor: re.Match[bytes]) -> list[int]:
    text = tensor["shape"] if tensor["final"] is None else tensor["final"]
    return [int(size) for size in text.split(b"x") if size]


def _values(text: bytes, dtype: str, count: int) -> np.ndarray:
    if dtype == "uint8" and len(text) == 3 * count - 2 and not re.fullmatch(rb"[\d, ]*", text):
        return np.frombuffer(text[::3], np.uint8)  # C++ prints this type as characters
    numbers = np.array(text.split(b",") if text.strip() else [], bytes)
    return numbers.astype(np.float64 if "float" in dtype else np.int64).astype(dtype)
