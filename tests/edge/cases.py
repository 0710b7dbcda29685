"""Small models that some edge converter gets wrong, by the repair that gets them past it."""

import numpy as np
import onnx

from tests.graphs import answers, parse, sample

IMAGE, SEQUENCE, WIDE = "float[1,4,6,8] x", "float[1,4,8] x", "float[2,3,2,4,2] x"
STEP = np.float32(0.05)


def case(inputs, body, opset=13, **weights):
    """Its output is `y`."""
    domains = ["com.microsoft"] * ("com.microsoft" in body)
    model = parse(f"({inputs}) => (float[] y) {{ {body} }}", opset, 8 + (opset > 18), domains, **weights)
    model.graph.output[0].ClearField("type")
    (y,) = answers(model, sample(model))
    kind = onnx.helper.np_dtype_to_tensor_dtype(y.dtype)
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", kind, y.shape))
    return model


def quantized(body, **weights):
    """From the bytes `q` to the bytes `r`."""
    text = f"q = QuantizeLinear(x, s, z)  {body}  y = DequantizeLinear(r, s, z)"
    return case(IMAGE, text, s=STEP, z=np.uint8(120), **weights)


def small_bytes(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape, np.int8)


def resized(settings, *scales):
    return case(IMAGE, f"y = Resize<{settings}>(x, , scales)", scales=np.float32([1, 1, *scales]))


def sliced(start, end, axis, step=1, source=IMAGE):
    return case(source, "y = Slice(x, a, b, c, d)", a=[start], b=[end], c=[axis], d=[step])


_PER_CHANNEL = {"ws": np.float32([0.011, 0.023, 0.031, 0.043]), "wz": np.zeros(4, np.int8)}

CASES = {
    "dequantize": [
        quantized(
            "f = DequantizeLinear(q, s, z)  k = DequantizeLinear<axis=0>(w, ws, wz)  c = Conv(f, k)"
            "  r = QuantizeLinear(c, s, z)",
            w=small_bytes(4, 4, 3, 3),
            **_PER_CHANNEL,
        ),
        quantized(
            "c = QLinearConv<pads=[1,1,1,1]>(q, s, z, w, ws, wz, s, z, b)"
            "  r = MaxPool<kernel_shape=[2,2]>(c)",
            w=small_bytes(4, 4, 3, 3),
            b=np.int32([5, -70, 0, 200]),
            **_PER_CHANNEL,
        ),
        quantized("r = QLinearMatMul(q, s, z, w, ws, wz, s, z)", w=small_bytes(8, 4), **_PER_CHANNEL),
        quantized(
            "g = com.microsoft.QLinearSigmoid(q, s, z, t, z)  a = com.microsoft.QLinearAdd(g, t, z, q, s, z, s, z)"
            "  c = com.microsoft.QLinearConcat<axis=1>(s, z, a, s, z, g, t, z)"
            "  m = com.microsoft.QLinearSoftmax<axis=1, opset=13>(c, s, z, t, z)  r = Transpose(m)",
            t=np.float32(0.0123),
        ),
        quantized(
            "f = Flatten<axis=3>(q)  r = com.microsoft.QGemm<transB=1>(f, s, z, w, ws, wz, b, s, z)",
            w=small_bytes(4, 8),
            b=np.int32([5, -70, 0, 200]),
            **_PER_CHANNEL,
        ),
        case(
            SEQUENCE,
            "q, s, z = DynamicQuantizeLinear(x)  m = MatMulInteger(q, w, z)  f = Cast<to=1>(m)  y = Mul(f, s)",
            w=small_bytes(8, 5),
        ),
    ],
    "unfuse": [
        case(
            SEQUENCE,
            "a = com.microsoft.Gelu(x)  b = com.microsoft.BiasGelu(a, w)  c = com.microsoft.FastGelu(b, w)"
            "  d = com.microsoft.QuickGelu(c)  e = com.microsoft.SkipLayerNormalization(d, x, w, w)"
            "  y = com.microsoft.FusedMatMul<transB=1, alpha=0.25>(e, x)",
            w=(8,),
        ),
        case(
            IMAGE,
            'c = com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 6.0]>(x, w)'
            '  f = Flatten<axis=2>(c)  y = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.2>(f, g)',
            w=(4, 4, 3, 3),
            g=(24, 3),
        ),
    ],
    "stated-states": [
        case(
            "float[3,1,4] x",
            'y = LSTM<hidden_size=2, direction="bidirectional">(x, w, r, b)',
            w=(2, 8, 4),
            r=(2, 8, 2),
            b=(2, 16),
        )
    ],
    "undilated-pools": [case(IMAGE, "y = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)")],
    "computed-kernels": [
        case(f"{IMAGE}, float[4,1,3,3] k", "y = Conv<group=4>(x, k)"),
        case(
            f"{IMAGE}, float[2,4,2,3] k",
            "y = Conv<pads=[1,0,0,2], strides=[2,1], dilations=[1,2]>(x, k, b)",
            b=(2,),
        ),
    ],
    "plain-gru": [case("float[3,1,4] x", "y = GRU<hidden_size=5>(x, w, r)", w=(1, 15, 4), r=(1, 15, 5))],
    "single-sequences": [
        case("float[3,2,4] x", "y = LSTM<hidden_size=2>(x, w, r)", w=(1, 8, 4), r=(1, 8, 2))
    ],
    "explicit-padding": [
        case(IMAGE, 'y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)', w=(3, 4, 3, 3)),
        case(IMAGE, 'y = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[2,3]>(x)'),
        case(IMAGE, 'y = ConvTranspose<auto_pad="VALID">(x, w)', w=(4, 2, 3, 3)),
        case(IMAGE, "y = ConvTranspose<output_shape=[14,18], strides=[2,2]>(x, w)", w=(4, 2, 3, 3)),
    ],
    "padded-max-pools": [case(IMAGE, "y = MaxPool<pads=[0,1,1,1], kernel_shape=[2,3]>(x)")],
    "even-padding": [
        case(IMAGE, "y = ConvTranspose<pads=[0,1,1,0], strides=[2,2]>(x, w)", w=(4, 2, 3, 3)),
        case(IMAGE, "y = AveragePool<pads=[0,0,1,1], kernel_shape=[2,2]>(x)"),
    ],
    "windows-in-2d": [
        case(SEQUENCE, "y = ConvTranspose<strides=[2], pads=[1,1]>(x, w)", w=(4, 2, 4)),
        case(SEQUENCE, "y = GlobalMaxPool(x)"),
    ],
    "undilated-deconvolution": [case(IMAGE, "y = ConvTranspose<dilations=[2,2]>(x, w)", w=(4, 2, 3, 3))],
    "plain-resize": [
        resized('mode="linear", coordinate_transformation_mode="asymmetric"', 2, 2),
        resized('mode="nearest"', 2, 3),
        resized('mode="nearest"', 1.5, 0.75),
        resized('mode="cubic"', 2, 2),
        case(IMAGE, 'y = Resize<mode="linear">(x, , scales)', scales=np.float32([1, 2, 2, 1])),
    ],
    "plain-norms": [
        case(SEQUENCE, "y = InstanceNormalization(x, w, w)", w=(4,)),
        case(SEQUENCE, "y = LayerNormalization<axis=1>(x, w, w)", 17, w=(4, 8)),
        case(SEQUENCE, "y = LayerNormalization(x, w)", 17, w=(8,)),
    ],
    "plain-products": [
        case("float[4,3] x", "y = Gemm<transA=1, alpha=0.5, beta=2.0>(x, w, b)", w=(4, 5), b=(5,)),
        case(SEQUENCE, "y = MatMul(x, w)", w=(8,)),
    ],
    "powers-as-products": [case(IMAGE, "y = Pow(x, three)", three=np.float32(3))],
    "tanh-gelu": [case(IMAGE, 'y = Gelu<approximate="tanh">(x)', 20)],
    "small-probabilities": [
        case(IMAGE, "a = Sub(x, k)  y = Sigmoid(a)", k=np.float32(6)),
        case(IMAGE, "a = Mul(x, k)  y = Sigmoid(a)", k=np.float32(30)),  # exp(30) is beyond fp16
    ],
    "bounded-exp": [case(IMAGE, "a = Abs(x)  b = Mul(a, k)  y = Exp(b)", k=np.float32(-60))],
    "concat-as-sum": [case("float[1,1] x", "y = Concat<axis=-1>(a, x, b)", a=(1, 1), b=(1, 3))],
    "channel-prelu": [case(IMAGE, "y = PRelu(x, w)", w=(8,))],
    "image-prelu": [case(SEQUENCE, "y = PRelu(x, w)", w=(4, 1))],
    "two-operands": [case(IMAGE, "n = Neg(x)  y = Max(x, n, w)", w=(8,))],
    "split-sizes": [
        case(IMAGE, "a, b, y = Split<axis=3, num_outputs=3>(x)", 18),
        case(SEQUENCE, "a, b = Split<axis=1>(x)  y = Mul(a, b)"),
    ],
    "where-in-full": [case(IMAGE, "c = Greater(x, w)  y = Where(c, w, x)", w=(6, 1))],
    "plain-pads": [
        case(IMAGE, "y = Pad(x, pads)", pads=[0, 0, -1, 2, 0, 0, 1, -2]),
        case("float[3,4] x", "y = Pad(x, pads)", pads=[1, 0, 2, 1]),
    ],
    "scatter-as-concat": [
        case(
            IMAGE,
            "u = Slice(x, a, b, b)  y = ScatterND(x, places, u)",
            a=[0],
            b=[1],
            places=np.array([[[0, 2]]]),
        )
    ],
    "guard-before-softmax": [
        case(
            SEQUENCE,
            "m = Add(x, mask)  s = Softmax<axis=-1>(m)  n = IsNaN(s)  y = Where(n, zero, s)",
            mask=np.float32([[0], [-np.inf], [0], [0]]),
            zero=np.float32(0),
        )
    ],
    "plain-lookups": [
        case("int64[1,5] x", "y = Gather(w, x)", w=(4, 6)),
        case("int64[1,5] x", "y = OneHot(x, depth, values)", depth=4, values=np.float32([-1, 2])),
    ],
    "logic-as-floats": [
        case(IMAGE, "y = ArgMax<axis=1, keepdims=0>(x)"),
        case(IMAGE, "a = Less(x, w)  b = Not(a)  y = Where(b, x, w)", w=(8,)),
        *(
            case(IMAGE, f"a = Mul(x, k)  i = Cast<to=7>(a)  y = {kind}(i, d)", k=1 / STEP, d=d)
            for kind, d in (("Div", 7), ("Div", -3), ("Mod", 7))
        ),
    ],
    "forward-steps": [sliced(-1, -99, 3, -1)],
    "gather-as-slices": [case(IMAGE, "y = Gather<axis=3>(x, places)", places=[7, 0, 1, -3])],
    "unit-steps": [sliced(1, 99, 3, 3)],
    "extremes-by-axis": [case(IMAGE, "y = ReduceMax<axes=[1,3], keepdims=0>(x)")],
    "low-ranks": [
        case(WIDE, "t = Transpose<perm=[4,2,0,3,1]>(x)  y = Mul(t, w)", w=(2, 1, 4, 1)),
        case(WIDE, "s = Softmax<axis=-1>(x)  y = ReduceMean<axes=[1,3]>(s)"),
        case(WIDE, "m = MatMul(x, w)  y = Concat<axis=1>(m, x)", w=(2, 2)),
    ],
    "sums-as-means": [case(IMAGE, "y = ReduceSum<keepdims=0>(x, axes)", axes=[2])],
    "off-the-first-axis": [sliced(1, 3, 0, source="float[4,5] x")],
    "unit-batch": [
        case(
            "float[5,8] x",
            "g = Gemm<transB=1>(x, w, b)  t = Transpose(g)  n = LayerNormalization(t, s, s)  y = Tanh(n)",
            17,
            w=(4, 8),
            b=(4,),
            s=(5,),
        )
    ],
    "computed-outputs": [case(IMAGE, "y = Identity(x)")],
    "usual-attributes": [case(SEQUENCE, "y = Transpose(x)")],
    "finite-bounds": [case(IMAGE, "t = Tanh(x)  y = Max(t, low)", low=np.float32(-np.inf))],
    "plain-scalars": [
        case(
            "float[1,8,10,1] x",
            "c = Conv(x, w)  q = Squeeze(c, last)  p = Add(q, b)  h = Tanh(p)  y = Add(one, h)",
            w=(8, 8, 5, 1),
            b=(1, 8, 1),
            last=[3],
            one=np.ones((1, 1, 1), np.float32),
        )
    ],
    "wide-fills": [
        case(
            IMAGE,
            "s = Shape(x)  t = ConstantOfShape<value=bool[1] {1}>(s)  c = Less(x, w)  a = And(t, c)"
            "  y = Where(a, x, w)",
            w=(1,),
        )
    ],
    "stated-shapes": [case("float[5] x", "u = Unsqueeze(x, axes)  y = Tanh(u)", axes=[0, 2])],
    "float-ports": [case("uint8[1,4,6,8] x", "f = Cast<to=1>(x)  y = Sqrt(f)")],
}
NUMBERED = {f"{name}-{n}": (name, model) for name in CASES for n, model in enumerate(CASES[name], 1)}
