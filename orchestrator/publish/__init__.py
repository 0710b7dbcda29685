"""Releasing a run's artifacts, and getting one back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrator.errors import ConvertError, UsageError, suggest
from orchestrator.manifest import Manifest, Report
from orchestrator.publish import triton
from orchestrator.publish.destination import Destination
from orchestrator.publish.folder import Folder
from orchestrator.publish.index import INDEX, Index, is_version, label, require_version
from orchestrator.publish.s3 import S3
from orchestrator.store import bucket, digests, disk, output
from orchestrator.store.results import read_manifest, read_report


@dataclass(frozen=True)
class Published:
    index: Index
    is_new: bool  # false if the same release was there already
    left_out: list[str]


def publish(
    out: str | Path, destination: str | Path, *, version: str | None = None, allow_failures: bool = False
) -> Published:
    """Release what a run verified, and what it built where the recipe accepts that."""
    out, where = Path(out), str(destination)
    store = _open(where)
    if version is not None:
        require_version(version)
    report = read_report(out)
    left_out = [f"{it.dir} ({it.status})" for it in report.results if not it.ok]
    left_out += [f"{name} (not run)" for name in report.skipped]
    _require_fit(report, out, [] if allow_failures else left_out)
    index = Index.of([read_manifest(out, result) for result in report.results if result.ok], version)

    if is_new := (text := store.index(index.version)) is None:
        store.release(index, out)
        text = store.index(index.version)  # another publisher may have been quicker
    if Index.read(text or b"", index.version, where).content != index.content:
        raise ConvertError(
            f"{where} has a version {index.version} already, with other content. "
            "A release never changes: give this one a new --version."
        )
    return Published(index, is_new, left_out)


def pull(
    destination: str | Path,
    *,
    version: str | None = None,
    recipe: str | None = None,
    target: str | None = None,
    out: str | Path = "models",
    layout: Literal["plain", "triton"] = "plain",
) -> Path:
    """Fetch one artifact and check it. Returns its folder."""
    out, where = Path(out), str(destination)
    store = _open(where)
    index = _read_index(store, version, where)
    manifest = _pick(index, recipe, target)
    disk.sweep(out)
    with disk.scratch(out) as scratch:
        staged, folder = scratch / "files", out / label(manifest)
        for file in manifest.files:
            name, path = f"{label(manifest)}/{file.path}", staged / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            if not store.download(index.version, name, file, path) or digests.of_file(path) != file.sha256:
                raise ConvertError(
                    f"{name} of {index.version} in {where} is missing or lacks the SHA-256 in its index, so "
                    "nothing was pulled. Restore the file, or publish a new version."
                )
        if layout == "triton":
            manifest = triton.arrange(manifest, staged, scratch / "triton")
            staged, folder = scratch / "triton", out / triton.model_name(manifest)
        output.deliver(manifest, staged, folder)
    return folder


def _open(where: str) -> Destination:
    if bucket.is_url(where):
        return S3(where)
    if where.startswith("oci://"):
        from orchestrator.publish.oci import Oci

        return Oci(where)
    if "://" in where or not where:
        raise UsageError("Releases are kept in a folder, at s3://bucket/path or at oci://host/repository.")
    return Folder(Path(where))


def _require_fit(report: Report, out: Path, failures: list[str]) -> None:
    if report.shard and report.shard.count > 1:
        share = f"{report.shard.number}/{report.shard.count}"
        raise ConvertError(f"{out} holds only shard {share}. Join the shards with `convert merge` first.")
    if failures:
        raise ConvertError(
            f"Nothing was published, because of {_some(failures)}. "
            "Put that right, or release the rest with --allow-failures."
        )
    if not (released := [result for result in report.results if result.ok]):
        raise ConvertError(f"{out} holds no artifact that may be released. See its report.")
    if any(result.recipe.casefold() == INDEX for result in released):
        raise ConvertError(f"'{INDEX}' is taken by the release's index. Give that recipe another `name`.")


def _read_index(store: Destination, version: str | None, where: str) -> Index:
    if version is not None:
        require_version(version)
    if version is None or (text := store.index(version)) is None:
        if not (versions := sorted(filter(is_version, store.versions()))):
            raise ConvertError(f"{where} holds no release. Check the address.")
        if version is not None:
            raise ConvertError(f"{where} has no version {version}. It has {_some(versions)}.")
        if len(versions) > 1:
            raise UsageError(f"{where} holds several releases. Choose with --version: {_some(versions)}.")
        return _read_index(store, versions[0], where)
    return Index.read(text, version, where)


def _pick(index: Index, recipe: str | None, target: str | None) -> Manifest:
    artifacts = index.artifacts
    for kind, wanted in (("recipe", recipe), ("target", target)):
        known = sorted({getattr(it, kind) for it in artifacts})
        if wanted is not None and wanted not in known:
            raise UsageError(f"Version {index.version} has no {kind} '{wanted}'. {suggest(wanted, known)}")
        artifacts = [it for it in artifacts if wanted in (None, getattr(it, kind))]
    if len(artifacts) != 1:
        raise UsageError(
            f"Choose one artifact with --recipe and --target: {_some(list(map(label, artifacts)))}."
        )
    return artifacts[0]


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
