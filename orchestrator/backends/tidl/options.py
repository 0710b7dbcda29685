"""A TIDL target's `options`. docs/tidl.md explains each."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from orchestrator.backends.tidl.releases import release_named, soc_named
from orchestrator.recipe import Section

META_ARCHITECTURES = {"ssd": 3, "yolov3": 4, "retinanet": 5, "yolov5": 6, "pointpillars": 7, "yolov8": 8}
# The columns of a row of detections that each formatter moves: from, and to.
FORMATTERS = {"DetectionBoxSL2BoxLS": ([5, 4], [4, 5]), "DetectionYXYX2XYXY": ([1, 0, 3, 2], [0, 1, 2, 3])}

# TIDL takes lists as one string with commas.
_Names = list[Annotated[str, Field(pattern=r"^[^,]+$")]]
_Size = PositiveInt | tuple[PositiveInt, PositiveInt]


def _architecture(given: object) -> object:
    """TI's own number will do too."""
    return next((name for name, number in META_ARCHITECTURES.items() if number == given), given)


class Detection(Section):
    """TIDL replaces all that follows the heads which the prototxt names with its own decoder."""

    prototxt: str = Field(min_length=1)
    architecture: Annotated[
        Literal["ssd", "yolov3", "retinanet", "yolov5", "pointpillars", "yolov8"],
        BeforeValidator(_architecture),
    ]


class Deploy(Section):
    """What TI's apps do around the model: `param.yaml` and `dataset.yaml`."""

    task: Literal["classification", "detection", "segmentation"] | None = None
    mean: list[float] | None = Field(None, description="The model gets (pixel - mean) * scale.")
    scale: list[float] | None = Field(None, description="A multiplier, such as 0.003921568627 for 1/255.")
    reverse_channels: bool = Field(False, description="The model takes BGR.")
    layout: Literal["NCHW", "NHWC"] | None = None
    resize: _Size | None = Field(None, description="Before the crop to the input's size: a side, or [H, W].")
    resize_with_pad: bool = False
    pad_color: int | list[int] = 0
    formatter: Literal["DetectionBoxSL2BoxLS", "DetectionYXYX2XYXY"] | None = None
    normalized_detections: bool = False
    label_offset: int | list[int] | dict[int, int] = Field(
        0, description="Added to each label; or the category of each label, as a list or a map."
    )
    categories: list[str] | dict[int, str] | None = Field(None, description="Names, by category.")


class Options(Section):
    soc: Annotated[str, AfterValidator(soc_named)] | None = None
    release: Annotated[str, AfterValidator(release_named)] | None = None
    firmware: Annotated[str, Field(pattern=r"^\d\d(_?\d\d){3}$")] | None = None
    tensor_bits: Literal[8, 16, "auto"] | None = Field(None, description="`auto` tries 8, then 16.")
    calibration_frames: PositiveInt | None = Field(None, le=100)  # half of the samples that int8 reads
    calibration_iterations: PositiveInt = 50
    accuracy_level: Literal[0, 1, 2, 9] = 1
    deny_types: _Names = Field(default_factory=list)
    deny_nodes: _Names = Field(default_factory=list)
    allow_nodes: _Names = Field(default_factory=list)
    outputs_16bit: _Names = Field(default_factory=list)
    weights_16bit: _Names = Field(default_factory=list)
    max_subgraphs: int = Field(16, ge=1, le=16)
    optimize_graph: bool = Field(True, description="onnxruntime's own rewrites, which TI's apps leave on.")
    detection: Detection | None = None
    deploy: Deploy = Field(default_factory=Deploy)
    provider_options: dict[str, int | float | str] = Field(
        default_factory=dict, description="Any other option of TIDLCompilationProvider, by TI's name."
    )

    @model_validator(mode="after")
    def _allow_or_deny(self) -> Self:
        if self.allow_nodes and (self.deny_types or self.deny_nodes):
            raise ValueError("TIDL takes allow_nodes or the deny lists, not both")
        return self
