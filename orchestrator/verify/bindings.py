"""Between the model's tensors and the artifact's, exactly as the manifest's bindings say."""

from collections.abc import Mapping, Sequence

import numpy as np

from orchestrator import diagnosis
from orchestrator.diagnosis import Finding, StepFailed
from orchestrator.manifest import Binding
from orchestrator.samples.generate import Sample


def to_artifact(sample: Mapping[str, np.ndarray], bindings: Sequence[Binding]) -> Sample:
    arrays = {}
    for binding in bindings:
        array = sample[binding.name].transpose(binding.permutation or range(sample[binding.name].ndim))
        if binding.artifact_shape is not None:
            array = array.reshape(binding.artifact_shape)
        arrays[binding.artifact_name] = _cast(array, binding.artifact_dtype, f"input '{binding.name}'")
    return arrays


def from_artifact(
    answer: Mapping[str, np.ndarray], bindings: Sequence[Binding], expected: Mapping[str, np.ndarray]
) -> Sample:
    """An answer that is not as its binding says is left as it is, for the comparer to refuse."""
    arrays = {}
    for binding in bindings:
        if (array := answer.get(binding.artifact_name)) is None:
            continue
        order = binding.permutation
        if list(array.shape) == binding.artifact_shape and binding.name in expected:
            shape = expected[binding.name].shape
            if array.size == expected[binding.name].size:
                array = array.reshape([shape[axis] for axis in order or range(len(shape))])
        if order and len(order) == array.ndim:
            array = array.transpose(np.argsort(order))
        if array.dtype == binding.artifact_dtype:
            array = _cast(array, binding.dtype, f"output '{binding.name}'")
        elif array.dtype == binding.dtype:
            raise _wrong(f"output '{binding.name}' has type {array.dtype}, not {binding.artifact_dtype}")
        arrays[binding.name] = array
    return arrays


def _cast(array: np.ndarray, dtype: str, called: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        cast = array.astype(dtype, order="C", copy=False)
    whole = "iub"
    if (cast.dtype.kind in whole or array.dtype.kind in whole) and not np.array_equal(
        cast.astype(array.dtype), array
    ):
        raise _wrong(f"{called} has values that do not survive the change from {array.dtype} to {dtype}")
    return cast


def _wrong(message: str) -> StepFailed:
    return StepFailed(Finding(diagnosis.WRONG_ANSWER, "error", message))
