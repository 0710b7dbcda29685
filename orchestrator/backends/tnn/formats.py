"""TNN's text formats: the head of a `.tnnproto`, and the tensors that `model_check` reads and dumps."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

# By TNN's number for each. It narrows INT64 to 32 bits, and holds truths in 8.
TYPES = {0: "float32", 1: "float16", 2: "int8", 3: "int32"}


@dataclass(frozen=True)
class Interface:
    inputs: dict[str, tuple[tuple[int, ...], str]]  # shape and type
    outputs: list[str]


def read_interface(proto: Path) -> Interface:
    """Each line is a quoted record. The second lists the inputs, as name, rank, sizes and type."""
    with proto.open(errors="replace") as file:
        _, listed, _, outputs = (line.strip('", \n') for line in islice(file, 4))
    inputs = {}
    for entry in listed.split(" : "):
        name, _, *sizes, dtype = entry.split()
        inputs[name] = (tuple(map(int, sizes)), TYPES[int(dtype)])
    return Interface(inputs, outputs.split())


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    numbers = {name: number for number, name in TYPES.items()}
    with path.open("w") as file:
        print(len(arrays), file=file)
        for name, array in arrays.items():
            print(name, array.ndim, *array.shape, numbers[array.dtype.name], file=file, flush=True)
            array.tofile(file, sep="\n", format="%.9g" if array.dtype.kind == "f" else "%d")
            print(file=file)


def read_dump(path: Path, dtype: str, *, typed: bool) -> np.ndarray:
    """One value a line. The older generation is not `typed`: it prints the bits of any output as floats."""
    if typed or dtype == "float32":
        return np.fromfile(path, dtype, sep=" ")
    return np.fromfile(path, np.float32, sep=" ").view(dtype)
