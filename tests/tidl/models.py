"""Small graphs with the build of those that TIDL is used for."""

import numpy as np
import onnx
from onnx import numpy_helper

PROTOTXT = """
name: "ssd"
caffe_ssd {
  box_input: "box_head"
  class_input: "class_head"
  # class_input: "a_comment"
  output: "boxes"
  output: "labels"
  in_width: 512
  in_height: 512
}
"""


def built(text, **weights):
    model = onnx.parser.parse_model(text)
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(array), name))
    return model


def classifier(activation="Relu", opset=13, ir_version=7):
    random = np.random.default_rng(0)
    return built(
        f"""<ir_version: {ir_version}, opset_import: ["": {opset}]>
        classifier (float[N, 3, 8, 12] image) => (float[N, 5] scores) {{
            [stem] features = Conv<strides = [4, 4]>(image, kernel)
            [activation] active = {activation}(features)
            [flatten] flat = Flatten(active)
            [head] scores = Gemm(flat, matrix)
        }}""",
        kernel=random.normal(size=(4, 3, 4, 4)),
        matrix=random.normal(size=(24, 5)),
    )


def ssd():
    """As MMDetection exports one: a depthwise backbone, two heads, and NMS down to `boxes` and `labels`."""
    random = np.random.default_rng(0)
    corners = np.stack(np.meshgrid(range(4), range(4)), -1).reshape(16, 2) * 128
    return built(
        """<ir_version: 6, opset_import: ["": 11]>
        ssd (float[1, 3, 512, 512] input) => (float[N, 5] boxes, int64[N] labels)
        <float zero = {0}, float six = {6}, int64[3] rows = {1, 16, 4}, int64[3] columns = {1, 3, 16},
         int64[1] most = {10}, float[1] overlap = {0.45}, float[1] least = {0.3}, int64 first = {0},
         int64 label = {1}, int64 anchor = {2}> {
            patches = Conv<group = 3, strides = [128, 128]>(input, depthwise)
            features = Clip(patches, zero, six)
            box_head = Conv(features, box_weights)
            class_head = Conv(features, class_weights, class_bias)
            by_anchor = Transpose<perm = [0, 2, 3, 1]>(box_head)
            shifts = Reshape(by_anchor, rows)
            decoded = Add(shifts, anchors)
            logits = Reshape(class_head, columns)
            scores = Sigmoid(logits)
            kept = NonMaxSuppression(decoded, scores, most, overlap, least)
            labels = Gather<axis = 1>(kept, label)
            places = Gather<axis = 1>(kept, anchor)
            every_box = Gather(decoded, first)
            kept_boxes = Gather(every_box, places)
            kept_scores = GatherND(scores, kept)
            column = Unsqueeze<axes = [1]>(kept_scores)
            boxes = Concat<axis = 1>(kept_boxes, column)
        }""",
        depthwise=np.full((3, 1, 128, 128), 1 / 128**2),
        box_weights=random.normal(size=(4, 3, 1, 1)) * 5,
        class_weights=np.eye(3).reshape(3, 3, 1, 1) * 8,
        class_bias=[-7, -7, -7],
        anchors=np.c_[corners, corners + 100][None],
    )


def pictures(count, height, width):
    """Blocks of colour, four by four."""
    blocks = np.random.default_rng(1).random((count, 1, 3, 4, 4), np.float32)
    return blocks.repeat(height // 4, 3).repeat(width // 4, 4)
