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
        array = sample[binding.name]
        if binding.reversed_axis is not None:
            array = np.flip(array, binding.reversed_axis)
        array = array.transpose(binding.permutation or range(array.ndim))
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
        if binding.detection_columns and binding.name in expected:
            array = (
                _detections(array, binding.detection_columns, len(expected[binding.name])) + binding.offset
            )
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


def _detections(table: np.ndarray, columns: list[int], images: int) -> np.ndarray:
    """Some columns of a table of detections, image by image and padded with zeros."""
    if table.shape[-1:] != (7,):
        raise _wrong(f"the detections have shape {list(table.shape)}, not [1, 1, N, 7]")
    rows = table.reshape(-1, 7)
    rows = rows[np.logical_and.accumulate(rows[:, 0] != -1)]
    found = [rows[rows[:, 0] == image][:, columns] for image in range(images)]
    if sum(map(len, found)) != len(rows):
        raise _wrong("some detections belong to no image of the batch")
    if columns == [0]:
        return np.array(list(map(len, found)), table.dtype)
    padded = np.stack([np.pad(own, [(0, len(rows) - len(own)), (0, 0)]) for own in found])
    return padded if columns[1:] else padded[..., 0]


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
