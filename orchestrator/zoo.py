"""Finding and reading recipes: folders of them, the files that they extend, and patterns of models."""

import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator import sources
from orchestrator.backends import tensorflow
from orchestrator.errors import UsageError
from orchestrator.manifest import MANIFEST, REPORT
from orchestrator.recipe import Recipe
from orchestrator.recipe.document import MAX_BYTES, MAX_DEPTH, Document, parse

Given = Recipe | str | Path  # a recipe, its file, a folder of them, or a model


@dataclass(frozen=True)
class Written:
    """A recipe as its author wrote it, with what it extends merged in."""

    document: Document
    folder: Path  # what its paths are relative to
    stem: str
    file: Path | None = None

    def recipes(self) -> Iterator[tuple[str, Recipe]]:
        """One for each model that it names, with its name."""
        recipe = self.document.validate(Recipe, self.document.data)
        if not self._is_pattern(recipe.source.uri):
            if not (name := recipe.name or self.stem.lstrip(".")).isprintable():
                raise UsageError(f"{self.stem!r} cannot name a folder. Rename the file, or give a `name`.")
            yield name, recipe
            return
        if recipe.source.sha256:
            message = "one hash cannot fit many models. Remove it, and pin them with `convert lock`."
            raise self.document.error(("source", "sha256"), message)
        for model, uri in self._matches(recipe.source.uri):
            name = f"{recipe.name}-{model}" if recipe.name else model
            samples = recipe.samples and recipe.samples.replace("{model}", model)
            own = {"name": name, "source": uri, "samples": samples}
            yield name, self.document.validate(Recipe, dict(recipe) | own)

    def _is_pattern(self, uri: str) -> bool:
        if sources.is_remote(uri) or not glob.has_magic(uri):
            return False
        return not sources.local_path(uri, self.folder).exists()

    def _matches(self, pattern: str) -> Iterator[tuple[str, str]]:
        """A model is named by its path from the first wildcard on, so that no other match changes its name."""
        pattern = os.path.expanduser(pattern)
        fixed = len(list(itertools.takewhile(lambda part: not glob.has_magic(part), Path(pattern).parts)))
        found = sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))
        if not (
            models := [
                uri
                for uri in found
                if (self.folder / uri).is_file() or tensorflow.is_source(uri, self.folder)
            ]
        ):
            message = f"no file matches {pattern} in {self.folder}. Check the pattern."
            raise self.document.error(("source",), message)
        for uri in models:
            yield "-".join(Path(uri).with_suffix("").parts[fixed:]), uri


def read(given: Iterable[Given], targets: Sequence[str]) -> tuple[list[Written], list[str]]:
    """The recipes that could be read, and what is wrong with the others."""
    bases: dict[Path, Document] = {}
    written, problems = [], []
    for item in _expand(given):
        try:
            written.append(_read(item, targets, bases))
        except UsageError as error:
            problems.append(str(error))

    def only_shared_settings(entry: Written) -> bool:
        return entry.file in bases and not {"source", "targets"} <= set(entry.document.data)

    return list(itertools.filterfalse(only_shared_settings, written)), problems


def _expand(given: Iterable[Given]) -> Iterator[Given]:
    seen: set[Path] = set()
    for item in given:
        if isinstance(item, Recipe) or sources.is_remote(str(item)):
            yield item
            continue
        paths = [Path(item)]
        if Path(item).is_dir() and not tensorflow.is_source(str(item)):
            paths = list(_recipes_in(Path(item)))
            if not paths:
                raise UsageError(f"{item} holds no recipe (*.yaml). `convert init MODEL` writes one.")
        for path in paths:
            if (real := path.resolve()) not in seen:
                seen.add(real)
                yield path


def _recipes_in(folder: Path) -> Iterator[Path]:
    """Output folders are passed over, since some artifacts hold YAML of their own."""
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_dir():
            yield from [path] if path.suffix.lower() in (".yaml", ".yml") else []
        elif not (path.is_symlink() or (path / MANIFEST).exists() or (path / REPORT).exists()):
            yield from _recipes_in(path)


def _read(item: Given, targets: Sequence[str], bases: dict[Path, Document]) -> Written:
    if isinstance(item, Recipe):
        stem = Path(sources.public(item.source.uri)).stem
        return Written(Document(f"the recipe for {stem}", item), Path.cwd(), stem)
    origin = sources.public(str(item))
    path = Path(origin)
    if sources.is_remote(origin) or path.suffix.lower() == ".onnx" or tensorflow.is_source(origin):
        if not targets:
            raise UsageError(f"{origin} is a model, not a recipe. Say what to make of it: --target openvino")
        data = {"source": str(item), "targets": list(dict.fromkeys(targets))}
        return Written(Document(origin, data), Path.cwd(), path.stem)
    try:
        return Written(_load(path, bases, ()), path.absolute().parent, path.stem, path.resolve())
    except OSError as error:
        raise UsageError(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from None


def _load(path: Path, bases: dict[Path, Document], extending: tuple[Path, ...]) -> Document:
    """A file, over those that it extends. Of several, a later one wins."""
    with path.open("rb") as file:
        document = parse(file.read(MAX_BYTES + 1), str(path))
    named = document.data.pop("extends", None) or []
    for name in reversed(named if isinstance(named, list) else [named]):
        if not isinstance(name, str) or not name.isprintable() or sources.is_remote(name):
            raise document.error(("extends",), "give the path of a file, or a list of them.")
        name = name.replace("\\", "/")
        base = sources.local_path(name, path.parent)
        if (real := base.resolve()) in extending or len(extending) > MAX_DEPTH:
            raise document.error(("extends",), f"{name} ends up extending itself. Break the circle.")
        try:
            bases[real] = bases.get(real) or _load(base, bases, (*extending, real))
        except OSError as error:
            message = f"cannot read {base}: {error.strerror}. The path is relative to this file."
            raise document.error(("extends",), message) from None
        document = document.over(_inherited(bases[real], os.path.dirname(name), document))
    return document


def _inherited(base: Document, folder: str, heir: Document) -> Document:
    """What `base`, which lies in `folder`, hands down: its paths still lead to the same files."""

    def moved(path: Any) -> Any:
        stays = not isinstance(path, str) or sources.is_remote(path) or path.startswith("~")
        return path if stays else os.path.join(folder, path)

    # A source is taken whole or not at all, so that no model gets the hash of another.
    own = ("name", "source") if "source" in heir.data else ("name",)
    data = {key: value for key, value in base.data.items() if key not in own}
    data |= {key: moved(data[key]) for key in ("source", "samples") if key in data}
    if isinstance(source := data.get("source"), dict) and "uri" in source:
        data["source"] = source | {"uri": moved(source["uri"])}
    return replace(base, data=data)
