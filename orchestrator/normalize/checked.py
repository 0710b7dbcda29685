"""Repairing and checking in one call."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike

from orchestrator.errors import ModelError, RepairRefused, UsageError, suggest
from orchestrator.graph import files
from orchestrator.limits import Limits
from orchestrator.normalize.checking import check
from orchestrator.normalize.lowering import OLDEST_TARGET
from orchestrator.normalize.nodes import NEWEST_OPSET
from orchestrator.normalize.pipeline import repair
from orchestrator.normalize.retyping import SUBSTITUTES
from orchestrator.normalize.rules import DECOMPOSITIONS
from orchestrator.recipe import Input
from orchestrator.samples.specs import resolve
from orchestrator.verify.compare import Comparison


@dataclass
class Outcome:
    repairs: list[str]
    names: dict[str, str]  # the inputs and outputs that were renamed: old name to new
    # "match", or "unsettled" with the reason if the original cannot be run or its answers prove nothing.
    check: Comparison


@dataclass
class Normalized(Outcome):
    model: onnx.ModelProto


def normalize(
    model: onnx.ModelProto,
    *,
    opset: int | None = None,
    ir_version: int | None = None,
    int32: bool = False,
    shapes: Mapping[str, Sequence[int]] | None = None,
    simplify: bool = False,
    frozen: Mapping[str, ArrayLike] | None = None,
    limits: Limits | None = None,
) -> Normalized:
    """A repaired copy of the model that gives its answers. Raises a `ConvertError` if there is none."""
    limits = tightened(
        limits or Limits(),
        opset=opset,
        ir_version=ir_version,
        without=["int64"] * int32,
        repairs=["simplify"] * simplify,
        pinned=bool(shapes),
    )
    with tempfile.TemporaryDirectory(prefix="convert-") as folder:
        source, target = Path(folder, "model.onnx"), Path(folder, "normalized.onnx")
        source.write_bytes(model.SerializeToString())
        try:
            outcome = normalize_file(source, target, limits, shapes=shapes or {}, frozen=frozen or {})
        except ModelError as error:
            raise ModelError(str(error).replace(str(source), "The model")) from None
        return Normalized(outcome.repairs, outcome.names, outcome.check, onnx.load(target))


def tightened(
    limits: Limits,
    *,
    opset: int | None,
    ir_version: int | None,
    without: Sequence[str],
    repairs: Sequence[str],
    pinned: bool,
) -> Limits:
    """The limits with a user's own choices on top. `without` holds operators and element types."""
    known = (
        [*SUBSTITUTES, *DECOMPOSITIONS, *(schema.name for schema in onnx.defs.get_all_schemas())]
        if without
        else []
    )
    if unknown := [name for name in without if name not in known]:
        raise UsageError(f"'{unknown[0]}' is no operator or type to do without. {suggest(unknown[0], known)}")
    if ir_version is not None and ir_version < 3:
        raise UsageError(f"There is no IR {ir_version} to lower to. Choose 3 to {onnx.IR_VERSION}.")
    if opset is not None:
        if opset < 1:
            raise UsageError(f"There is no opset {opset}. Choose {OLDEST_TARGET} to {NEWEST_OPSET}.")
        limits = replace(limits, min_opset=opset, max_opset=opset)
    return replace(
        limits,
        max_ir=ir_version or limits.max_ir,
        lacks_types=(*limits.lacks_types, *(name for name in without if name in SUBSTITUTES)),
        lacks_ops=(*limits.lacks_ops, *(name for name in without if name not in SUBSTITUTES)),
        repairs=(*limits.repairs, *repairs, *["known-branches", "fold-shapes"] * pinned),
    )


def normalize_file(
    source: Path,
    target: Path,
    limits: Limits,
    *,
    shapes: Mapping[str, Sequence[int]] = {},
    frozen: Mapping[str, ArrayLike] = {},
    external: bool | None = None,
) -> Outcome:
    """As `normalize`, for models of any size. `target` is written only once the check has passed."""
    model = files.load(source)
    _guard_source(model, source, target)
    arrays = {name: np.asarray(value) for name, value in frozen.items()}
    pinned = shapes_to_pin(model, shapes, arrays, static=limits.static_shapes)
    repaired = repair(model, limits, shapes=pinned, frozen=arrays)
    repairs, names = repaired.repairs, repaired.names
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".convert-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            files.save(model, draft, external=external)
            del model, repaired  # and with them the weights, before the check loads them again
            verdict = Comparison("match")
            if repairs:
                verdict = check(source, draft, names=names, shapes=pinned, frozen=arrays)
            if verdict.verdict == "mismatch":
                raise RepairRefused(
                    f"The repairs would change the model's answers, so nothing was written: {verdict.reason}."
                    + "".join(f"\n  {line}" for line in repairs)
                    + "\nAsk for fewer of them to find the one at fault."
                )
            for file in sorted(Path(folder).iterdir(), reverse=True):  # the weights first
                os.replace(file, target.with_name(file.name))
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}. Choose another path.") from None
    return Outcome(repairs, names, verdict)


def shapes_to_pin(
    model: ir.Model, shapes: Mapping[str, Sequence[int]], frozen: Mapping[str, np.ndarray], *, static: bool
) -> dict[str, tuple[int, ...]]:
    """The given shapes, checked. For a toolchain that needs static shapes, an open batch also becomes 1."""
    pinned = {name: array.shape for name, array in frozen.items()}
    for name, shape in shapes.items():
        if not all(isinstance(size, int | np.integer) and size > 0 for size in shape):
            raise UsageError(f"The shape of input '{name}' must be whole numbers above 0, not {list(shape)}.")
        pinned[name] = tuple(map(int, shape))
    if not (static or pinned):
        return {}
    given = {name: Input.model_construct(shape=shape) for name, shape in pinned.items()}
    specs = resolve(model, given, open_size=None if static else 1)
    return {spec.name: spec.shape for spec in specs if static or spec.name in pinned}


def _guard_source(model: ir.Model, source: Path, target: Path) -> None:
    read = {
        path.resolve() for path in (source, *(source.parent / name for name in files.weight_files(model)))
    }
    for path in (target, Path(f"{target}.data")):
        if path.resolve() in read:
            raise UsageError(
                f"Writing {path} would replace the model that is being read. Choose another name."
            )
