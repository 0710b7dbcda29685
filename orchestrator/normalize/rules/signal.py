"""Fourier transforms as products with a fixed basis."""

import numpy as np
import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs
from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.nodes import Cannot, attribute, operands, version_of

_LONGEST = 4096  # the basis takes the square of this in memory


def stft(op: Builder, node: ir.Node) -> Outputs:
    signal, step, window, length = operands(node, 4)
    if op.rank(signal) == 3 and op.size(signal, 2) != 1:
        raise Cannot("its signal is complex")
    size = op.size(window, 0) if length is None else op.ints(length)[0]
    basis = _basis(size, size, onesided=attribute(node, "onesided", 1))
    kernels = op.constant(np.stack([basis.real.T, basis.imag.T], 1).reshape(-1, 1, size), op.dtype(signal))
    if window is not None:
        kernels = op.Mul(kernels, window)
    frames = op.Conv(op.Reshape(signal, [0, 1, -1]), kernels, kernel_shape=[size], strides=op.ints(step))
    return op.Reshape(op.Transpose(frames, perm=[0, 2, 1]), [0, 0, basis.shape[1], 2])


def dft(op: Builder, node: ir.Node) -> Outputs:
    x, length, given = operands(node, 3)
    default = attribute(node, "axis", 1 if version_of(node, op.model) < 20 else -2)
    rank = op.rank(x)
    axis = (default if given is None else op.ints(given)[0]) % rank
    count, parts = op.size(x, axis), op.size(x, -1)
    inverse, onesided = attribute(node, "inverse"), attribute(node, "onesided")
    if inverse and onesided:  # back to a real signal
        size = 2 * (count - 1) if length is None else op.ints(length)[0]
        matrix = np.stack([np.fft.irfft(_identity(count) * unit, size) for unit in (1, 1j)], 1)[..., None]
    else:
        size = count if length is None else op.ints(length)[0]
        basis = _basis(count, size, onesided=onesided)
        basis = basis.conj() / size if inverse else basis
        matrix = np.stack([np.stack([part.real, part.imag], -1) for part in (basis, basis * 1j)], 1)
    order = list(range(rank))
    order[axis], order[-2] = order[-2], order[axis]
    rows = op.Reshape(op.transpose(x, order), [0] * (rank - 2) + [count * parts])
    product = op.MatMul(rows, matrix[:, :parts].reshape(count * parts, -1))
    return op.transpose(op.Reshape(product, [0] * (rank - 2) + list(matrix.shape[2:])), order)


def _basis(count: int, size: int, *, onesided: bool) -> Array:
    """Row i is the transform, of `size` points, of a pulse at i."""
    return (np.fft.rfft if onesided else np.fft.fft)(_identity(count), size)


def _identity(count: int) -> Array:
    if count > _LONGEST:
        raise Cannot(f"its {count} points are too many for a matrix product")
    return np.eye(count)
