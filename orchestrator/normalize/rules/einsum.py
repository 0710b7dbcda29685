"""Einsum and Gemm as MatMul."""

from collections.abc import Iterable
from dataclasses import dataclass

import onnx_ir as ir

from orchestrator.normalize.builder import END, Builder, Outputs
from orchestrator.normalize.nodes import attribute, operands


@dataclass
class _Term:
    value: ir.Value
    letters: str  # one for each axis


def gemm(op: Builder, node: ir.Node) -> Outputs:
    a, b, c = operands(node, 3)
    if attribute(node, "transA") and (rank := len(op.facts[a].shape or (None, None))) > 1:
        a = op.Transpose(a, perm=[*range(rank - 2), rank - 1, rank - 2])
    if attribute(node, "transB"):
        b = op.Transpose(b, perm=[1, 0])

    def scaled(x: ir.Value, name: str) -> ir.Value:
        return x if attribute(node, name, 1) == 1 else op.Mul(x, attribute(node, name))

    product = scaled(op.MatMul(a, b), "alpha")
    return product if c is None or attribute(node, "beta") == 0 else op.Add(product, scaled(c, "beta"))


def gemm_of_any_rank(op: Builder, node: ir.Node) -> Outputs | None:
    """Until opset 29 the first operand had to be a matrix."""
    return None if op.rank(operands(node)[0]) == 2 else gemm(op, node)


def einsum(op: Builder, node: ir.Node) -> Outputs:
    terms, result = _parse(op, node)
    term = _diagonals(op, terms[0])
    for index, other in enumerate(terms[1:], 2):
        later = result + "".join(rest.letters for rest in terms[index:])
        other = _sum_out(op, _diagonals(op, other), later + term.letters)
        term = _contract(op, _sum_out(op, term, later + other.letters), other, later)
    return _arranged(op, _sum_out(op, term, result), result)


def _parse(op: Builder, node: ir.Node) -> tuple[list[_Term], str]:
    """Digits stand for the axes of an ellipsis, counted from the right so that they broadcast."""
    left, arrow, result = attribute(node, "equation").replace(" ", "").partition("->")
    terms, widest = [], ""
    for value, letters in zip(operands(node), left.split(","), strict=True):
        count = op.rank(value) - len(letters) + 3 if "..." in letters else 0
        digits = "".join(str(digit) for digit in reversed(range(count)))
        terms.append(_Term(value, letters.replace("...", digits)))
        widest = max(widest, digits, key=len)
    if not arrow:
        result = "..." + "".join(
            sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        )
    return terms, result.replace("...", widest)


def _diagonals(op: Builder, term: _Term) -> _Term:
    """A letter that comes twice: flatten its two axes, and take every (n + 1)th element."""
    twice = next((letter for letter in term.letters if term.letters.count(letter) > 1), None)
    if twice is None:
        return term
    pair = [axis for axis, letter in enumerate(term.letters) if letter == twice][:2]
    others = [axis for axis in range(len(term.letters)) if axis not in pair]
    flat = op.Reshape(op.transpose(term.value, others + pair), [0] * len(others) + [-1])
    step = op.vector(op.Add(op.dim(term.value, pair[0]), 1))
    diagonal = op.Slice(flat, starts=[0], ends=[END], axes=[len(others)], steps=step)
    return _diagonals(op, _Term(diagonal, "".join(term.letters[axis] for axis in others) + twice))


def _sum_out(op: Builder, term: _Term, keep: str) -> _Term:
    axes = [axis for axis, letter in enumerate(term.letters) if letter not in keep]
    if not axes:
        return term
    return _Term(op.ReduceSum(term.value, axes=axes, keepdims=0), _only(term.letters, keep))


def _contract(op: Builder, a: _Term, b: _Term, keep: str) -> _Term:
    shared = _only(a.letters, b.letters)
    batch = _only(shared, keep)
    summed, rows, columns = _without(shared, keep), _without(a.letters, shared), _without(b.letters, shared)
    stretched = any((_size(op, a, letter) == 1) != (_size(op, b, letter) == 1) for letter in summed)
    if not summed or stretched:
        letters = a.letters + columns
        return _sum_out(op, _Term(op.Mul(_spread(op, a, letters), _spread(op, b, letters)), letters), keep)
    product = op.MatMul(_matrices(op, a, batch, rows, summed), _matrices(op, b, batch, summed, columns))
    if len(rows) != 1 or len(columns) != 1:
        sizes = [*_dims(op, a, rows), *_dims(op, b, columns)]
        product = op.Reshape(product, op.vector(*[0] * len(batch), *sizes))
    return _Term(product, batch + rows + columns)


def _matrices(op: Builder, term: _Term, batch: str, rows: str, columns: str) -> ir.Value:
    value = _arranged(op, term, batch + rows + columns)
    if len(rows) == len(columns) == 1:
        return value
    sizes = [op.ReduceProd(op.vector(1, *_dims(op, term, letters))) for letters in (rows, columns)]
    return op.Reshape(value, op.vector(*[0] * len(batch), *sizes))


def _spread(op: Builder, term: _Term, letters: str) -> ir.Value:
    value = _arranged(op, term, _only(letters, term.letters))
    axes = [axis for axis, letter in enumerate(letters) if letter not in term.letters]
    return op.Unsqueeze(value, axes=axes) if axes else value


def _arranged(op: Builder, term: _Term, letters: str) -> ir.Value:
    return op.transpose(term.value, [term.letters.index(letter) for letter in letters])


def _dims(op: Builder, term: _Term, letters: str) -> list[ir.Value]:
    return [op.dim(term.value, term.letters.index(letter)) for letter in letters]


def _size(op: Builder, term: _Term, letter: str) -> int | str | None:
    shape = op.facts[term.value].shape
    return shape[term.letters.index(letter)] if shape else None


def _only(letters: Iterable[str], wanted: str) -> str:
    return "".join(letter for letter in letters if letter in wanted)


def _without(letters: Iterable[str], unwanted: str) -> str:
    return "".join(letter for letter in letters if letter not in unwanted)
