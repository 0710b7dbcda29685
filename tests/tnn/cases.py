"""Small graphs that onnx2tnn aborts on or misreads, in ONNX's text syntax.

An operand such as `W4x3x3x3` is a random weight of that shape; `P4` is a positive one.
"""

import re

import numpy as np
import onnx
from onnx import numpy_helper

IMAGE, TOKENS, TABLE = "float[1, 4, 8, 8] x", "float[1, 6, 8] x", "float[3, 8] x"


def graph(body, inputs=IMAGE, outputs="float y", opset=13, constants=""):
    head = f'<ir_version: {7 if opset < 18 else 10}, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{head} g ({inputs}) => ({outputs}) <{constants}> {{ {body} }}")
    random = np.random.default_rng(0)
    for name in sorted(set(re.findall(r"\b[WP]\d[\dx]*[a-w]?\b", body))):
        shape = [int(size) for size in re.findall(r"\d+", name)]
        weight = random.uniform(0.5, 1.5, shape) if name[0] == "P" else random.normal(0, 0.5, shape)
        model.graph.initializer.append(numpy_helper.from_array(weight.astype("f"), name))
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def resize(settings, scales="1, 1, 2, 2", inputs=IMAGE):
    constants = f"float[{scales.count(',') + 1}] s = {{{scales}}}"
    return graph(f'y = Resize<{settings}>(x, "", s)', inputs, constants=constants)


def renamed(model, tensors, nodes):
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        value.name = tensors.get(value.name, value.name)
    for number, node in enumerate(model.graph.node):
        node.name = f"{nodes}, {number}"
        node.input[:], node.output[:] = (
            [tensors.get(it, it) for it in side] for side in (node.input, node.output)
        )
    return model


def ml_first(model):
    model.opset_import.insert(0, onnx.helper.make_opsetid("ai.onnx.ml", 2))
    return model


TWO_CONVS = "t = Conv(x, W4x4x1x1) y = Conv(t, W2x4x3x3)"
ASYMMETRIC = 'coordinate_transformation_mode = "asymmetric"'
ONE = "int64[1] one = {1}"

REPAIRED = {
    "open-batch": graph("y = Relu(x)", "float[N, 4, 8, 8] x"),
    "unused-input": graph("y = Relu(x)", f"{IMAGE}, float[2] idle"),
    "odd-names": renamed(graph(TWO_CONVS), {"x": "in:0", "t": "a b,c", "y": "/head/y"}, "a node"),
    "ml-opset-first": ml_first(resize('mode = "linear"')),
    "conv-defaults": graph(TWO_CONVS),
    "conv-pads-after": graph("y = Conv<pads = [0, 0, 2, 2]>(x, W2x4x3x3)"),
    "conv-same-upper": graph('y = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, W2x4x3x3)'),
    "conv-same-lower": graph('y = Conv<auto_pad = "SAME_LOWER">(x, W2x4x2x2)'),
    "conv-1d": graph("y = Conv<pads = [2, 0], dilations = [2]>(x, W2x6x3, W2)", TOKENS),
    "conv-uneven-dilation": graph("y = Conv<dilations = [2, 3]>(x, W2x4x2x3)"),
    "conv-3d": graph("y = Conv<pads = [1, 0, 1, 1, 0, 1]>(x, W2x2x3x3x3)", "float[1, 2, 4, 4, 4] x"),
    "conv-plus-scalar": graph("t = Conv(x, W4x4x1x1) y = Add(t, W1)"),
    "conv-shared-bias": graph("t = Conv(x, W4x4x1x1, W4) u = Add(t, W1x4x1x1) y = Conv(u, W4x4x3x3, W4)"),
    "deconv-output-padding": graph(
        "y = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]>(x, W4x2x3x3, W2)"
    ),
    "deconv-grows": graph("y = ConvTranspose<strides = [2, 3], output_padding = [1, 2]>(x, W4x2x3x3, W2)"),
    "deconv-grouped": graph("y = ConvTranspose<group = 2, dilations = [2, 1]>(x, W4x3x3x3)"),
    "deconv-1d": graph('y = ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">(x, W6x2x3)', TOKENS),
    "pool-defaults": graph("y = MaxPool<kernel_shape = [2, 2]>(x)"),
    "pool-uneven": graph("y = MaxPool<kernel_shape = [3, 3], pads = [1, 0, 0, 2]>(x)"),
    "pool-rounds-up": graph("y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)"),
    "pool-dilated": graph("y = MaxPool<kernel_shape = [2, 2], dilations = [2, 3], pads = [1, 1, 1, 1]>(x)"),
    "pool-after-zeros": graph(
        "t = Pad(x, p) y = MaxPool<kernel_shape = [2, 2]>(t)",
        constants="int64[8] p = {0, 0, 1, 1, 0, 0, 1, 1}",
    ),
    "pool-1d": graph("t = AveragePool<kernel_shape = [3], pads = [1, 1]>(x) y = GlobalMaxPool(t)", TOKENS),
    "average-counts-pads": graph(
        "y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(x)"
    ),
    "average-uneven": graph('y = AveragePool<kernel_shape = [2, 2], auto_pad = "SAME_LOWER">(x)'),
    "average-rounds-up": graph("y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)"),
    "softmax-default-axis": graph("y = Softmax(x)"),
    "softmax-flattens": graph("y = Softmax<axis = 1>(x)", opset=11),
    "log-softmax": graph("y = LogSoftmax<axis = 1>(x)"),
    "shape-slice": graph(
        "s = Shape<end = 2>(x) t = Concat<axis = 0>(s, rest) y = Reshape(x, t)",
        opset=15,
        constants="int64[1] rest = {-1}",
    ),
    "reshape-copies-a-size": graph(
        "t = Reshape(x, a) y = Reshape(t, b)", constants="int64[2] a = {4, 64}, int64[3] b = {0, 2, 32}"
    ),
    "resize-default": graph('y = Resize(x, "", s)', constants="float[4] s = {1, 1, 2, 2}"),
    "resize-nearest-rounds": resize('mode = "nearest"', "1, 1, 1.5, 0.5"),
    "resize-nearest-floor": resize(f'{ASYMMETRIC}, nearest_mode = "floor"', "1, 1, 1.5, 0.75"),
    "resize-cubic": resize('mode = "cubic"'),
    "resize-linear-asymmetric": resize(f'mode = "linear", {ASYMMETRIC}'),
    "resize-linear-corners": resize('mode = "linear", coordinate_transformation_mode = "align_corners"'),
    "resize-linear-shrinks": resize('mode = "linear"', "1, 1, 0.5, 0.7"),
    "resize-1d": resize('mode = "linear"', "1, 1, 2", TOKENS),
    "upsample": graph('y = Upsample<mode = "linear">(x, s)', opset=9, constants="float[4] s = {1, 1, 2, 2}"),
    "layer-norm": graph("y = LayerNormalization(x, W8, W8b)", TOKENS, opset=17),
    "layer-norm-no-bias": graph("y = LayerNormalization(x, W8)", TOKENS, opset=17),
    "group-norm": graph("y = GroupNormalization<num_groups = 2, epsilon = 0.1>(x, W4, W4b)", opset=21),
    "instance-norm": graph("y = InstanceNormalization<epsilon = 0.1>(x, W4, W4b)"),
    "instance-norm-1d": graph("y = InstanceNormalization(x, W6, W6b)", TOKENS),
    "batch-norm-flat": graph("y = BatchNormalization(x, W8, W8b, W8c, P8)", TABLE),
    "lp-norm": graph("y = LpNormalization(x)", TOKENS),
    "l2-by-hand": graph(
        "n = ReduceL2<axes = [-1]>(x) c = Clip(n, tiny) y = Div(x, c)", constants="float tiny = {0.01}"
    ),
    "axes-as-inputs": graph("t = Unsqueeze(x, one) u = ReduceSum(t, one) y = Squeeze(u, one)", constants=ONE),
    "axes-left-out": graph("t = Squeeze(x) m = ReduceMax(t) y = Sub(t, m)"),
    "reduce-drops-axes": graph("y = ReduceMean<axes = [1, -1], keepdims = 0>(x)"),
    "split-last": graph(
        "y, z = Split<axis = 1>(x, s)", outputs="float y, float z", constants="int64[2] s = {1, 3}"
    ),
    "split-default-axis": graph("a, b, c = Split(x) t = Mul(a, b) y = Sub(t, c)", TABLE),
    "split-then-stack": graph(
        "r = Relu(x) a, b = Split<axis = 1>(r) c = Unsqueeze(a, one) d = Unsqueeze(b, one) y = Concat<axis = 1>(d, c)",
        constants=ONE,
    ),
    "slice-backwards": graph(
        "y = Slice(x, last, far, one, last)",
        constants=f"{ONE}, int64[1] last = {{-1}}, int64[1] far = {{-9000000000}}",
    ),
    "output-read-again": graph(
        "y = Conv(x, W4x4x1x1) z = BatchNormalization(y, W4, W4b, W4c, P4)", outputs="float y, float z"
    ),
    "output-identity": graph("t = Relu(x) y = Identity(t) z = Neg(t)", outputs="float y, float z"),
    "output-scalar": graph("y = ReduceSum<keepdims = 0>(x)"),
    "input-scalar": graph("y = Mul(x, gain)", f"{IMAGE}, float gain"),
    "masked": graph(
        "m = Equal(k, zero) y = Where(m, low, x)",
        f"{IMAGE}, int64[1, 1, 1, 8] k",
        constants="int64 zero = {0}, float low = {-9}",
    ),
    "output-integers": graph("y = ArgMax<axis = 1>(x)", outputs="int64 y"),
    "output-truths": graph("t = Greater(x, W1) y = Not(t)", outputs="bool y"),
    "logic": graph("a = Less(x, W1) b = Greater(x, W8) c = Or(a, b) d = And(c, b) y = Where(d, x, W8b)"),
    "gelu-mish": graph("t = Gelu(x) y = Mish(t)", opset=20),
    "activations": graph(
        "a = HardSwish(x) b = Softsign(a) c = Elu<alpha = 0.5>(b) d = Selu(c) e = LeakyRelu(d) y = Sum(e, a, x)",
        opset=14,
    ),
    "round": graph("t = Mul(x, ten) y = Round(t)", constants="float ten = {10}"),
    "cumulative-sum": graph("y = CumSum(x, axis)", constants="int64 axis = {2}"),
    "gemm-scaled": graph("y = Gemm<alpha = 0.5, transA = 1>(x, W3x2, W1)", TABLE),
    "gemm-plain": graph("y = Gemm<transB = 1>(x, W2x8, W2)", TABLE),
    "matmul-vector": graph("y = MatMul(x, W8)", TOKENS),
    "einsum": graph('y = Einsum<equation = "bik,bjk->bij">(x, x)', TOKENS),
    "prelu-last-axis": graph("y = PRelu(x, W8)", TOKENS),
    "prelu": graph("y = PRelu(x, W4x1x1)"),
    "max-of-three": graph("n = Neg(x) y = Max(x, n, W8)"),
    "clip-by-data": graph("m = ReduceMean<keepdims = 0>(x) y = Clip(x, m)"),
    "power-of-constant": graph("y = Pow(P8, x)"),
    "broadcast-both-ways": graph("m = ReduceMean<axes = [1]>(x) t = Sub(W4x1x1, m) y = Div(t, P8)"),
    "pad-modes": graph(
        't = Pad<mode = "reflect">(x, p) y = Pad<mode = "edge">(t, p)',
        TOKENS,
        constants="int64[6] p = {0, 0, 2, 0, 0, 1}",
    ),
    "pad-batch-and-crop": graph("y = Pad(x, p)", constants="int64[8] p = {1, 0, -1, 0, 0, 1, 0, 2}"),
    "depth-to-space": graph("t = DepthToSpace<blocksize = 2>(x) y = SpaceToDepth<blocksize = 4>(t)"),
    "pixel-shuffle": graph('y = DepthToSpace<blocksize = 2, mode = "CRD">(x)', "float[1, 8, 3, 3] x"),
    "expand-tile": graph(
        "t = Expand(x, s) y = Tile(t, r)", TABLE, constants="int64[3] s = {2, 1, 1}, int64[3] r = {1, 2, 1}"
    ),
    "gather-from-the-end": graph("y = Gather<axis = -1>(x, i)", constants="int64 i = {-1}"),
    "embedding": graph("t = Gather(W12x8, x) y = Relu(t)", "int64[1, 5] x"),
    "top-k": graph("y, z = TopK(x, k)", TABLE, "float y, int64 z", constants="int64[1] k = {3}"),
    "lstm": graph(
        'y, z = LSTM<hidden_size = 2, direction = "bidirectional">(x, W2x8x8, W2x8x2)',
        "float[5, 1, 8] x",
        "float y, float z",
    ),
    "gru": graph("y = GRU<hidden_size = 2>(x, W1x6x8, W1x6x2, W1x12)", "float[3, 1, 8] x"),
    "grid-sample": graph("y = GridSample(x, W1x3x3x2)", opset=16),
    "bytes-in": graph("t = Cast<to = 1>(x) y = Mul(t, W1)", "uint8[1, 3, 4, 4] x"),
    "half-model": graph("y = Tanh(x)", "float16[1, 8] x", "float16 y"),
}

IN_FP16 = {
    name: REPAIRED[name]
    for name in (
        *("layer-norm", "embedding", "group-norm", "instance-norm", "batch-norm-flat", "lstm", "logic"),
        *("deconv-grouped", "gemm-plain", "prelu", "resize-cubic", "masked", "gelu-mish"),
    )
} | {"concat-constant": graph("y = Concat<axis = 1>(W1x1x8, x)", TOKENS)}

REFUSED = {
    "does not fit in 32 bits": graph(
        "y = Add(x, big)", "int64[4] x", "int64 y", constants="int64 big = {5000000000}"
    ),
    "exponent is not a single constant": graph("a = Abs(x) y = Pow(a, x)"),
    "weights are computed at run time": graph("y = Conv(x, x)"),
    "places of its maxima": graph("y, z = MaxPool<kernel_shape = [2, 2]>(x)", outputs="float y, int64 z"),
}


def lite_mono(opset):
    """One stage of its encoder: a dilated convolution, a Fourier position code, and attention across channels."""
    norm = "normal = LayerNormalization<epsilon = 1e-6>(tokens, P8, W8)"
    if opset < 17:
        norm = """mean = ReduceMean<axes = [-1]>(tokens) centred = Sub(tokens, mean) squares = Pow(centred, two)
            variance = ReduceMean<axes = [-1]>(squares) safe = Add(variance, tiny) deviation = Sqrt(safe)
            unit = Div(centred, deviation) scaled = Mul(unit, P8) normal = Add(scaled, W8)"""
    return graph(
        f"""stem = Conv<strides = [16, 16]>(x, W8x3x16x16)
        local = Conv<group = 8, dilations = [2, 2], pads = [2, 2, 2, 2]>(stem, W8x1x3x3)
        features = BatchNormalization(local, P8b, W8b, W8c, P8c)
        sizes = Shape(features) plane = Slice(sizes, second, fourth)
        ones = ConstantOfShape<value = float[1] {{1}}>(plane)
        rows = CumSum(ones, down) columns = CumSum(ones, across)
        angles = Mul(rows, W1x4x1x1) sines = Sin(angles) turns = Mul(columns, W1x4x1x1b) cosines = Cos(turns)
        waves = Concat<axis = 1>(sines, cosines) code = Conv(waves, W8x8x1x1)
        placed = Add(features, code) flat = Reshape(placed, sequence) tokens = Transpose<perm = [0, 2, 1]>(flat)
        {norm}
        keys = MatMul(normal, W8x8) queries = Transpose<perm = [0, 2, 1]>(keys)
        length = ReduceL2<axes = [-1]>(queries)
        bounded = Clip(length, tiny) directions = Div(queries, bounded)
        back = Transpose<perm = [0, 2, 1]>(directions) affinity = MatMul(directions, back)
        attention = Softmax<axis = -1>(affinity) mixed = MatMul(normal, attention)
        inner = Div(mixed, root) curve = Erf(inner) lifted = Add(curve, one) gated = Mul(mixed, lifted)
        active = Mul(gated, half) channels = Transpose<perm = [0, 2, 1]>(active) y = Reshape(channels, sizes)""",
        "float[1, 3, 48, 64] x",
        opset=opset,
        constants="""int64[1] second = {2}, int64[1] fourth = {4}, int64 down = {0}, int64 across = {1},
            int64[3] sequence = {1, 8, -1}, float two = {2}, float tiny = {1e-6}, float root = {1.4142135},
            float one = {1}, float half = {0.5}""",
    )
