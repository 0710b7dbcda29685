"""A release's `index.json`: what it holds, with checksums and provenance. It has no date, so it is reproducible."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from orchestrator.errors import ConvertError, UsageError
from orchestrator.manifest import File, Manifest, Record
from orchestrator.store import digests
from orchestrator.store.cache import is_sound

INDEX = "index.json"

# How the artifact came about, which differs from one run to the next.
_OF_THE_RUN = {"key", "records", "attempts", "latency_ms", "seconds"}


class Index(Record):
    format: Literal[1] = 1
    version: str
    artifacts: list[Manifest]

    @classmethod
    def of(cls, manifests: Sequence[Manifest], version: str | None) -> "Index":
        artifacts = [Manifest(**manifest.model_dump(exclude=_OF_THE_RUN)) for manifest in manifests]
        index = cls(version=version or "", artifacts=sorted(artifacts, key=label))
        index.version = version or index.content[:16]
        return index

    @classmethod
    def read(cls, text: bytes, version: str, where: str) -> "Index":
        with suppress(ValueError, RecursionError):
            index, data = cls.model_validate_json(text), json.loads(text)
            checks_out = data.pop("checksum", None) == digests.of_data(data) and index.version == version
            if checks_out and all(it.ok and is_sound(it) for it in index.artifacts):
                return index
        raise ConvertError(
            f"The index of {version} in {where} is damaged, or is not one that this version of convert reads. "
            "Use another version."
        )

    def encode(self) -> bytes:
        data = json.loads(self.model_dump_json(exclude={"artifacts": {"__all__": _OF_THE_RUN}}))
        return (json.dumps(data | {"checksum": digests.of_data(data)}, indent=2) + "\n").encode()

    @property
    def content(self) -> str:
        """A hash of what users get. The same artifacts, measured again on another machine, are the same release."""
        told = {"recipe", "target", "status", "files", "inputs", "outputs"}
        return digests.of_data([[it.model_dump(include=told), it.source.sha256] for it in self.artifacts])

    def files(self) -> Iterator[tuple[str, File]]:
        """Each file, with its path in an output folder."""
        return ((f"{label(it)}/{file.path}", file) for it in self.artifacts for file in it.files)


def label(manifest: Manifest) -> str:
    return f"{manifest.recipe}/{manifest.target}"


def is_version(name: str) -> bool:
    """What suits a folder, an S3 key and an OCI tag alike."""
    return re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII) is not None


def require_version(name: str) -> None:
    if not is_version(name):
        raise UsageError(f"'{name}' cannot be a version. Use up to 128 letters, digits, '.', '_' and '-'.")
