"""What a model's outputs are for, so that they can be judged as its users would."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from orchestrator.recipe.section import AnyCase, Section

_USUAL_AGREEMENT = {"classification": 0.98, "detection": 0.95, "segmentation": 0.95, "none": 0}
_OWN_KEYS = {
    "top_k": {"classification"},
    "threshold": {"detection", "segmentation"},
    **{key: {"detection"} for key in ("head", "boxes", "background")},
}


class Task(Section):
    kind: Annotated[Literal["classification", "detection", "segmentation", "none"], AnyCase]
    output: str | None = Field(None, description="The scores or the mask. Default: the one that fits.")
    agreement: float | None = Field(None, gt=0, le=1, description="Default: 0.98 for classes, else 0.95.")
    top_k: PositiveInt = 1
    threshold: float = Field(0.5, description="The least score of a detection, or of a pixel in a mask.")
    head: Annotated[Literal["corners", "yolov5", "yolov8"], AnyCase] = Field(
        "corners", description="`corners`: scores [N, boxes, classes], and `boxes` [N, boxes, 4]."
    )
    boxes: str | None = None
    background: NonNegativeInt | None = Field(None, description="The class that stands for no object.")

    @model_validator(mode="after")
    def _own_keys(self) -> Self:
        for key, kinds in _OWN_KEYS.items():
            if self.kind not in kinds and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} is for {' or '.join(sorted(kinds))}. Remove it")
        return self

    @property
    def required(self) -> float:
        return self.agreement or _USUAL_AGREEMENT[self.kind]
