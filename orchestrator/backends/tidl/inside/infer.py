"""Runs the artifacts in host emulation, which TI expects to match the board bit for bit."""

import sys
from typing import Optional

import exchange
import numpy as np
import tidl

ranks = exchange.settings()["ranks"]
session = tidl.open_session("TIDLExecutionProvider", {})


def with_rank(array: np.ndarray, rank: Optional[int]) -> np.ndarray:
    """TIDL can pad a shape with leading ones, up to six dimensions."""
    while rank is not None and array.ndim > rank and len(array) == 1:
        array = array[0]
    return array


def run(sample: exchange.Arrays) -> exchange.Arrays:
    arrays = session.run(list(ranks), sample)
    # A provider that takes no node leaves the model to the CPU, whose answers would pass for the artifacts'.
    if not any("proc_start" in stamp for stamp in session.get_TI_benchmark_data()):
        sys.exit("No TIDL subgraph took part in the emulation")
    return {name: with_rank(array, ranks[name]) for name, array in zip(ranks, arrays)}


exchange.answer(run, timed=False)
