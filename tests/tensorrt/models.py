"""Small graphs with the traits of the models that TensorRT users bring."""

import numpy as np
import onnx
import onnx.parser


def parse(text, opset=13, ir_version=8, **weights):
    """A weight is given as an array, or as the shape of a random one."""
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> {text}')
    random = np.random.default_rng(0)
    for name, given in weights.items():
        array = random.normal(0, 0.3, given).astype(np.float32) if isinstance(given, tuple) else given
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def convolution(shape="1, 3, 8, 8", name="x"):
    model = parse(f"g (float[{shape}] x) => (float[?, 4, ?, ?] y) {{ y = Conv(x, w) }}", w=(4, 3, 3, 3))
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    return model


def encoder():
    """INT64 in and out, an open batch and length, and a LayerNormalization."""
    text = """g (int64[N, T] ids) => (float[N, T, 8] states, int64[N, T] best) {
        embedded = Gather(table, ids)
        states = LayerNormalization(embedded, scale)
        best = ArgMax <axis = 2, keepdims = 0> (states)
    }"""
    return parse(text, 17, table=(50, 8), scale=(8,))


def yolov7_with_nms(size=64):
    """As `export.py --grid --end2end` ends: centre-and-size boxes and class scores, into the plugin."""
    text = f"""g (float[1, 3, {size}, {size}] images) => (int32[1, 1] num_dets, float[1, 20, 4] det_boxes,
            float[1, 20] det_scores, int32[1, 20] det_classes) {{
        cells = Conv <strides = [{size // 4}, {size // 4}]> (images, w)
        flat = Reshape(cells, rows)
        columns = Transpose <perm = [0, 2, 1]> (flat)
        squashed = Sigmoid(columns)
        unit, scores = Split <axis = 2> (squashed, parts)
        boxes = Mul(unit, pixels)
        num_dets, det_boxes, det_scores, det_classes = TRT.EfficientNMS_TRT <
            background_class = -1, box_coding = 1, iou_threshold = 0.45, max_output_boxes = 20,
            plugin_version = "1", score_activation = 0, score_threshold = 0.55> (boxes, scores)
    }}"""
    constants = {"rows": np.int64([1, 7, -1]), "parts": np.int64([4, 3]), "pixels": np.float32([size])}
    model = parse(text, w=(7, 3, 2, 2), **constants)
    model.opset_import.append(onnx.helper.make_opsetid("TRT", 1))
    return model


def keras_yolov3(nms=False):
    """As keras2onnx writes it: IR 5, opset 10, a second input, and the batch, height and width all open."""
    tail = "kept = NonMaxSuppression(boxes, scores, most)" if nms else ""
    text = f"""g (float[N, 3, ?, ?] input_1, float[N, 2] image_shape)
            => (float[N, ?, 4] boxes, float[N, 2, ?] scores {", int64[?, 3] kept" if nms else ""}) {{
        cells = Conv <strides = [32, 32]> (input_1, w)
        squashed = Sigmoid(cells)
        flat = Reshape(squashed, rows)
        unit, scores = Split <axis = 1, split = [4, 2]> (flat)
        sides = Concat <axis = 1> (image_shape, image_shape)
        column = Unsqueeze <axes = [2]> (sides)
        scaled = Mul(unit, column)
        boxes = Transpose <perm = [0, 2, 1]> (scaled)
        {tail}
    }}"""
    most = {"most": np.int64([5])} if nms else {}
    return parse(text, 10, 5, w=(6, 3, 2, 2), rows=np.int64([0, 6, -1]), **most)


def quantized():
    text = """g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) {
        small = QuantizeLinear(x, step, zero)
        y = DequantizeLinear(small, step, zero)
    }"""
    return parse(text, step=np.array(0.02, np.float32), zero=np.array(0, np.int8))
