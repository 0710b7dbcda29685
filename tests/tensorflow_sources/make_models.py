"""Writes small TensorFlow models into the working folder. It runs in the tensorflow toolchain."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
SIZE, CLASSES, ROWS = 64, 3, 20

PIPELINE = f"""
model {{
  ssd {{
    num_classes: {CLASSES}
    image_resizer {{ fixed_shape_resizer {{
      # height: 300
      height: {SIZE}
      width: {SIZE}
    }} }}
    box_coder {{ faster_rcnn_box_coder {{ y_scale: 10.0 x_scale: 10.0 height_scale: 5.0 width_scale: 5.0 }} }}
    anchor_generator {{ ssd_anchor_generator {{
      num_layers: 2
      min_scale: 0.2
      max_scale: 0.6
      aspect_ratios: 1.0
      aspect_ratios: 2.0
    }} }}
    post_processing {{
      batch_non_max_suppression {{
        score_threshold: 0.3
        iou_threshold: 0.6
        max_detections_per_class: 100
        max_total_detections: {ROWS}
      }}
      score_converter: SIGMOID
    }}
  }}
}}
"""


def weights(*shape):
    random = np.random.default_rng(shape)
    return (random.normal(size=shape) / math.sqrt(np.prod(shape[:-1]))).astype("f")


def conv(features, channels, stride=1, name=None, bias=0.0):
    with v1.name_scope(name or "Conv"):
        features = tf.nn.conv2d(features, weights(3, 3, features.shape[-1], channels), stride, "SAME")
        return tf.nn.bias_add(features, np.full(channels, bias, "f"))


def save(graph, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(graph.as_graph_def().SerializeToString())


def classifier():
    with tf.Graph().as_default() as graph:
        image = v1.placeholder(tf.float32, [None, 16, 24, 3], "image")
        gain = v1.placeholder(tf.float32, [], "gain")
        features = tf.nn.relu(
            conv(image * gain * v1.placeholder_with_default(0.5, [], "keep"), 8, 2), "features"
        )
        tf.identity(conv(features, 5), "heatmap")
        tf.matmul(tf.reduce_mean(features, [1, 2]), weights(8, 4), name="logits")
    save(graph, "classifier.pb")


def triangle():
    """mo 2022.3 has no MatrixBandPart."""
    with tf.Graph().as_default() as graph:
        tf.linalg.band_part(v1.placeholder(tf.float32, [6, 6], "square") @ weights(6, 6), -1, 0, "lower")
    save(graph, "triangle.pb")


def saved_model():
    module = tf.Module()
    module.kernel, module.dense = tf.Variable(weights(3, 3, 3, 8)), tf.Variable(weights(8, 4))

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, 16, 16, 3], name="pixels"),
            tf.TensorSpec([None, 4], name="Bias"),
        ]
    )
    def serve(pixels, bias):
        features = tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(pixels, module.kernel, 1, "SAME")), [1, 2])
        return {"scores": features @ module.dense + bias, "embedding": features}

    tf.saved_model.save(module, "saved", signatures=serve)


def anchors():
    """Centres and sizes, as the API's ssd_anchor_generator makes them of PIPELINE."""
    lowest, upper = [(0.1, 1), (0.2, 2), (0.2, 0.5)], [(0.6, 1), (0.6, 2), (math.sqrt(0.6), 1)]
    return np.float32(
        [
            [(y + 0.5) / cells, (x + 0.5) / cells, scale / math.sqrt(ratio), scale * math.sqrt(ratio)]
            for cells, kinds in ((4, lowest), (2, upper))
            for y, x in np.ndindex(cells, cells)
            for scale, ratio in kinds
        ]
    )


def postprocess(encodings, logits, sizes, second_cast):
    batch = tf.shape(encodings)[0]
    priors = tf.reshape(tf.tile(anchors()[None], [batch, 1, 1]), [-1, 4])
    steps = tf.reshape(encodings, [-1, 4]) / [10.0, 10.0, 5.0, 5.0]
    centres, half = steps[:, :2] * priors[:, 2:] + priors[:, :2], tf.exp(steps[:, 2:]) * priors[:, 2:] / 2
    corners = tf.concat([centres - half, centres + half], 1)
    odds = tf.sigmoid(tf.realdiv(logits, 1.0, "scale_logits"))[0]
    window = tf.cast(sizes, tf.float32)[0, 0] / SIZE
    found = []
    for label in range(1, CLASSES + 1):
        kept = tf.image.non_max_suppression(corners, odds[:, label], 100, 0.6, 0.3)
        scores = tf.gather(odds[:, label], kept)[:, None]
        boxes = tf.minimum(tf.maximum(tf.gather(corners, kept), 0.0), window)
        found.append(tf.concat([boxes, scores, scores * 0 + label], 1))
    rows = tf.concat([*found, tf.zeros([ROWS, 6])], 0)
    rows = tf.gather(rows, tf.math.top_k(rows[:, 4], ROWS).indices)[None]
    used = tf.cast(rows[..., 4] > 0, tf.float32) if second_cast else tf.sign(rows[..., 4])
    return rows[..., :4], rows[..., 4], rows[..., 5], tf.reduce_sum(used, 1)


def detector(folder, second_cast=False):
    """An SSD with the node names and the resizing loop that the Object Detection API 1.14 exports."""
    with tf.Graph().as_default() as graph:
        images = tf.cast(v1.placeholder(tf.uint8, [None, None, None, 3], "image_tensor"), tf.float32)
        with v1.name_scope("Preprocessor"):
            resized, sizes = v1.map_fn(
                lambda image: (v1.image.resize(image, [SIZE, SIZE]), tf.constant([SIZE, SIZE, 3])),
                (2 / 255) * images - 1.0,
                fn_output_signature=(tf.float32, tf.int32),
            )
        features, encodings, logits = tf.nn.relu(conv(resized, 8, 4)), [], []
        for layer, (stride, cells) in enumerate([(4, 4), (2, 2)]):
            features = tf.nn.relu(conv(features, 12 + layer, stride))
            with v1.name_scope(f"BoxPredictor_{layer}"):
                boxes = conv(features, 3 * 4, name="BoxEncodingPredictor")
                encodings.append(tf.reshape(boxes, [-1, cells * cells * 3, 1, 4]))
                odds = conv(features * 8, 3 * (CLASSES + 1), name="ClassPredictor", bias=-2.5)
                logits.append(tf.reshape(odds, [-1, cells * cells * 3, CLASSES + 1]))
        encodings, logits = tf.squeeze(tf.concat(encodings, 1), [2]), tf.concat(logits, 1)
        with v1.name_scope("Postprocessor"):
            outputs = postprocess(encodings, logits, sizes, second_cast)
        names = ("detection_boxes", "detection_scores", "detection_classes", "num_detections")
        for name, tensor in zip(names, outputs, strict=True):
            tf.identity(tensor, name)
        tf.identity(logits, "raw_detection_scores")
    save(graph, f"{folder}/frozen_inference_graph.pb")
    Path(folder, "pipeline.config").write_text(
        PIPELINE.replace("{ ", "{\n").replace(" }", "\n}").replace(".0 ", ".0\n")
    )


saved_model()
v1.disable_control_flow_v2()
classifier()
triangle()
detector("ssd")
detector("ssd_with_two_casts", second_cast=True)
