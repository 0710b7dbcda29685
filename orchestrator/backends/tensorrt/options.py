"""A TensorRT target's `options`, and which release has which."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator

from orchestrator.recipe import Precision, Section

Version = tuple[int, ...]
Property = bool | int | float | str | list[int | float | str]

# These describe the engine. With any other value DeepStream would throw it away.
_ENGINE_KEYS = ("model-engine-file", "batch-size", "network-mode", "gpu-id", "enable-dla", "use-dla-core")


class DeepStream(Section):
    onnx_name: str = Field(
        "model.onnx", pattern=r"^\w[\w.+-]{0,127}$", description="What the engine's name starts with."
    )
    gpu_id: NonNegativeInt = Field(0, description="The GPU that DeepStream will use.")
    properties: dict[str, Property] = Field(default_factory=dict, description="For nvinfer's [property].")

    @field_validator("properties")
    @classmethod
    def _one_line_each(cls, properties: dict[str, Property]) -> dict[str, Property]:
        for key, value in properties.items():
            if key in _ENGINE_KEYS:
                raise ValueError(f"{key} follows from the engine. Leave it out")
            texts = value if isinstance(value, list) else [value]
            if not key.replace("-", "_").isidentifier() or not all(str(it).isprintable() for it in texts):
                raise ValueError(f"{key!r} does not fit on one line of an nvinfer config. Correct it")
        return properties


def _on_or_off(given: Any) -> Any:
    return {} if given is True else None if given is False else given


class TensorRtOptions(Section):
    workspace_mib: PositiveInt | None = Field(None, description="Default: all the GPU's memory.")
    timing_cache: bool = Field(True, description="Keep kernel timings between builds.")
    tf32: bool = Field(False, description="Let an fp32 engine round to TF32. It may need a `tolerance`.")
    fp32_layers: list[Annotated[str, Field(pattern=r"^[^,]+$")]] = Field(
        default_factory=list, description="Layers that stay fp32 in an fp16 engine."
    )
    optimization_level: Annotated[int, Field(ge=0, le=5)] | None = None
    plugins: list[str] = Field(default_factory=list, description="Libraries, relative to the recipe.")
    dla_core: NonNegativeInt | None = None
    gpu_fallback: bool = Field(True, description="Layers that the DLA lacks run on the GPU.")
    version_compatible: bool = Field(False, description="Newer runtimes of the same major can load it.")
    hardware_compatibility: Literal["none", "ampere+", "same-compute-capability"] = "none"
    compute_capabilities: list[Literal[75, 80, 86, 89, 120, 121]] = Field(
        default_factory=list, description="For tensorrt-rtx. Default: Ampere and later."
    )
    deepstream: Annotated[
        DeepStream | None, BeforeValidator(_on_or_off, json_schema_input_type=bool | DeepStream)
    ] = None

    def changed(self) -> list[str]:
        return list(self.model_dump(exclude_defaults=True))


_FOR_RTX = ("workspace_mib", "tf32", "optimization_level", "compute_capabilities")
_SINCE = {
    "fp32_layers": (8, 4),
    "optimization_level": (8, 6),
    "version_compatible": (8, 6),
    "hardware_compatibility": (8, 6),
}
_GONE_IN_11 = ("fp32_layers", "dla_core")


def check_for_rtx(options: TensorRtOptions) -> None:
    for name in options.changed():
        if name not in _FOR_RTX:
            raise ValueError(f"tensorrt-rtx has no `{name}`. Remove it, or use tensorrt-10.")


def check_for_trtexec(options: TensorRtOptions, precision: Precision, version: Version) -> None:
    release = f"TensorRT {dotted(version[:2])}"
    for name in options.changed():
        if version < _SINCE.get(name, ()):
            raise ValueError(f"`{name}` needs TensorRT {dotted(_SINCE[name])} or newer, not {release}.")
        if version >= (11,) and name in _GONE_IN_11:
            raise ValueError(f"{release} has no `{name}`. Remove it, or use tensorrt-10.")
    if options.hardware_compatibility == "same-compute-capability" and version < (10, 9):
        raise ValueError(f"same-compute-capability needs TensorRT 10.9 or newer, not {release}. Use ampere+.")
    if options.compute_capabilities:
        raise ValueError("`compute_capabilities` is for tensorrt-rtx: trtexec builds for the GPU it runs on.")
    if options.dla_core is not None and precision == "fp32":
        raise ValueError("a DLA has no fp32. Set `precision: fp16`, or remove `dla_core`.")


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def parse_version(text: str) -> Version:
    return tuple(map(int, text.split(".")))
