"""What a recipe says about one of the model's inputs."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from orchestrator.errors import UsageError
from orchestrator.recipe.section import Section


def parse_shape(given: Any) -> tuple[int, ...]:
    """Take [1, 3, 224, 224] or 1x3x224x224."""
    if isinstance(given, str | int):
        given = re.findall(r"[^xX\u00d7,()\[\]\s]+", str(given))
    if not isinstance(given, list | tuple):
        raise ValueError("a shape is a list of sizes, such as [1, 3, 224, 224]")
    for size in given:
        if not (str(size).isdecimal() and int(size) > 0):
            raise ValueError(
                f"'{size}' is not a size. Give positive whole numbers, "
                "or {min: [...], opt: [...], max: [...]} to keep the shape dynamic"
            )
    return tuple(int(size) for size in given)


def parse_shapes(flags: Iterable[str]) -> dict[str, tuple[int, ...]]:
    """The values of `--shape NAME:1x3x224x224`. A name may hold colons itself."""
    shapes = {}
    for flag in flags:
        name, _, sizes = flag.rpartition(":")
        try:
            shapes[name] = parse_shape(sizes)
        except ValueError:
            name = ""
        if not name:
            raise UsageError(f"--shape {flag}: give the input's name and sizes, as in images:1x3x224x224.")
    return shapes


Shape = tuple[int, ...]
_WrittenShape = Annotated[Shape, BeforeValidator(parse_shape, json_schema_input_type=list[int] | str)]


class Profile(Section):
    """The bounds of a dynamic shape."""

    min: _WrittenShape
    opt: _WrittenShape
    max: _WrittenShape

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not len(self.min) == len(self.opt) == len(self.max):
            raise ValueError("min, opt and max must have the same number of dimensions")
        if not all(
            low <= usual <= high for low, usual, high in zip(self.min, self.opt, self.max, strict=True)
        ):
            raise ValueError("every dimension must have min <= opt <= max")
        return self


def _shape_or_profile(given: Any) -> Shape | Profile:
    return Profile.model_validate(given) if isinstance(given, dict | Profile) else parse_shape(given)


_ShapeOrProfile = Annotated[
    Shape | Profile,
    PlainValidator(_shape_or_profile, json_schema_input_type=list[int] | str | Profile),
    PlainSerializer(lambda shape: shape),
]


class Input(Section):
    shape: _ShapeOrProfile | None = Field(
        None, description="Pins the shape; min, opt and max keep it dynamic."
    )
    range: tuple[int | float, int | float] | None = Field(
        None, description="Of generated samples, both ends included."
    )
    value: int | float | bool | list[Any] | None = Field(None, description="Every generated sample has it.")
    freeze: bool = Field(False, description="Make `value` a constant; the artifact loses this input.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("a range is [lowest, highest]")
        if self.range and self.value is not None:
            raise ValueError("give either a range or a value, not both")
        if self.freeze and self.value is None:
            raise ValueError("freeze needs the value to freeze the input at")
        if self.freeze and isinstance(self.shape, Profile):
            raise ValueError("a frozen input has one shape, not min, opt and max")
        return self
