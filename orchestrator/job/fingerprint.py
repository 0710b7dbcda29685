"""Everything that decides a job's result, and the cache key made of it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import orchestrator
from orchestrator import backends, sources
from orchestrator.backends import tensorflow
from orchestrator.errors import ModelError, UsageError
from orchestrator.manifest import Origin
from orchestrator.plan import Job
from orchestrator.samples import paths
from orchestrator.store import digests
from orchestrator.store.cache import stays_inside
from orchestrator.toolchains import this_platform


@dataclass(frozen=True)
class Fingerprint:
    """The files that a job reads."""

    model: Path
    origin: Origin
    samples: list[Path]
    files: dict[str, Path]  # those that the backend's options name
    baseline: str  # a hash of all that decides the reference's answers
    settings: str  # a hash of the rest, but for the toolchain's pin
    stamps: dict[Path, str]
    is_saved_model: bool = False
    pipeline: Path | None = None  # the pipeline.config of what may be a TensorFlow detector

    def key(self, executor: str, pin: str, gpu: str | None = None) -> str:
        return digests.of_data([self.baseline, self.settings, executor, pin, gpu])

    def require_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if not path.exists() or digests.stamp(path) != stamp:
                raise ModelError(f"{path} changed while it was being converted. Run again.")


def take(job: Job, list_weights: Callable[[Path], list[str]]) -> Fingerprint:
    """Fetch what the job needs, and hash it. `list_weights` is asked only about a model not seen before."""
    stamps: dict[Path, str] = {}

    def hashed(path: Path) -> str:
        stamps[path] = digests.stamp(path)
        return digests.of_file(path)

    source = job.recipe.source
    uri = tensorflow.model_file(source.uri, job.folder)
    model = sources.fetch(uri, job.folder, source.sha256)
    origin = Origin(uri=sources.public(source.uri), sha256=hashed(model))
    topic = f"weight files of {origin.sha256}"
    if job.reference:
        locations: str | None = json.dumps(tensorflow.weight_files(uri, model))
    elif source.outputs or source.signature:
        raise UsageError("A source's `outputs` and `signature` are for TensorFlow models. Remove them.")
    elif (locations := digests.recall(topic)) is None:
        locations = json.dumps(list_weights(model) if _may_have_weight_files(model) else [])
        if digests.stamp(model) == stamps[model]:
            digests.remember(topic, locations)
    for location in filter(stays_inside, json.loads(locations or "[]")):
        locked = job.locked_weights.get(location)
        # One that is missing is reported when the model is read.
        if (path := sources.fetch_weights(uri, model, location, locked)).is_file():
            origin.weights[location] = hashed(path)
            if locked not in (None, origin.weights[location]):
                raise ModelError(
                    f"{path} is not the file in convert.lock. If that is meant, run `convert lock`."
                )

    samples = paths.find(job.recipe, job.folder)
    files = option_files(job)
    recipe = job.recipe.model_dump(mode="json", exclude={"name", "source", "samples", "targets"})
    # These change whether and where a result is made, not what it is.
    incidental = {"name", "toolchain", "image", "options", "verify", "timeout_s", "memory_mib", "budget"}
    settings = [
        job.target.model_dump(mode="json", exclude=incidental),
        job.options.model_dump(mode="json"),
        {name: hashed(path) for name, path in files.items()},
        [
            job.toolchain.name,
            job.toolchain.env,
            job.toolchain.forms,
            asdict(job.toolchain.limits),
            this_platform(),
        ],
        program(),
    ]
    calibrates = job.target.precision == "int8"
    baseline: list[object] = [
        origin.sha256,
        origin.weights,
        recipe,
        [hashed(path) for path in samples],
        calibrates,
    ]
    pipeline = None
    if job.reference:
        named = backends.get(job.toolchain.backend).pipeline_config(job.options)
        pipeline = files[named] if named else tensorflow.pipeline_beside(uri, model)
        baseline += [job.reference.digest, source.outputs, source.signature]
        baseline += [hashed(pipeline)] if pipeline else []
    hashes = digests.of_data(baseline), digests.of_data(settings)
    return Fingerprint(
        model, origin, samples, files, *hashes, stamps, tensorflow.is_saved_model(uri), pipeline
    )


def _may_have_weight_files(model: Path) -> bool:
    """A tensor names its file under the key `location`, and a search for that is quicker than parsing."""
    tail = b""
    with model.open("rb") as file:
        while chunk := file.read(1 << 18):
            if b"location" in tail + chunk:
                return True
            tail = chunk[-8:]
    return False


def option_files(job: Job) -> dict[str, Path]:
    names = backends.get(job.toolchain.backend).files(job.options)
    files = {name: sources.local_path(name, job.folder) for name in names}
    for path in files.values():
        if not path.is_file():
            raise UsageError(f"{path} does not exist. A path in `options` is relative to its recipe.")
    return files


@cache
def program() -> str:
    """Its code rather than its version number, which installs from git share between commits."""
    code = sorted(Path(orchestrator.__file__).parent.rglob("*.py"))
    return digests.of_data([path.read_text(encoding="utf-8") for path in code])
