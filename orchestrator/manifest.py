"""`manifest.json` and `report.json`. Users keep these, so a later version must still read them."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.diagnosis import Finding

MANIFEST = "manifest.json"
REPORT = "report.json"

Status = Literal["verified", "built", "failed", "unavailable"]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class File(Record):
    path: str  # relative to the manifest
    sha256: str
    size: int


class Binding(Record):
    """How one of the model's inputs or outputs appears in the artifact."""

    name: str
    dtype: str
    shape: list[int | str] | None  # a name or "?" for an open dimension
    artifact_name: str
    artifact_dtype: str
    # The artifact's tensor is the model's transposed by this, so [0, 2, 3, 1] turns NCHW into NHWC...
    permutation: list[int] | None = None
    # ...and then reshaped to this, where the artifact has another rank.
    artifact_shape: list[int] | None = None
    reversed_axis: int | None = None  # the model's axis that the artifact takes in reverse, as BGR for RGB
    # The artifact has one table [1, 1, N, 7] for all detections, and this output is these columns of it.
    # Column 0 is the image, which stands for the count of its rows; -1 there ends the table.
    detection_columns: list[int] | None = None
    offset: int = 0  # added to those columns to give the model's values

    @classmethod
    def unchanged(cls, name: str, dtype: str, shape: Sequence[int | str] | None) -> "Binding":
        sizes = None if shape is None else list(shape)
        return cls(name=name, dtype=dtype, shape=sizes, artifact_name=name, artifact_dtype=dtype)


class OutputError(Record):
    output: str
    relative: float
    largest: float
    absolute: float
    tolerance: float  # of the relative error, as widened for the reference's own rounding noise
    decisive: bool  # false if the output was constant or saturated, and so had no say


class Agreement(Record):
    """With the original model, in the terms of its task."""

    measure: str
    share: float
    required: float
    of: int  # answers, detections or pixels


class Kept(Record):
    node: str
    reason: str


class Reduction(Record):
    """How the model was taken to fp16 or int8."""

    form: str
    kept: list[Kept]  # in fp32
    share: float  # of the weights, those that are not in fp32
    calibration_samples: int = 0


class Attempt(Record):
    number: int
    repairs: list[str]
    outcome: Status
    findings: list[Finding]
    log: str | None
    seconds: float


class Origin(Record):
    uri: str
    sha256: str | None = None
    weights: dict[str, str] = Field(default_factory=dict)  # the SHA-256 of each external weight file


class Pin(Record):
    name: str
    version: str
    executor: str | None = None
    pin: str | None = None  # the hash of its definition, an image's id, or the version that the host has
    image: str | None = None
    gpu: str | None = None


class Manifest(Record):
    format: Literal[1] = 1
    program: str
    recipe: str
    target: str
    status: Status
    reason: str | None = None
    precision: str
    verify: Literal["required", "optional"]
    key: str | None = None
    source: Origin
    toolchain: Pin
    options: dict[str, Any] = Field(default_factory=dict)
    files: list[File] = Field(default_factory=list)
    records: list[str] = Field(default_factory=list)  # the logs, and whatever else is here but is no artifact
    repairs: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    inputs: list[Binding] = Field(default_factory=list)
    outputs: list[Binding] = Field(default_factory=list)
    samples: int = 0
    errors: list[OutputError] = Field(default_factory=list)
    agreement: Agreement | None = None
    reduction: Reduction | None = None
    preprocess: dict[str, Any] | None = None  # what the caller is left to do to an image
    attempts: list[Attempt] = Field(default_factory=list)
    details: dict[str, Any] = Field(default_factory=dict)  # the backend's own facts about the artifact
    latency_ms: float | None = None
    seconds: float = 0

    @property
    def paths(self) -> list[str]:
        return [*(file.path for file in self.files), *self.records]

    @property
    def ok(self) -> bool:
        return self.status == "verified" or (self.status == "built" and self.verify == "optional")


class Result(Record):
    recipe: str
    target: str
    status: Status
    cached: bool
    executor: str | None
    dir: str  # relative to the report
    repairs: list[str]
    attempts: int
    reason: str | None
    notes: list[str] = Field(default_factory=list)
    ok: bool = False  # verified, or built where the recipe accepts that
    seconds: float = 0

    @classmethod
    def of(cls, manifest: Manifest, *, cached: bool, seconds: float) -> "Result":
        return cls(
            recipe=manifest.recipe,
            target=manifest.target,
            status=manifest.status,
            cached=cached,
            executor=manifest.toolchain.executor,
            dir=f"{manifest.recipe}/{manifest.target}",
            repairs=manifest.repairs,
            attempts=len(manifest.attempts),
            reason=manifest.reason,
            notes=manifest.notes,
            ok=manifest.ok,
            seconds=round(seconds, 3),
        )


class Shard(Record):
    number: int  # from 1
    count: int
    zoo: str  # a hash of every job's label, which the shards of one run share


class Report(Record):
    format: Literal[1] = 1
    results: list[Result]
    skipped: list[str] = Field(default_factory=list)  # what --fail-fast left undone, as recipe/target
    shard: Shard | None = None

    @property
    def ok(self) -> bool:
        return not self.skipped and all(result.ok for result in self.results)
