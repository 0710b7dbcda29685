"""Samples or answers kept on disk, so that many cost no more memory than one."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from orchestrator.samples.generate import Sample


class SampleFolder:
    """`0.npz`, `1.npz` and so on, each with its arrays' names in `0.json`. `exchange.py` is the other end."""

    def __init__(self, path: Path, only: Sequence[int] | None = None) -> None:
        self.path, self._only = path, only

    def __iter__(self) -> Iterator[Sample]:
        return (self[number] for number in (range(len(self)) if self._only is None else self._only))

    def __len__(self) -> int:
        return sum(1 for _ in self.path.glob("*.json")) if self._only is None else len(self._only)

    def __getitem__(self, number: int) -> Sample:
        names = json.loads((self.path / f"{number}.json").read_bytes())
        with np.load(self.path / f"{number}.npz") as arrays:
            return {name: arrays[f"arr_{index}"] for index, name in enumerate(names)}

    def put(self, number: int, sample: Mapping[str, np.ndarray]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # Tensor names can hold anything, so they stay out of the archive's file names.
        np.savez(self.path / f"{number}.npz", *sample.values())
        (self.path / f"{number}.json").write_text(json.dumps(list(sample)))

    def extend(self, samples: Iterable[Mapping[str, np.ndarray]]) -> "SampleFolder":
        for number, sample in enumerate(samples, len(self)):
            self.put(number, sample)
        return self
