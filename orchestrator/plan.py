"""From recipes to jobs, with everything checked that needs no model, engine or network."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orchestrator import backends, sources, toolchains, zoo
from orchestrator.backends import tensorflow
from orchestrator.errors import UsageError, suggest
from orchestrator.manifest import Shard
from orchestrator.recipe import Input, Recipe, Target
from orchestrator.recipe.document import Document, Keys
from orchestrator.recipe.inputs import parse_shapes
from orchestrator.store import digests
from orchestrator.store.results import RUN_FILES
from orchestrator.toolchains import Toolchain
from orchestrator.zoo import Given


@dataclass(frozen=True)
class Job:
    """One model for one target."""

    name: str  # the recipe's
    folder: Path  # what the recipe's paths are relative to
    recipe: Recipe
    target: Target
    toolchain: Toolchain
    options: Any
    locked_weights: dict[str, str] = field(default_factory=dict)
    reference: Toolchain | None = None  # runs the original model, where that is not ONNX

    @property
    def label(self) -> str:
        return f"{self.name}/{self.target.label}"


def plan(
    given: Iterable[Given], targets: Sequence[str] = (), shapes: Sequence[str] = (), names: Sequence[str] = ()
) -> list[Job]:
    """`targets` picks among a recipe's targets, and gives a bare model its own; `names` picks among recipes.

    All problems are reported.
    """
    jobs: list[Job] = []
    origins = dict.fromkeys((*RUN_FILES, ""), "the output folder's own files")
    written, problems = zoo.read(given, targets)
    for entry in written:
        document = entry.document
        try:
            for name, recipe in entry.recipes():
                if other := origins.get(name.casefold()):
                    message = f"'{name}' is taken by {other}. Give this recipe another `name`."
                    raise document.error(("name",), message)
                origins[name.casefold()] = document.origin
                jobs.extend(_jobs(document, _with_shapes(recipe, shapes), name, entry.folder))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("\n".join(dict.fromkeys(problems)))
    jobs = _named(jobs, names) if names else jobs
    return _select(jobs, targets) if targets else jobs


def take_shard(jobs: Sequence[Job], which: str) -> tuple[list[Job], Shard]:
    """The share of the jobs that `which`, such as 2/8, names. A recipe's targets mostly stay together."""
    given = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", which)
    number, count = map(int, given.groups()) if given else (0, 0)
    if not 1 <= number <= count:
        raise UsageError(f"--shard {which}: give this shard's number, from 1, and the count, as in 2/8.")
    labels = sorted(job.label for job in jobs)
    share = {label for place, label in enumerate(labels) if place * count // len(labels) == number - 1}
    record = Shard(number=number, count=count, zoo=digests.of_data(labels))
    return [job for job in jobs if job.label in share], record


def _with_shapes(recipe: Recipe, shapes: Sequence[str]) -> Recipe:
    inputs = dict(recipe.inputs)
    for name, shape in parse_shapes(shapes).items():
        inputs[name] = inputs.get(name, Input()).model_copy(update={"shape": shape})
    return recipe.model_copy(update={"inputs": inputs})


def _jobs(document: Document, recipe: Recipe, name: str, folder: Path) -> Iterator[Job]:
    source = recipe.source
    if sources.is_remote(source.uri) and (problem := sources.why_unusable(source.uri, source.sha256)):
        raise document.error(("source",), problem)
    labels: set[str] = set()
    reference = toolchains.get(tensorflow.TOOLCHAIN) if tensorflow.is_source(source.uri, folder) else None
    for index, target in enumerate(recipe.targets):
        at = ("targets", index)
        if target.label.casefold() in labels:
            raise document.error(at, f"two targets are called '{target.label}'. Give one of them a `name`.")
        if target.precision == "int8" and not recipe.samples:
            raise document.error(at, "int8 is calibrated on real inputs, never on noise. Add `samples`.")
        if target.bake and not recipe.preprocess:
            raise document.error((*at, "bake"), "there is nothing to bake. Add a `preprocess` block.")
        labels.add(target.label.casefold())
        toolchain, options = _configure(document, at, target)
        if reference:
            toolchain = backends.get(toolchain.backend).for_tensorflow(toolchain, options)
        yield Job(name, folder, recipe, target, toolchain, options, reference=reference)


def _configure(document: Document, at: Keys, target: Target) -> tuple[Toolchain, Any]:
    try:
        toolchain = toolchains.get(target.toolchain)
    except UsageError as error:
        raise document.error((*at, "toolchain"), str(error)) from None
    if target.precision not in toolchain.precisions:
        choices = " or ".join(toolchain.precisions)
        raise document.error(
            (*at, "precision"), f"{toolchain.name} has no {target.precision}. Use {choices}."
        )
    if target.image:
        toolchain = replace(toolchain, image=target.image, local_image=None)
        if not toolchain.limits_fit_any_image:  # its version is anybody's guess
            toolchain = replace(toolchain, limits=replace(toolchain.limits, max_ir=None, max_opset=None))
    backend = backends.get(toolchain.backend)
    options = document.validate(backend.Options, target.options, (*at, "options"))
    try:
        return backend.check(toolchain, target.precision, options), options
    except ValueError as error:
        raise document.error((*at, "options"), str(error)) from None


def _named(jobs: list[Job], patterns: Sequence[str]) -> list[Job]:
    known = {job.name for job in jobs}
    chosen: set[str] = set()
    for pattern in patterns:
        if not (matches := [pattern] if pattern in known else fnmatch.filter(known, pattern)):
            raise UsageError(f"No recipe is named '{pattern}'. {suggest(pattern, sorted(known))}")
        chosen.update(matches)
    return [job for job in jobs if job.name in chosen]


def _select(jobs: list[Job], targets: Sequence[str]) -> list[Job]:
    def names(job: Job) -> set[str]:
        return {job.target.label.lower(), job.target.toolchain}

    known = sorted({name for job in jobs for name in names(job)})
    for target in targets:
        if target.lower() not in known:
            raise UsageError(f"No recipe has the target '{target}'. {suggest(target, known)}")
    return [job for job in jobs if names(job) & {target.lower() for target in targets}]
