"""Releases in a bucket: files under their hashes, then `<version>/index.json`, which only one writer can create.

Two publishers that race for a version thus cannot mix their files.
"""

from pathlib import Path

from orchestrator.manifest import File
from orchestrator.publish.destination import snapshots
from orchestrator.publish.index import INDEX, Index
from orchestrator.store.bucket import Bucket


class S3:
    def __init__(self, url: str) -> None:
        self._bucket = Bucket(url)

    def versions(self) -> list[str]:
        folders = [name for name, entry in self._bucket.listing("").items() if entry["type"] == "directory"]
        return [name for name in folders if self._bucket.tag(f"{name}/{INDEX}")]

    def index(self, version: str) -> bytes | None:
        return self._bucket.read(f"{version}/{INDEX}")

    def release(self, index: Index, out: Path) -> None:
        # A blob that is there already may be damaged, and only reading it back would tell.
        for file, copy in snapshots(index, out):
            self._bucket.upload(copy, _blob(file))
        self._bucket.create(f"{index.version}/{INDEX}", index.encode())

    def download(self, version: str, name: str, file: File, path: Path) -> bool:
        return self._bucket.download(_blob(file), path)


def _blob(file: File) -> str:
    return f"blobs/sha256/{file.sha256}"
