"""Activations, arithmetic and logic in simpler operators."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.nodes import Cannot, attribute, is_used, operands


def _formula(build: Callable[..., ir.Value]) -> Rule:
    """A rule from a function of the node's inputs alone."""
    return lambda op, node: build(op, *node.inputs)


def gelu(op: Builder, node: ir.Node) -> Outputs:
    """In the order that PyTorch long exported, which converters recognise and fuse."""
    (x,) = operands(node, 1)
    if attribute(node, "approximate") == "tanh":
        inner = op.Add(x, op.Mul(op.Mul(op.Mul(x, x), x), 0.044715))
        curve = op.Tanh(op.Mul(inner, math.sqrt(2 / math.pi)))
    else:
        curve = op.Erf(op.Div(x, math.sqrt(2)))
    return op.Mul(op.Mul(x, op.Add(curve, 1)), 0.5)


def erf(op: Builder, x: ir.Value) -> ir.Value:
    """Abramowitz and Stegun 7.1.26, whose error of 1.5e-7 is that of FLOAT itself."""
    t = op.Div(1, op.Add(op.Mul(op.Abs(x), 0.3275911), 1))
    series = op.Mul(t, 1.061405429)
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series = op.Mul(op.Add(series, coefficient), t)
    return op.Mul(op.Sign(x), op.Sub(1, op.Mul(series, op.Exp(op.Neg(op.Mul(x, x))))))


def hard_sigmoid(op: Builder, node: ir.Node) -> Outputs:
    line = op.Add(op.Mul(*node.inputs, attribute(node, "alpha", 0.2)), attribute(node, "beta", 0.5))
    return op.Clip(line, min=0, max=1)


def leaky(op: Builder, node: ir.Node) -> Outputs:
    x, slope = operands(node, 2)
    return op.Sub(op.Relu(x), op.Mul(op.Relu(op.Neg(x)), slope or attribute(node, "alpha", 0.01)))


def swish(op: Builder, node: ir.Node) -> Outputs:
    (x,), alpha = operands(node, 1), attribute(node, "alpha", 1.0)
    return op.Mul(x, op.Sigmoid(x if alpha == 1 else op.Mul(x, alpha)))


def clip(op: Builder, node: ir.Node) -> Outputs:
    x, low, high = operands(node, 3)
    for bound, limit in ((low or attribute(node, "min"), op.Max), (high or attribute(node, "max"), op.Min)):
        if bound is not None:
            x = limit(x, bound)
    return x  # type: ignore[no-any-return]


def extreme(op: Builder, node: ir.Node) -> Outputs:
    beats = op.Greater if node.op_type == "Max" else op.Less
    return functools.reduce(lambda best, x: op.Where(beats(x, best), x, best), operands(node))  # type: ignore[no-any-return]


def power(op: Builder, node: ir.Node) -> Outputs:
    base, exponent = operands(node, 2)
    exponents = op.array(exponent)
    if exponents.size != 1 or (exponents.ndim > 0 and exponents.ndim > op.rank(base)):
        raise Cannot("its exponent is not a single number")
    whole, part = divmod(abs(exponents.item()), 1)
    if part not in (0, 0.5) or not 0 < whole + part <= 8:
        raise Cannot(f"the exponent {exponents.item()} is no small multiple of a half")
    product = functools.reduce(op.Mul, [base] * int(whole) + ([op.Sqrt(base)] if part else []))
    return product if exponents.item() > 0 else op.Div(1, product)


def where(op: Builder, node: ir.Node) -> Outputs:
    condition, yes, no = operands(node, 3)
    if op.dtype(yes) == ir.DataType.BOOL:
        return op.Or(op.And(condition, yes), op.And(op.Not(condition), no))
    if any(op.facts[side].constant and not np.isfinite(op.array(side)).all() for side in (yes, no)):
        raise Cannot("one of its sides is infinite, which a product with zero would turn into NaN")
    chosen = op.cast(condition, op.dtype(yes))
    return op.Add(op.Mul(yes, chosen), op.Mul(no, op.Sub(1, chosen)))


def round_to_even(op: Builder, x: ir.Value) -> ir.Value:
    below = op.Floor(x)
    rest = op.Sub(x, below)
    odd = op.Sub(below, op.Mul(op.Floor(op.Mul(below, 0.5)), 2))
    above, under = (op.cast(test(rest, 0.5), op.dtype(x)) for test in (op.Greater, op.Less))
    return op.Add(op.Add(below, above), op.Mul(odd, op.Sub(op.Sub(1, above), under)))


def floored_mod(op: Builder, node: ir.Node) -> Outputs | None:
    """Until opset 28, floats had only the remainder that takes the dividend's sign."""
    x, y = operands(node, 2)
    if attribute(node, "fmod") or not op.dtype(x).is_floating_point():
        return None
    rest = op.Mod(x, y, fmod=1)
    return op.Where(op.Less(op.Mul(op.Sign(rest), op.Sign(y)), 0), op.Add(rest, y), rest)


def mod(op: Builder, node: ir.Node) -> Outputs:
    x, y = operands(node, 2)
    if op.dtype(x).is_floating_point():
        raise Cannot("a remainder of floats is not exact in other operators")
    rest = op.Sub(x, op.Mul(op.Div(x, y), y))
    if attribute(node, "fmod"):
        return rest
    return op.Add(rest, op.Mul(y, op.cast(op.Less(op.Mul(op.Sign(rest), y), 0), op.dtype(x))))


def bit_shift(op: Builder, node: ir.Node) -> Outputs | None:
    """As arithmetic in INT64, since the sign and shifts past the width were defined only at opset 28."""
    x, amounts = operands(node, 2)
    dtype = op.dtype(x)
    if dtype.bitwidth > 32:
        raise Cannot("its operands leave no room to shift by multiplying")
    counts = op.array(amounts).astype(np.int64)
    factor = 1 << np.where(counts < 0, dtype.bitwidth, np.minimum(counts, dtype.bitwidth))
    wide = op.cast(x, ir.DataType.INT64)
    if attribute(node, "direction") == "LEFT":
        return op.cast(op.Mul(wide, factor % (1 << dtype.bitwidth)), dtype)
    return op.cast(op.Div(op.Sub(wide, op.Mod(wide, factor)), factor), dtype)


def bitwise_not(op: Builder, x: ir.Value) -> ir.Value:
    return op.Sub(~np.zeros((), op.dtype(x).numpy()), x)


def dropout(op: Builder, node: ir.Node) -> Outputs:
    x, _, training = operands(node, 3)
    if training is not None and op.array(training).any():
        raise Cannot("it is in training mode")
    if not any(map(is_used, node.outputs[1:])):
        return x  # type: ignore[no-any-return]
    return [
        x,
        op.cast(op.ConstantOfShape(op.Shape(x), value=np.ones(1, np.float32)), op.dtype(node.outputs[1])),
    ]


def image_scaler(op: Builder, node: ir.Node) -> Outputs:
    bias = np.reshape(attribute(node, "bias", [0]), (1, -1, 1, 1))
    return op.Add(op.Mul(*node.inputs, attribute(node, "scale", 1.0)), bias)


def affine(op: Builder, node: ir.Node) -> Outputs:
    return op.Add(op.Mul(*node.inputs, attribute(node, "alpha", 1.0)), attribute(node, "beta", 0.0))


def is_infinite(op: Builder, node: ir.Node) -> Outputs:
    (x,) = operands(node, 1)
    above = op.Greater(x, op.dtype(x).max if attribute(node, "detect_positive", 1) else np.inf)
    return op.Or(above, op.Less(x, op.dtype(x).min if attribute(node, "detect_negative", 1) else -np.inf))


def _total(op: Builder, *terms: Any) -> ir.Value:
    return functools.reduce(op.Add, terms)  # type: ignore[no-any-return]


def _count(op: Builder, *truths: ir.Value) -> ir.Value:
    return _total(op, *(op.cast(truth, ir.DataType.FLOAT) for truth in truths))


def _log1p(op: Builder, x: ir.Value) -> ir.Value:
    """Kahan's way, which keeps the digits that 1 + x loses."""
    total = op.Add(x, 1)
    correction = op.Where(op.Equal(total, x), 1, op.Div(x, op.Sub(total, 1)))
    return op.Where(op.Equal(total, 1), x, op.Mul(op.Log(total), correction))


DECOMPOSITIONS: dict[str, Rule] = {
    "Abs": _formula(lambda op, x: op.Max(x, op.Neg(x))),
    "Affine": affine,
    "And": _formula(lambda op, x, y: op.Greater(_count(op, x, y), 1.5)),
    "BitShift": bit_shift,
    "BitwiseNot": _formula(bitwise_not),
    "CastLike": _formula(lambda op, x, like: op.cast(x, op.dtype(like))),
    "Ceil": _formula(lambda op, x: op.Neg(op.Floor(op.Neg(x)))),
    "Clip": clip,
    "Dropout": dropout,
    "Erf": _formula(erf),
    "Expm1": _formula(lambda op, x: op.Mul(op.Tanh(op.Mul(x, 0.5)), op.Add(op.Exp(x), 1))),
    "Gelu": gelu,
    "Greater": _formula(lambda op, x, y: op.Less(y, x)),
    "HardSigmoid": hard_sigmoid,
    "HardSwish": _formula(lambda op, x: op.Mul(x, op.HardSigmoid(x, alpha=1 / 6, beta=0.5))),
    "Identity": lambda op, node: node.inputs,
    "ImageScaler": image_scaler,
    "IsInf": is_infinite,
    "IsNaN": _formula(lambda op, x: op.Not(op.Equal(x, x))),
    "LeakyRelu": leaky,
    "Less": _formula(lambda op, x, y: op.Greater(y, x)),
    "Log1p": _formula(_log1p),
    "Max": extreme,
    "Mean": _formula(lambda op, *terms: op.Div(_total(op, *terms), len(terms))),
    "Min": extreme,
    "Mish": _formula(lambda op, x: op.Mul(x, op.Tanh(op.Softplus(x)))),
    "Mod": mod,
    "Neg": _formula(lambda op, x: op.Mul(x, -1)),
    "Not": _formula(lambda op, x: op.Less(_count(op, x), 0.5)),
    "Or": _formula(lambda op, x, y: op.Greater(_count(op, x, y), 0.5)),
    "PRelu": leaky,
    "Pow": power,
    "Reciprocal": _formula(lambda op, x: op.Div(1, x)),
    "Relu": _formula(lambda op, x: op.Max(x, 0)),
    "Round": _formula(round_to_even),
    "Sign": _formula(
        lambda op, x: op.Sub(*(op.cast(test(x, 0), op.dtype(x)) for test in (op.Greater, op.Less)))
    ),
    "Softplus": _formula(lambda op, x: op.Add(op.Relu(x), op.Log(op.Add(op.Exp(op.Neg(op.Abs(x))), 1)))),
    "Sum": _formula(_total),
    "Swish": swish,
    "Where": where,
    "Xor": _formula(lambda op, x, y: op.Equal(_count(op, x, y), 1)),
}
