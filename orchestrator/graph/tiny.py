"""A network so plain that any working toolchain converts it."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

_TEXT = """
<ir_version: 6, opset_import: ["" : 11]>
tiny (float[1, 3, 16, 16] x) => (float[1, 8, 16, 16] y) {
    features = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [1, 1]> (x, weights)
    y = Relu(features)
}
"""


def save_tiny_network(path: Path) -> Path:
    model = onnx.parser.parse_model(_TEXT)
    weights = np.random.default_rng(0).normal(0, 0.2, (8, 3, 3, 3)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, path)
    return path
