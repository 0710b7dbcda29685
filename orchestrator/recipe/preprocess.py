"""What a recipe says about how an image becomes a tensor."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from orchestrator.recipe.section import AnyCase, Section


def _number(given: Any) -> float:
    top, slash, bottom = str(given).partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"'{given}' is not a number, or a fraction such as 1/255") from None


def _numbers(given: Any) -> list[float]:
    return [_number(item) for item in (given if isinstance(given, list | tuple) else [given])]


_PerChannel = Annotated[
    tuple[float, ...], BeforeValidator(_numbers, json_schema_input_type=float | str | list[float | str])
]


class Preprocess(Section):
    """The model gets (pixel - mean) * scale, with pixels from 0 to 255."""

    input: str | None = Field(None, description="Default: the only input that is shaped like an image.")
    resize: Annotated[Literal["stretch", "crop", "letterbox"], AnyCase] = "stretch"
    shorter_side: PositiveInt | None = Field(
        None, description="For `crop`: resize to this, then cut the middle."
    )
    pad: int = Field(114, ge=0, le=255, description="For `letterbox`: the grey of the border.")
    interpolation: Annotated[Literal["nearest", "bilinear", "bicubic"], AnyCase] = "bilinear"
    layout: Annotated[Literal["nchw", "nhwc"], AnyCase] | None = Field(
        None, description="Default: by its shape."
    )
    channels: Annotated[Literal["rgb", "bgr"], AnyCase] = Field("rgb", description="The model's order.")
    mean: _PerChannel = Field((0.0,), description="In the model's channel order, or one for all.")
    scale: _PerChannel = Field((1.0,), description="Multiplies, as in 1/255.")

    @model_validator(mode="after")
    def _in_pixels(self) -> Self:
        """The usual slips give tensors that no model was trained on, and int8 would be calibrated on them."""
        if all(0 < mean < 1 for mean in self.mean):
            raise ValueError("mean is in pixels from 0 to 255, so 0.485 is written 123.675")
        if not all(0 < abs(scale) <= 1 for scale in self.scale):
            raise ValueError("scale multiplies pixels from 0 to 255. To divide by 255, write 1/255")
        if self.shorter_side and self.resize != "crop":
            raise ValueError("shorter_side is for `resize: crop`")
        return self
