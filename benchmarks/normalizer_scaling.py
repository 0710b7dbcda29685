"""The normalizer's time against the number of nodes, and its memory against the size of the weights.

Run from the repository's root, with 5 GB of free disk: python -m benchmarks.normalizer_scaling
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx_ir as ir

from orchestrator.graph import files
from orchestrator.limits import Limits
from orchestrator.normalize.pipeline import repair
from tests.graphs import parse, random_model

WIDTH, LAYERS = 4096, 35


def time_against_nodes() -> None:
    limits = Limits(
        max_opset=11, max_ir=6, static_shapes=True, lacks_types=("int64",), repairs=("plain-names",)
    )
    for blocks in (50, 500, 5000):
        model = ir.from_proto(random_model(0, blocks))
        nodes, start = len(model.graph), time.process_time()
        repair(model, limits, shapes={"t0": (1, 4, 6)})
        seconds = time.process_time() - start
        print(f"{nodes:>6} nodes: {seconds:.2f} CPU s, {seconds / nodes * 1e3:.2f} ms each")


def save_large_model(path: Path) -> None:
    def weight() -> ir.Tensor:
        return ir.Tensor(random.standard_normal((WIDTH, WIDTH), np.float32) / 48)

    random = np.random.default_rng(0)
    layers = " ".join(f"m{i} = MatMul(t{i}, w{i})  t{i + 1} = Gelu(m{i})" for i in range(LAYERS))
    model = ir.from_proto(
        parse(
            f"(float[N,{WIDTH}] t0) => (float[N,{WIDTH}] t{LAYERS}) {{ {layers} }}",
            opset=20,
            **{f"w{i}": () for i in range(LAYERS)},
        )
    )
    for value in model.graph.initializers.values():
        value.shape = ir.Shape([WIDTH, WIDTH])
        value.const_value = ir.LazyTensor(weight, ir.DataType.FLOAT, value.shape, name=value.name)
    files.save(model, path)


def memory_against_weights() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "large.onnx")
        save_large_model(source)
        size = Path(f"{source}.data").stat().st_size
        command = [sys.executable, "-m", "orchestrator", "normalize", source, "-o", Path(folder, "out.onnx")]
        process = subprocess.Popen([*command, "--opset", "11", "--ir", "6", "--int32", "--simplify"])
        usage = os.wait4(process.pid, 0)[2]
    peak, seconds = usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime
    print(
        f"{size / 1e9:.2f} GB of weights: peak {peak / 1e9:.2f} GB ({peak / size:.2f}x), {seconds:.1f} CPU s"
    )


if __name__ == "__main__":
    time_against_nodes()
    memory_against_weights()
