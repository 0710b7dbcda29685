"""A recipe's YAML as plain data that remembers its lines, so that errors can point at them."""

import re
import unicodedata
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass, field
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.errors import UsageError, suggest

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # counted with every alias expanded
_MAX_PROBLEMS = 20

# What usually lies behind a line that YAML cannot read.
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r'".*\\': "Write a path with forward slashes.",
    r"^\s*```": "Remove the code fence.",
    r"^---": "A file holds one recipe.",
    r"[:-] +\*\S*[./]": "Put a pattern that starts with * in quotes.",
}
# YAML takes these for letters, so they would quietly change which key a line belongs to.
_FALSE_SPACE = re.compile(r"[ -]*+(?:[\w.-]+:)?[\xa0\u2002-\u200b\u202f\u3000]")
# What \n, \t and their like turn into between double quotes.
_ESCAPED = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")

Keys = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    origin: str
    data: Any = None
    places: dict[Keys, str] = field(default_factory=dict)  # where each value stands, as file:line

    def validate(self, schema: type[Model], data: Any, at: Keys = ()) -> Model:
        """Check `data`, which stands at the keys `at`, and report everything that is wrong with it."""
        try:
            return schema.model_validate(data)
        except ValidationError as error:
            problems: dict[Keys, str] = {}
            for problem in error.errors():
                problems.setdefault(self._written((*at, *problem["loc"]), problem), _explain(problem))
            lines = [str(self.error(*problem)) for problem in problems.items()]
            more = [f"{self.origin}: and {len(lines) - _MAX_PROBLEMS} more."] if lines[_MAX_PROBLEMS:] else []
            raise UsageError("\n".join(lines[:_MAX_PROBLEMS] + more)) from None

    def error(self, keys: Keys, message: str) -> UsageError:
        known = (keys[:length] for length in range(len(keys), -1, -1))
        place = next((self.places[prefix] for prefix in known if prefix in self.places), self.origin)
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
        return UsageError(": ".join(filter(None, (place, path, message))))

    def over(self, base: "Document") -> "Document":
        """This document, with whatever it leaves out taken from `base`. Mappings merge; lists do not."""
        replaced: set[Keys] = set()

        def merge(below: Any, above: Any, keys: Keys) -> Any:
            if not (isinstance(below, dict) and isinstance(above, dict)):
                replaced.add(keys)
                return above
            return below | {key: merge(below.get(key), value, (*keys, key)) for key, value in above.items()}

        data = merge(base.data, self.data, ())
        inherited = {
            keys: place
            for keys, place in base.places.items()
            if not any(keys[:length] in replaced for length in range(len(keys)))
        }
        return Document(self.origin, data, inherited | self.places)

    def _written(self, keys: Keys, problem: ErrorDetails) -> Keys:
        """Drop the steps that pydantic adds for the members of a union."""
        while self.places and keys and keys not in self.places and problem["type"] != "missing":
            keys = keys[:-1]
        return keys


def parse(content: bytes, origin: str) -> Document:
    if len(content) > MAX_BYTES:
        raise UsageError(f"{origin}: a recipe has at most 1 MiB. Is this file really a recipe?")
    document = Document(origin)
    try:
        text = content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        _refuse_false_spaces(text, origin)
        _limit_depth(text, origin)
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        written = [*text.splitlines(), "", ""][line][:1000]
        hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, written))
        hint = next(hints, "Check the indentation, quotes and brackets up to here.")
        problem = str(error.problem).removeprefix("but ")
        raise UsageError(f"{origin}:{line + 1}: not valid YAML: {problem}. {hint}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise UsageError(f"{origin}: not readable as text. Save the recipe as UTF-8.") from None
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(
            f"{origin}: a recipe needs `source:` and `targets:`, with a space after the colon. "
            "`convert init MODEL` writes one."
        )
    document.data = _build(root, (), root, document)
    return document


def _refuse_false_spaces(text: str, origin: str) -> None:
    for number, line in enumerate(text.splitlines(), 1):
        if found := _FALSE_SPACE.match(line):
            name = unicodedata.name(found[0][-1]).lower()
            raise UsageError(f"{origin}:{number}: column {found.end()} holds a {name}. Type a plain space.")


def _limit_depth(text: str, origin: str) -> None:
    """The C composer recurses, so deep nesting must be stopped before it gets there."""
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise UsageError(f"{origin}: nested more than {MAX_DEPTH} levels deep. Flatten the recipe.")


def _build(node: yaml.Node, keys: Keys, label: yaml.Node, document: Document) -> Any:
    document.places[keys] = f"{document.origin}:{label.start_mark.line + 1}"
    if len(keys) > MAX_DEPTH:
        raise document.error(keys[:1], f"its aliases nest more than {MAX_DEPTH} levels deep. Write them out.")
    if len(document.places) > MAX_VALUES:
        limit = f"a recipe has at most {MAX_VALUES:,} values, with its aliases expanded."
        raise document.error(keys[:1], f"{limit} Large tensors belong in `samples`.")
    if isinstance(node, yaml.SequenceNode):
        return [_build(item, (*keys, index), item, document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        entries = _entries(node, document.origin, {}).items()
        return {name: _build(value, (*keys, name), key, document) for name, (key, value) in entries}
    style = getattr(node, "style", None)
    if style == '"' and _ESCAPED.search(node.value):
        message = "between double quotes a backslash starts an escape. Write a path with forward slashes."
        raise document.error(keys, message)
    return node.value if style else _plain_value(node.value)


_Entries = dict[str, tuple[yaml.Node, yaml.Node]]


def _entries(mapping: yaml.Node, origin: str, seen: dict[int, _Entries]) -> _Entries:
    """A mapping's keys and values, with those that `<<` merges in."""
    if id(mapping) in seen:
        return seen[id(mapping)]
    seen[id(mapping)] = merged = {}
    own: _Entries = {}
    for key, value in mapping.value:
        place = f"{origin}:{key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise UsageError(f"{place}: a key must be plain text. Put it in quotes.")
        if key.value in own:
            first = own[key.value][0].start_mark.line + 1
            raise UsageError(f"{place}: duplicate key '{key.value}', first given on line {first}. Keep one.")
        if key.value != "<<":
            own[key.value] = (key, value)
            continue
        for base in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
            if not isinstance(base, yaml.MappingNode) or len(seen) > MAX_DEPTH:
                raise UsageError(f"{place}: `<<` merges up to {MAX_DEPTH} mappings, as in `<<: *defaults`.")
            merged.update(_entries(base, origin, seen))
    merged.update(own)
    return merged


def _plain_value(text: str) -> Any:
    """Type a scalar only where nothing is lost: YAML 1.1 would read `1.10` as 1.1 and `no` as false."""
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,19})", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and str(float(text)) == text:
        return float(text)
    return {"": None, "~": None, "null": None, "true": True, "false": False}.get(text.lower(), text)


def _explain(problem: ErrorDetails) -> str:
    if problem["type"] == "missing":
        return "this is required. Add it."
    if problem["type"] == "literal_error":
        choices = re.split(r", | or ", problem["ctx"]["expected"].replace("'", ""))
        return f"'{problem['input']}' is not allowed. {suggest(str(problem['input']), choices)}"
    if problem["type"] == "string_type":
        return "expected text here. Put it in quotes."
    if problem["type"] == "too_long":
        return "expected at most {max_length} values, not {actual_length}.".format_map(problem["ctx"])
    if problem["type"] in ("model_type", "dict_type"):
        return "expected `key: value` lines here."
    return problem["msg"].removeprefix("Value error, ").removesuffix(".") + "."
