"""A fault that nothing cured, as files fit for the vendor's bug tracker."""

import zipfile
from pathlib import Path

import numpy as np
import yaml

from orchestrator.graph import files
from orchestrator.job.candidate import prepare
from orchestrator.job.localize.search import Fault
from orchestrator.plan import Job
from orchestrator.samples.generate import Sample
from orchestrator.store import disk

COMMAND = "convert run repro/recipe.yaml"

_README = """\
{toolchain} {version} fails on minimal.onnx: {failure}

inputs.npz holds its inputs, several samples stacked, and expected.npz what onnxruntime answers to them.
../logs/bisection.log has the converter's exact commands and output. To see it again, from the folder above:

    {command}
"""


def write(fault: Fault, job: Job, folder: Path) -> None:
    disk.fresh(folder)
    candidate = prepare(fault.piece, fault.limits)
    files.save(candidate.model, folder / "minimal.onnx")
    answers = (
        {candidate.names.get(name, name): array for name, array in each.items()}
        for each in fault.piece.answers
    )
    for name, samples in (("inputs", list(candidate.samples())), ("expected", list(answers))):
        _save_stacked(folder / f"{name}.npz", samples)
    target = job.target.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    target |= {"budget": {"attempts": 1, "probes": 0}}
    recipe = {"name": "minimal", "source": "minimal.onnx", "samples": "inputs.npz", "targets": [target]}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False), encoding="utf-8")
    about = {"toolchain": job.toolchain.name, "version": job.toolchain.version, "command": COMMAND}
    (folder / "README.txt").write_text(
        _README.format(failure=fault.failure.message, **about), encoding="utf-8"
    )


def _save_stacked(path: Path, samples: list[Sample]) -> None:
    # Not numpy.savez, which takes a tensor called "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name in samples[0]:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(
                    member,
                    np.stack(
                        [sample[name] for sample in samples if sample[name].shape == samples[0][name].shape]
                    ),
                )
