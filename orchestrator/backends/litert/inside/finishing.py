"""Last changes to onnx2tf's graph, before it is written."""

import numpy as np
from onnx2tf.tflite_builder.ir import ModelIR, OperatorIR, TensorIR

FEWEST_HALVED = 256  # elements; a smaller tensor saves less than its DEQUANTIZE takes


def forget_states(graph: ModelIR) -> None:
    """LiteRT's recurrent operators start from where the last call ended. ONNX's start from zero."""
    for state in [tensor for tensor in graph.tensors.values() if tensor.is_variable]:
        sizes, zero = f"{state.name}_sizes", f"{state.name}_zero"
        graph.tensors[sizes] = TensorIR(sizes, "INT32", [len(state.shape)], data=np.int32(state.shape))
        graph.tensors[zero] = TensorIR(zero, "FLOAT32", [], data=np.zeros((), np.float32))
        graph.operators.insert(0, OperatorIR("FILL", [sizes, zero], [state.name]))


def halve_weights(graph: ModelIR) -> None:
    """As TensorFlow's own converter does it: stored in fp16, and widened by the runtime."""
    read = {name for node in graph.operators for name in node.inputs}
    for tensor in [tensor for tensor in graph.tensors.values() if tensor.name in read and _fits(tensor)]:
        half = f"{tensor.name}_fp16"
        graph.tensors[half] = TensorIR(half, "FLOAT16", tensor.shape, data=tensor.data.astype(np.float16))
        graph.operators.insert(0, OperatorIR("DEQUANTIZE", [half], [tensor.name], version=3))
        tensor.data = None


def _fits(tensor: TensorIR) -> bool:
    if tensor.dtype != "FLOAT32" or tensor.is_variable or not isinstance(tensor.data, np.ndarray):
        return False
    return bool(tensor.data.size >= FEWEST_HALVED and np.abs(tensor.data).max() <= np.finfo(np.float16).max)
