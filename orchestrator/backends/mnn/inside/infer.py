import sys

import exchange
import MNN
import numpy as np
from MNN import expr

TYPES = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}
CPU = {"backend": 0, "precision": "high", "numThread": 1}
WINOGRAD_MEMORY_LEVEL = 3

inputs, outputs = list(next(exchange.samples())), exchange.settings()["outputs"]
runtime = MNN.nn.create_runtime_manager((CPU,))
if not exchange.settings()["options"]["winograd"]:
    runtime.set_hint(WINOGRAD_MEMORY_LEVEL, 0)
module = MNN.nn.load_module_from_file("model.mnn", inputs, outputs, runtime_manager=runtime)


def read(tensor: expr.Var) -> np.ndarray:
    plain = expr.convert(tensor, expr.NCHW)
    return np.array(plain.read()).reshape(plain.shape)


def run(sample: exchange.Arrays) -> exchange.Arrays:
    arrays = [sample[name] for name in inputs]
    fed = [expr.const(array, list(array.shape), expr.NCHW, TYPES[array.dtype.name]) for array in arrays]
    results = module.forward(fed)
    if len(results) != len(outputs):
        sys.exit("MNN failed to run the model")
    return {name: read(result) for name, result in zip(outputs, results)}


exchange.answer(run)
