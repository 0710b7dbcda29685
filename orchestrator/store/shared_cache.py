"""A cache that machines share: one zip for each result in a bucket, behind this machine's own cache.

An object is replaced whole, so any number of writers are safe. A zip checks each member, the manifest too.
"""

import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.manifest import MANIFEST, Manifest
from orchestrator.store import disk
from orchestrator.store.bucket import Bucket, BucketError, Unreachable, is_url
from orchestrator.store.cache import Cache, Entry, is_sound, is_whole


class SharedCache(Cache):
    """A bucket that fails costs time, never a result: `say` is told, and the run goes on."""

    def __init__(self, url: str, say: Callable[[str], None]) -> None:
        if not is_url(url):
            raise UsageError(f"--cache takes a folder or s3://bucket/path, not {url.partition(':')[0]}://.")
        self._bucket, self._local = Bucket(url), Cache()
        self.location, self.lessons = self._bucket.url, self._local.lessons
        self._say = say
        self._said: set[str] = set()
        self._reachable = True

    def get(self, key: str) -> tuple[Manifest, Path] | None:
        entry = self._local.get(key)
        if self._reachable:
            with self._forgiving():
                if entry is None:
                    self._pull(key)
                elif not self._bucket.tag(_name(key)):
                    self._push(key, *entry)
        return entry or self._local.get(key)

    def put(self, key: str, manifest: Manifest, folder: Path) -> None:
        self._local.put(key, manifest, folder)
        if self._reachable and (entry := self._local.get(key)):
            with self._forgiving():
                self._push(key, *entry)

    def remove(self, key: str) -> None:
        self._bucket.remove(_name(key))

    def entries(self) -> Iterator[Entry]:
        """S3 knows when an object was written, not when it was last read."""
        for name, found in self._bucket.listing("results").items():
            if re.fullmatch(r"[0-9a-f]{64}\.zip", name):
                yield Entry(name.removesuffix(".zip"), found["size"], found["LastModified"].timestamp())

    def _push(self, key: str, manifest: Manifest, folder: Path) -> None:
        with disk.scratch(disk.home() / "work") as scratch:
            with zipfile.ZipFile(scratch / "entry.zip", "w", strict_timestamps=False) as archive:
                for name in (MANIFEST, *manifest.paths):
                    archive.write(folder / name, name)
            self._bucket.upload(scratch / "entry.zip", _name(key))

    def _pull(self, key: str) -> None:
        with disk.scratch(disk.home() / "work") as scratch:
            if not self._bucket.download(_name(key), scratch / "entry.zip"):
                return
            manifest = _unpack(scratch / "entry.zip", scratch / key)
            if manifest and manifest.key == key and is_whole(manifest, scratch / key):
                self._local.put(key, manifest, scratch / key)
            else:
                self._say(f"{self.location}/{_name(key)} is damaged, so it is made again.")

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except BucketError as error:
            if isinstance(error, Unreachable):
                self._reachable = False
            if str(error) not in self._said:
                self._said.add(str(error))
                self._say(f"{error} Going on with this machine's cache.")


def _name(key: str) -> str:
    return f"results/{key}.zip"


def _unpack(packed: Path, folder: Path) -> Manifest | None:
    try:
        with zipfile.ZipFile(packed) as archive:
            # We compress nothing, so nothing unpacks to more than was downloaded.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                return None
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if not is_sound(manifest):
                return None
            for name in manifest.paths:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(name) as member, (folder / name).open("wb") as file:
                    shutil.copyfileobj(member, file)
            return manifest
    except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError):
        return None
