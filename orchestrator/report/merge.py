"""Joining the output folders of several runs, such as the shards of a CI matrix."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator import report as reports
from orchestrator.errors import ConvertError, UsageError
from orchestrator.manifest import Report, Result, Shard
from orchestrator.store import output
from orchestrator.store.results import read_manifest, read_report


def merge(folders: Sequence[Path], out: Path) -> Report:
    """Copy every result to `out`, hashes checked, and write one report of them all."""
    runs = {folder: read_report(folder) for folder in dict.fromkeys(path.resolve() for path in folders)}
    if out.resolve() in runs:
        raise UsageError(f"{out} is one of the folders to merge. Choose another with --out.")
    _require_every_shard(run.shard for run in runs.values() if run.shard)
    chosen = _choose(runs)
    manifests = {label: read_manifest(folder, result) for label, (folder, result) in chosen.items()}
    reports.prepare(out)
    reports.withdraw(out)
    for label, (folder, _) in chosen.items():
        try:
            output.deliver(manifests[label], folder / label, out / label)
        except output.EntryChanged:
            raise ConvertError(f"{folder / label} lacks some of its files. Copy the whole folder.") from None
    skipped = {label for run in runs.values() for label in run.skipped} - set(chosen)
    report = Report(results=[chosen[label][1] for label in sorted(chosen)], skipped=sorted(skipped))
    reports.write(report, out)
    return report


def _require_every_shard(shards: Iterable[Shard]) -> None:
    splits: dict[tuple[str, int], set[int]] = {}
    for shard in shards:
        splits.setdefault((shard.zoo, shard.count), set()).add(shard.number)
    for (_, count), present in splits.items():
        if missing := next((number for number in range(1, count + 1) if number not in present), None):
            raise ConvertError(
                f"Shard {missing}/{count} is missing. Add its folder; if it is here, it ran other recipes "
                "or filters than the rest."
            )


def _choose(runs: dict[Path, Report]) -> dict[str, tuple[Path, Result]]:
    """A job that was `unavailable` on one machine gives way to its result from another."""
    chosen: dict[str, tuple[Path, Result]] = {}
    for folder, run in runs.items():
        for result in run.results:
            if result.dir not in chosen or chosen[result.dir][1].status == "unavailable":
                chosen[result.dir] = (folder, result)
            elif result.status != "unavailable":
                raise ConvertError(
                    f"{result.dir} is in both {chosen[result.dir][0]} and {folder}. "
                    "Run each job once: divide them with --shard, --recipe or --target."
                )
    return chosen
