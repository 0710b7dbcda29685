"""Running an artifact with TNN's `model_check`. Its verdict passes NaN, so only its dump is used."""

import math
import re

import numpy as np

from orchestrator.backends.base import Inference
from orchestrator.backends.tnn import formats
from orchestrator.samples.generate import Sample

PROGRAM = "/opt/TNN/tools/convert2tnn/bin/model_check"
_FILES = ("-p", "model.tnnproto", "-m", "model.tnnmodel", "-i", "inputs.txt", "-f", "reference.txt")
_OTHER_SHAPE = re.compile(
    r"\(name: (\S+)\) will try to be extended[^(]*\(from input\)[^(]*\(from forward\): \[([\d,]*)\]"
)


class ModelCheck:
    def __init__(self, step: Inference) -> None:
        self._step = step
        self._is_new = "-do" in step.run(PROGRAM, "-h", check=False).log
        self._types = {it.artifact_name: it.artifact_dtype for it in step.artifact.outputs}
        # It dumps nothing without a reference of the right shapes. Open sizes are learnt from its complaints.
        self._shapes = {
            it.artifact_name: [size if isinstance(size, int) else 1 for size in it.shape or ()]
            for it in step.artifact.outputs
        }

    def run(self, sample: Sample) -> Sample:
        folder = self._step.folder
        formats.write_tensors(folder / "inputs.txt", sample)
        dumps = {name: folder / f"device_{name}.txt" for name in self._types}
        for _ in range(len(dumps) + 1):
            zeros = {name: np.zeros(self._shapes[name], dtype) for name, dtype in self._types.items()}
            formats.write_tensors(folder / "reference.txt", zeros)
            dump_here = ("-do", ".") if self._is_new else ("-o",)
            ran = self._step.run(PROGRAM, "-e", "-d", "NAIVE", *_FILES, *dump_here, check=False)
            if not (other := _OTHER_SHAPE.search(ran.log)):
                break
            self._shapes[other[1]] = [int(size) for size in re.findall(r"\d+", other[2])]
        if ran.exit_code < 0 or not all(path.exists() for path in dumps.values()):
            raise self._step.failure(ran, f"TNN cannot run the converted model: model_check {ran.ending}")
        answer = {}
        for name, path in dumps.items():
            values = formats.read_dump(path, self._types[name], typed=self._is_new)
            answer[name] = _shaped(values, self._shapes[name])
            path.unlink()
        return answer


def _shaped(values: np.ndarray, shape: list[int]) -> np.ndarray:
    """A dump has no shape. `model_check` has made sure of all but the first size, which may be a multiple."""
    rest = math.prod(shape[1:])
    return values.reshape(-1, *shape[1:]) if rest and values.size % rest == 0 else values
