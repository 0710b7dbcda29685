import numpy as np

from tests.support import noise, onnx_model


def with_huge_weights():
    """A small first layer has weights beyond fp16, and the next one scales its results back."""
    text = """(float[1, 3, 16, 16] x) => (float[1, 64, 16, 16] y) {
        [huge] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
        b = Relu(a)
        c = Mul(b, back)
        d = Tanh(c)
        e = Conv<pads = [1, 1, 1, 1]>(d, w2)
        f = Relu(e)
        y = Conv<pads = [1, 1, 1, 1]>(f, w3)
    }"""
    weights = {"w2": noise(64, 8, 3, 3) / 8, "w3": noise(64, 64, 3, 3) / 24, "back": np.float32(1e-7)}
    return onnx_model(text, w1=noise(8, 3, 3, 3) * 1e6, **weights)


def with_loud_layer_norm(fused):
    """Its input is in the thousands: fp16 holds that, but not its square."""
    by_hand = """
        mean = ReduceMean<axes = [-1]>(loud)
        centred = Sub(loud, mean)
        [norm] squares = Pow(centred, two)
        variance = ReduceMean<axes = [-1]>(squares)
        guarded = Add(variance, epsilon)
        deviation = Sqrt(guarded)
        normal = Div(centred, deviation)
    """
    text = f"""(float[1, 4, 16] x) => (float[1, 4, 256] y) {{
        [first] loud = MatMul(x, w1)
        {"[norm] normal = LayerNormalization(loud, gain)" if fused else by_hand}
        [last] y = MatMul(normal, w2)
    }}"""
    small = (
        {"gain": np.ones(64, np.float32)} if fused else {"two": np.float32(2), "epsilon": np.float32(1e-12)}
    )
    return onnx_model(text, 17, w1=noise(16, 64) * 300, w2=noise(64, 256) / 8, **small)


def with_cancellation():
    """In range for fp16, but one layer's answer is the small difference of large weights."""
    text = """(float[1, 32] x) => (float[1, 256] y) {
        twice = Concat<axis = 1>(x, x)
        [delicate] a = MatMul(twice, w1)
        b = Tanh(a)
        c = MatMul(b, w2)
        d = Tanh(c)
        y = MatMul(d, w3)
    }"""
    large = noise(32, 16) * 300
    w1 = np.concatenate([large + noise(32, 16, seed=1) / 6, -large])
    return onnx_model(text, w1=w1, w2=noise(16, 128) / 4, w3=noise(128, 256) / 11)


def convolutions(outlier=1):
    """With an `outlier`, one channel before the second layer is so loud that int8 drowns the others."""
    text = """(float[batch, 3, 16, 16] image) => (float[batch, 32, 16, 16] y) {
        [first] a = Conv<pads = [1, 1, 1, 1]>(image, w1, bias)
        b = Relu(a)
        [second] c = Conv<pads = [1, 1, 1, 1]>(b, w2)
        d = Relu(c)
        [third] e = Conv<pads = [1, 1, 1, 1]>(d, w3)
        f = Relu(e)
        [fourth] y = Conv<pads = [1, 1, 1, 1]>(f, w4)
    }"""
    w1, w2 = noise(8, 3, 3, 3) / 5, noise(32, 8, 3, 3) / 8
    w1[0] *= outlier
    w2[:, 0] /= outlier
    later = {"w3": noise(64, 32, 3, 3) / 17, "w4": noise(32, 64, 3, 3) / 24}
    return onnx_model(text, 11, w1=w1, bias=noise(8) / 10, w2=w2, **later)
