"""What a recipe and the model together say about each input."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from orchestrator.errors import UsageError, suggest
from orchestrator.graph import ports
from orchestrator.recipe import Input, Preprocess, Profile, Shape
from orchestrator.samples.images import ImageInput, layouts

MAX_ELEMENTS = 1 << 28

# An input that passes only through these still holds the same numbers.
_KEEP_VALUES = {"Cast", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}


@dataclass(frozen=True)
class InputSpec:
    name: str
    dtype: str
    shape: Shape  # the usual one
    profile: Profile | None = None  # set while the shape stays dynamic
    open_batch: bool = False  # the profile is not the recipe's: it stands for a batch that was left open
    range: tuple[float, float] | None = None
    value: np.ndarray | None = None
    frozen: bool = False
    image: ImageInput | None = None  # set for the input that `preprocess` describes

    def with_batch_of_one(self) -> "InputSpec":
        return replace(self, profile=None, open_batch=False) if self.open_batch else self


def resolve(model: ir.Model, inputs: Mapping[str, Input], *, open_size: int | None = None) -> list[InputSpec]:
    """Describe every input, or print the lines that the recipe lacks.

    `open_size` fills the dimensions that nobody gave, for checks that pin nothing.
    """
    declared = {port.name: port for port in ports.inputs(model)}
    if unknown := [name for name in inputs if name not in declared]:
        raise UsageError(f"The model has no input '{unknown[0]}'. {suggest(unknown[0], declared)}")
    batches = _given_batches(declared, inputs)
    specs, missing = [], []
    for value in model.graph.inputs:
        if (port := declared.get(str(value.name))) is None:
            continue
        given = inputs.get(port.name, Input())
        shape = given.shape if given.shape is not None else _implied_shape(port, batches, open_size)
        if shape is None:
            missing.append(port)
            continue
        open_batch = given.shape is None and isinstance(shape, Profile) and _leading(port) not in batches
        spec = _spec(port, shape, given, given.range or _index_range(value), open_batch)
        specs.append(spec.with_batch_of_one() if spec.frozen else spec)
    if missing:
        raise UsageError(_ask_for_shapes(missing))
    return specs


def with_image(specs: list[InputSpec], rule: Preprocess | None) -> list[InputSpec]:
    """Attach `preprocess` to the input that it is for."""
    if rule is None:
        return specs
    names = [spec.name for spec in specs]
    if rule.input and rule.input not in names:
        raise UsageError(
            f"`preprocess` names '{rule.input}', which is no input. {suggest(rule.input, names)}"
        )
    likely = [spec.name for spec in specs if layouts(spec.shape) and spec.value is None] or names
    if not rule.input and len(likely) != 1:
        raise UsageError(f"Add `input` to `preprocess`, to say which is the image: {', '.join(likely)}.")
    return [
        replace(spec, image=ImageInput.of(rule, spec.name, spec.shape, spec.dtype))
        if spec.name == (rule.input or likely[0])
        else spec
        for spec in specs
    ]


def _leading(port: ports.Port) -> int | str | None:
    return port.shape[0] if port.shape else None


def _given_batches(declared: Mapping[str, ports.Port], inputs: Mapping[str, Input]) -> dict[str, Shape]:
    """The min, opt and max that the recipe gives to each open leading dimension, by its symbol."""
    batches = {}
    for name, given in inputs.items():
        symbol = _leading(declared[name])
        if isinstance(symbol, str) and given.shape:
            batches[symbol] = tuple(size for shape in _bounds(given.shape) for size in shape[:1])
    return batches


def _bounds(shape: Shape | Profile) -> tuple[Shape, Shape, Shape]:
    return (shape.min, shape.opt, shape.max) if isinstance(shape, Profile) else (shape, shape, shape)


def _implied_shape(
    port: ports.Port, batches: Mapping[str, Shape], open_size: int | None
) -> Shape | Profile | None:
    if port.shape is None:
        return None
    if not port.shape:
        return ()
    rest = [size if isinstance(size, int) else open_size for size in port.shape[1:]]
    if None in rest:
        return None
    sizes = tuple(size for size in rest if size is not None)
    leading = port.shape[0]
    if isinstance(leading, int):
        return (leading, *sizes)
    low, usual, high = batches.get(leading) or (1, 1, 2)
    if low == high:
        return (usual, *sizes)
    return Profile.model_construct(min=(low, *sizes), opt=(usual, *sizes), max=(high, *sizes))


def _spec(
    port: ports.Port, shape: Shape | Profile, given: Input, span: tuple[float, float] | None, open_batch: bool
) -> InputSpec:
    for bound in _bounds(shape):
        _check_shape(port, bound)
    if port.dtype == "object":
        raise UsageError(f"Input '{port.name}' holds strings. Export the model without its text front end.")
    _, usual, largest = _bounds(shape)
    value = None
    if given.value is not None:
        value = _typed(given.value, port, "value")
        if value.ndim and value.shape != largest[len(largest) - value.ndim :]:
            raise UsageError(f"The value of input '{port.name}' does not fit its shape {list(largest)}.")
    if given.range:
        _typed(list(given.range), port, "range")
    profile = shape if isinstance(shape, Profile) and shape.min != shape.max else None
    return InputSpec(port.name, port.dtype, usual, profile, open_batch, span, value, given.freeze)


def _typed(numbers: object, port: ports.Port, key: str) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            typed = np.array(numbers, dtype=port.dtype)
        if typed.dtype.kind not in "iub" or np.array_equal(typed, np.array(numbers)):
            return typed
    except (ValueError, TypeError, ArithmeticError):
        pass
    raise UsageError(f"The {key} of input '{port.name}' does not fit its type, {port.dtype}. Correct it.")


def _check_shape(port: ports.Port, shape: Shape) -> None:
    if math.prod(shape) > MAX_ELEMENTS:
        raise UsageError(
            f"Input '{port.name}' of shape {list(shape)} has more than {MAX_ELEMENTS:,} elements. "
            "Give it a smaller shape."
        )
    if port.shape is None:
        return
    fixed = zip(port.shape, shape, strict=False)
    if len(shape) != len(port.shape) or any(isinstance(size, int) and size != given for size, given in fixed):
        raise UsageError(
            f"Input '{port.name}' is {describe(port)} in the model, so it cannot be {list(shape)}. "
            "Change only its open dimensions, or export the model again."
        )


def _index_range(value: ir.Value) -> tuple[int, int] | None:
    """The valid indices, where an integer input looks up rows in a table."""
    if not (value.dtype and value.dtype.is_integer()):
        return None
    sizes, pending = [], [value]
    while pending:
        for node, position in pending.pop().uses():
            if node.op_type in _KEEP_VALUES and position == 0:
                pending.extend(node.outputs)
            elif node.op_type == "Gather" and position == 1 and (table := node.inputs[0]) is not None:
                rows = ir.convenience.get_const_tensor(table)
                if rows is not None:
                    sizes.append(rows.shape.numpy()[node.attributes.get_int("axis", 0) or 0])
    return (0, min(*sizes, np.iinfo(value.dtype.numpy()).max + 1) - 1) if sizes else None


def describe(port: ports.Port) -> str:
    return "[...]" if port.shape is None else f"[{', '.join(map(str, port.shape))}]"


def shape_line(port: ports.Port) -> str:
    """A recipe's line for an input, with a name in place of each size that is still to be chosen."""
    sizes = ["SIZE", "..."] if port.shape is None else [str(size) for size in port.shape]
    for axis, size in enumerate(port.shape or ()):
        if isinstance(size, str):
            sizes[axis] = "1" if axis == 0 else size.upper() if size.isidentifier() else "SIZE"
    name = port.name if port.name.isidentifier() else json.dumps(port.name, ensure_ascii=False)
    return f"  {name}: {{shape: [{', '.join(sizes)}]}}"


def _ask_for_shapes(missing: list[ports.Port]) -> str:
    return "\n".join(
        [
            f"The model leaves dimensions open: {'; '.join(f'{p.name} is {describe(p)}' for p in missing)}.",
            "Add these lines to the recipe with your sizes filled in, or pass --shape NAME:1x3x224x224:",
            "inputs:",
            *map(shape_line, missing),
        ]
    )
