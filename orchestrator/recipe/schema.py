"""A recipe: one model and the runtimes that it is wanted for."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from orchestrator.recipe.inputs import Input
from orchestrator.recipe.preprocess import Preprocess
from orchestrator.recipe.section import AnyCase, Section
from orchestrator.recipe.task import Task

Precision = Literal["fp32", "fp16", "int8"]


def _short_for(key: str) -> Callable[[Any], Any]:
    return lambda given: {key: given} if isinstance(given, str) else given


def _one_folder(name: str) -> str:
    if not name.strip() or name.startswith(".") or set(name) & set("/\\") or not name.isprintable():
        raise ValueError(f"{name!r} cannot name a folder. Use no slash, hidden character or leading dot")
    if len(name.encode()) > 200:
        raise ValueError("a name has at most 200 bytes")
    return name


def _forward_slashes(path: str) -> str:
    return path.replace("\\", "/")


Name = Annotated[str, AfterValidator(_one_folder)]
Location = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), AfterValidator(_forward_slashes)]


class Source(Section):
    uri: Location = Field(
        description="A path or a pattern relative to the recipe, https://..., s3://... or hf://org/repo/file."
    )
    sha256: str | None = Field(None, description="Any other content is refused.")
    outputs: list[str] = Field(default_factory=list, description="TensorFlow only: the outputs to keep.")
    signature: str | None = Field(None, description="A SavedModel's signature. Default: serving_default.")

    @field_validator("sha256")
    @classmethod
    def _hex_digest(cls, digest: str | None) -> str | None:
        if digest is None:
            return None
        digest = digest.lower().removeprefix("sha256:")
        if len(digest) != 64 or set(digest) - set("0123456789abcdef"):
            raise ValueError("a SHA-256 has 64 hexadecimal digits")
        return digest


class Tolerance(Section):
    """How far an artifact's answers may be from the model's. The default follows the precision."""

    relative: PositiveFloat | None = Field(None, lt=1, description="Relative L2 error of each output.")
    largest: PositiveFloat | None = Field(None, description="Largest error over the output's largest value.")


class Budget(Section):
    """When to stop trying repairs."""

    attempts: PositiveInt = Field(12, description="Conversions of the whole model.")
    probes: NonNegativeInt = Field(200, description="Conversions of pieces of it, in search of a fault.")
    seconds: PositiveFloat | None = Field(
        None, description="No retry starts after this. Default: 10 minutes, or 6 first attempts if longer."
    )


class Target(Section):
    toolchain: Annotated[str, AnyCase]
    name: Name | None = Field(None, description="Names the output folder. Default: the toolchain as typed.")
    precision: Annotated[Precision, AnyCase] = "fp32"
    bake: bool = Field(False, description="Build `preprocess` into the artifact, which then takes pixels.")
    image: str | None = Field(None, min_length=1, description="Replaces the toolchain's own image.")
    verify: Annotated[Literal["required", "optional"], AnyCase] = Field(
        "required", description="`optional` accepts an artifact that could not be verified on this machine."
    )
    tolerance: Tolerance = Field(default_factory=Tolerance)
    timeout_s: PositiveFloat = Field(3600, le=10_000_000, description="For each command in the toolchain.")
    memory_mib: PositiveInt | None = Field(None, ge=16, description="Default: 90% of the machine's memory.")
    budget: Budget = Field(default_factory=Budget)
    options: dict[str, Any] = Field(default_factory=dict, description="The backend's own options.")

    @property
    def label(self) -> str:
        return self.name or self.toolchain


class Recipe(Section):
    name: Name | None = Field(None, description="Names the output folder. Default: the recipe file's stem.")
    source: Annotated[Source, BeforeValidator(_short_for("uri"), json_schema_input_type=str | Source)]
    inputs: dict[str, Input] = Field(default_factory=dict, description="Only what the model leaves open.")
    samples: Location | None = Field(None, description="Real inputs: a file, a folder or a pattern.")
    preprocess: Preprocess | None = None
    task: Annotated[Task | None, BeforeValidator(_short_for("kind"), json_schema_input_type=str | Task)] = (
        None
    )
    targets: list[
        Annotated[Target, BeforeValidator(_short_for("toolchain"), json_schema_input_type=str | Target)]
    ] = Field(min_length=1)

    @field_validator("inputs", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: {} if settings is None else settings for name, settings in given.items()}

    @field_validator("targets", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | dict) else given
