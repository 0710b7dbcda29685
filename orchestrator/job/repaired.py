"""Repaired graphs, made once for all the targets of a recipe that need the same repairs."""

import json
from collections.abc import Callable
from pathlib import Path

from orchestrator.graph import files
from orchestrator.normalize.pipeline import Repaired
from orchestrator.store import digests, disk


def once(shared: Path, asked: object, repair: Callable[[], Repaired]) -> Repaired:
    """What `repair` gives, unless another target has `asked` the same. The caller may change the model."""
    folder = shared / f"repaired-{digests.of_data(asked)}"
    folder.mkdir(exist_ok=True)
    with disk.locked(folder):
        if (folder / "repairs.json").exists():
            return Repaired(
                files.load(folder / "model.onnx"), *json.loads((folder / "repairs.json").read_bytes())
            )
        repaired = repair()
        if repaired.repairs:
            files.save(repaired.model, folder / "model.onnx")
            disk.write_whole(folder / "repairs.json", json.dumps([repaired.repairs, repaired.names]))
        return repaired
