"""Releases in an OCI registry, as ORAS artifacts: a layer for each file, and the version as the tag, set last."""

import hashlib
import json
import re
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import requests

from orchestrator.errors import ConvertError, UsageError
from orchestrator.manifest import File
from orchestrator.publish.destination import snapshots
from orchestrator.publish.index import INDEX, Index
from orchestrator.publish.registry import Registry

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_RELEASE = "application/vnd.model-convert.release.v1"
_INDEX = "application/vnd.model-convert.index.v1+json"
# A registry hides a tag whose type is not asked for, and we would then replace it.
_ANY_MANIFEST = (
    _MANIFEST,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)


class Oci:
    def __init__(self, url: str) -> None:
        host, name = r"[\w.-]+|\[[0-9a-f:]+\]", r"[a-z0-9]+(?:[._-]+[a-z0-9]+)*"
        if not (parts := re.fullmatch(rf"oci://((?:{host})(?::\d+)?)/({name}(?:/{name})*)/?", url)):
            raise UsageError(
                "Write a registry as oci://host/repository, in lower case. The tag goes in --version, "
                "and credentials in `docker login`."
            )
        self._url, self._registry = url, Registry(*parts.groups())

    def versions(self) -> list[str]:
        tags: list[str] = []
        page: str | None = "tags/list"
        while page and (response := self._registry.ask("GET", page, may_lack=True)).ok:
            try:
                tags += response.json()["tags"] or []
            except (ValueError, LookupError, TypeError):
                raise self._registry.fault("its answer is no list of tags") from None
            page = response.links.get("next", {}).get("url")
        return tags

    def index(self, version: str) -> bytes | None:
        accepted = {"Accept": ", ".join(_ANY_MANIFEST)}
        response = self._registry.ask("GET", f"manifests/{version}", may_lack=True, headers=accepted)
        if not response.ok:
            return None
        try:
            [digest] = [
                layer["digest"] for layer in response.json()["layers"] if layer["mediaType"] == _INDEX
            ]
            [digest] = re.findall(r"^sha256:[0-9a-f]{64}$", digest)
        except (ValueError, LookupError, TypeError):
            raise ConvertError(
                f"{self._url}:{version} is no release of convert's. Use another version."
            ) from None
        return self._registry.ask("GET", f"blobs/{digest}").content

    def release(self, index: Index, out: Path) -> None:
        for file, copy in snapshots(index, out):
            with copy.open("rb") as content:
                self._upload(file, content)
        layers = [_layer(self._upload_bytes(index.encode()), _INDEX, INDEX)]
        layers += [_layer(file, "application/octet-stream", name) for name, file in index.files()]
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "artifactType": _RELEASE,
            "config": _layer(self._upload_bytes(b"{}"), "application/vnd.oci.empty.v1+json"),
            "layers": layers,
            "annotations": {"org.opencontainers.image.version": index.version},
        }
        # Registries have no "create if absent", so look again at the last moment.
        if self.index(index.version) is None:
            body = BytesIO(json.dumps(manifest).encode())
            self._registry.ask("PUT", f"manifests/{index.version}", body, headers={"Content-Type": _MANIFEST})

    def download(self, version: str, name: str, file: File, path: Path) -> bool:
        with self._registry.ask("GET", f"blobs/sha256:{file.sha256}", may_lack=True, stream=True) as response:
            try:
                with path.open("wb") as written:
                    written.writelines(response.iter_content(1 << 20))
            except requests.RequestException:
                raise self._registry.fault("the download broke off") from None
            return response.ok

    def _upload_bytes(self, content: bytes) -> File:
        file = File(path="", sha256=hashlib.sha256(content).hexdigest(), size=len(content))
        self._upload(file, BytesIO(content))
        return file

    def _upload(self, file: File, content: IO[bytes]) -> None:
        digest = f"sha256:{file.sha256}"
        if self._registry.ask("HEAD", f"blobs/{digest}", may_lack=True).ok:
            return
        if not (location := self._registry.ask("POST", "blobs/uploads/").headers.get("Location")):
            raise self._registry.fault("it gave no address to upload to")
        binary = {"Content-Type": "application/octet-stream"}
        body = content if file.size else None  # requests would send an empty file chunked
        self._registry.ask("PUT", location, body, params={"digest": digest}, headers=binary)


def _layer(file: File, media_type: str, title: str | None = None) -> dict[str, Any]:
    layer = {"mediaType": media_type, "digest": f"sha256:{file.sha256}", "size": file.size}
    return layer | ({"annotations": {"org.opencontainers.image.title": title}} if title else {})
