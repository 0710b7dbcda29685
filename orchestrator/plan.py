"""From recipes to jobs, with everything checked that needs no model, engine or network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orchestrator import backends, sources, toolchains
from orchestrator.errors import UsageError, suggest
from orchestrator.manifest import REPORT
from orchestrator.recipe import Input, Recipe, Target
from orchestrator.recipe.document import MAX_BYTES, Document, Keys, parse
from orchestrator.recipe.inputs import parse_shapes
from orchestrator.toolchains import Toolchain

Given = Recipe | str | Path  # a recipe, its file, a folder of them, or a model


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

    @property
    def label(self) -> str:
        return f"{self.name}/{self.target.label}"


def plan(given: Iterable[Given], targets: Sequence[str] = (), shapes: Sequence[str] = ()) -> list[Job]:
    """`targets` picks among a recipe's targets, and gives a bare model its own. All problems are reported."""
    jobs: list[Job] = []
    problems: list[str] = []
    origins: dict[str, str] = {}
    for item in _expand(given):
        try:
            document, folder, stem = _read(item, targets)
            recipe = _with_shapes(document.validate(Recipe, document.data), shapes)
            name = recipe.name or stem.lstrip(".")
            if name.casefold() in (*origins, REPORT, ""):
                other = origins.get(name.casefold(), "the output folder's own files")
                raise document.error(
                    ("name",), f"'{name}' is taken by {other}. Give this recipe another `name`."
                )
            origins[name.casefold()] = document.origin
            jobs.extend(_jobs(document, recipe, name, folder))
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("\n".join(problems))
    return _select(jobs, targets) if targets else jobs


def _expand(given: Iterable[Given]) -> Iterator[Given]:
    seen: set[Path] = set()
    for item in given:
        if isinstance(item, Recipe) or sources.is_remote(str(item)):
            yield item
            continue
        paths = [Path(item)]
        if Path(item).is_dir():
            paths = [path for path in sorted(Path(item).rglob("*")) if _is_recipe(path.relative_to(item))]
            if not paths:
                raise UsageError(f"{item} holds no recipe (*.yaml). `convert init MODEL` writes one.")
        for path in paths:
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield path


def _is_recipe(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not any(part.startswith(".") for part in path.parts)


def _read(item: Given, targets: Sequence[str]) -> tuple[Document, Path, str]:
    """A recipe's document, the folder that its paths start from, and its default name."""
    if isinstance(item, Recipe):
        stem = Path(sources.public(item.source.uri)).stem
        return Document(f"the recipe for {stem}", item), Path.cwd(), stem
    origin = sources.public(str(item))
    path = Path(origin)
    if sources.is_remote(origin) or path.suffix.lower() == ".onnx":
        if not targets:
            raise UsageError(f"{origin} is a model, not a recipe. Say what to make of it: --target openvino")
        data = {"source": str(item), "targets": list(dict.fromkeys(targets))}
        return Document(origin, data), Path.cwd(), path.stem
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_BYTES + 1), origin), path.absolute().parent, path.stem
    except OSError as error:
        raise UsageError(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from None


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
    for index, target in enumerate(recipe.targets):
        at = ("targets", index)
        if target.label.casefold() in labels:
            raise document.error(at, f"two targets are called '{target.label}'. Give one of them a `name`.")
        if target.precision == "int8" and not recipe.samples:
            raise document.error(at, "int8 is calibrated on real inputs, never on noise. Add `samples`.")
        labels.add(target.label.casefold())
        yield Job(name, folder, recipe, target, *_configure(document, at, target))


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
        toolchain = replace(toolchain, image=target.image)
        if not toolchain.limits_fit_any_image:  # its version is anybody's guess
            toolchain = replace(toolchain, limits=replace(toolchain.limits, max_ir=None, max_opset=None))
    backend = backends.get(toolchain.backend)
    options = document.validate(backend.Options, target.options, (*at, "options"))
    try:
        return backend.check(toolchain, target.precision, options), options
    except ValueError as error:
        raise document.error((*at, "options"), str(error)) from None


def _select(jobs: list[Job], targets: Sequence[str]) -> list[Job]:
    def names(job: Job) -> set[str]:
        return {job.target.label.lower(), job.target.toolchain}

    known = sorted({name for job in jobs for name in names(job)})
    for target in targets:
        if target.lower() not in known:
            raise UsageError(f"No recipe has the target '{target}'. {suggest(target, known)}")
    return [job for job in jobs if names(job) & {target.lower() for target in targets}]
