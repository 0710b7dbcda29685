"""How a script inside a toolchain gets its settings and samples, and hands its results back."""

import json
import os
import time
from typing import Any, Callable, Dict, Iterator

import numpy as np

Arrays = Dict[str, np.ndarray]


def settings() -> Any:
    with open("settings.json") as file:
        return json.load(file)


def reply(data: object, name: str = "reply.json") -> None:
    with open(name, "w") as file:
        json.dump(data, file)


def samples(folder: str = "samples") -> Iterator[Arrays]:
    number = 0
    while os.path.exists(f"{folder}/{number}.json"):
        with open(f"{folder}/{number}.json") as file, np.load(f"{folder}/{number}.npz") as arrays:
            yield {name: arrays[f"arr_{index}"] for index, name in enumerate(json.load(file))}
        number += 1


def answer(run: Callable[[Arrays], Arrays], timed: bool = True) -> None:
    """Save what `run` gives for each sample. An emulator's time means nothing, so it passes `timed=False`."""
    os.makedirs("answers", exist_ok=True)
    seconds = []
    for number, sample in enumerate(samples()):
        started = time.perf_counter()
        outputs = run(sample)
        seconds.append(time.perf_counter() - started)
        np.savez(f"answers/{number}.npz", *outputs.values())
        reply(list(outputs), f"answers/{number}.json")
    if timed:
        reply(seconds, "seconds.json")
