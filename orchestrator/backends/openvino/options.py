"""A recipe's `options` for OpenVINO."""

from pydantic import Field

from orchestrator.recipe import Section
from orchestrator.recipe.schema import Location


class Options(Section):
    reverse_input_channels: bool = Field(False, description="The IR takes BGR where the model takes RGB.")
    pipeline_config: Location | None = Field(
        None, description="Of an Object Detection API model. Default: the pipeline.config beside it."
    )
    transformations_config: Location | None = Field(
        None, description="One of mo's files by name, or a path with a slash. Default: chosen from the graph."
    )
    through_onnx: bool = Field(False, description="Take a TensorFlow source through tf2onnx first.")

    @property
    def own_transformations(self) -> str | None:
        """The user's file, as opposed to one that mo ships."""
        return self.transformations_config if "/" in (self.transformations_config or "") else None
