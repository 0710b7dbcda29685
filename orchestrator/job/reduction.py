"""Taking a repaired graph to fp16 or int8, with as few layers left in fp32 as keeps its answers."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import onnx_ir as ir

from orchestrator.errors import ModelError, RepairRefused
from orchestrator.graph import files
from orchestrator.job.bench import Bench
from orchestrator.job.candidate import Candidate
from orchestrator.job.fingerprint import program
from orchestrator.job.order import Order
from orchestrator.limits import Limits
from orchestrator.manifest import Kept, Reduction
from orchestrator.normalize.cures import with_repairs
from orchestrator.normalize.nodes import label
from orchestrator.plan import Job
from orchestrator.precision import risks, study
from orchestrator.precision.reducer import Halver, Quantizer, Reducer
from orchestrator.store import digests, disk
from orchestrator.verify.compare import tolerance_for

_PER_CHANNEL_OPSET = 13


def form_of(job: Job) -> str | None:
    """None where the vendor's tool reduces the precision on its own."""
    return job.toolchain.forms.get(job.target.precision)


def first_limits(job: Job) -> Limits:
    """The quantizer needs batch normalization folded into the weights before it."""
    limits = job.toolchain.limits
    if job.target.precision != "int8" or not form_of(job):
        return limits
    opset = max(limits.min_opset or 0, _PER_CHANNEL_OPSET)
    return with_repairs(replace(limits, min_opset=opset), "weights-as-inputs", "simplify")


def reduced(bench: Bench, candidate: Candidate, graph: str, first_rung: int) -> Candidate | None:
    """On the first rung from this one whose simulation keeps the answers. `graph` is the candidate's hash."""
    job, tuning = bench.order.job, replace(candidate, baseline=candidate.baseline.for_tuning())
    precision, form = job.target.precision, form_of(job)
    if not form or candidate.tensorflow or (precision, candidate.baseline.precision) == ("int8", "int8"):
        return None if first_rung else candidate
    folder = disk.fresh(bench.order.folder / "reduction")
    tolerance = tolerance_for(precision, job.target.tolerance)
    memo = partial(_memo, bench.order, graph)
    reducer = (Halver if precision == "fp16" else Quantizer)(
        candidate.model, form, tuning.samples, tolerance, folder, memo
    )

    def holds(kept: Collection[str]) -> bool:
        files.save(reducer.simulated(candidate.model, {*reducer.layers} - {*kept}), folder / "trial.onnx")
        return tuning.compare(folder / "trial.onnx", precision, job.target.tolerance).verdict != "mismatch"

    # Where only weights are halved, the artifact itself tells as quickly as a simulation.
    trusted = isinstance(reducer, Halver) and not reducer.rounds_arithmetic and not first_rung
    bench.tell("calibrating" if precision == "int8" else "measuring ranges")
    try:
        for rung, kept in islice(enumerate(reducer.rungs()), first_rung, None):
            if trusted or candidate.baseline.unrunnable or holds(kept):
                return _on_rung(tuning, reducer, rung, kept, candidate)
            bench.tell(f"choosing layers to keep in fp32 ({len(kept)} are too few)")
    except ModelError as error:
        raise RepairRefused(f"{precision} needs the model's own values, and {error}") from None
    if first_rung:
        return None
    raise RepairRefused(
        f"The model misses its tolerance even with no layer in {precision}. Widen `tolerance`."
    )


def _on_rung(
    tuning: Candidate, reducer: Reducer, rung: int, kept: dict[str, str], candidate: Candidate
) -> Candidate:
    nodes = [node for node in candidate.model.graph if study.key(node) in kept]
    record = Reduction(
        form=reducer.form,
        kept=[Kept(node=label(node), reason=kept[study.key(node)]) for node in nodes],
        share=_share(
            candidate.model, {*reducer.layers} - {*kept} if isinstance(reducer, Quantizer) else None, kept
        ),
    )
    if isinstance(reducer, Quantizer):
        record.calibration_samples = len(tuning.baseline.chosen)
    return replace(candidate, model=reducer.applied(kept), reduction=record, kept=nodes, rung=rung)


def _share(model: ir.Model, only: Collection[str] | None, kept: Collection[str]) -> float:
    """Of the weights' elements, those that do not stay fp32."""
    stay = (node for node in model.graph if study.key(node) in kept or (only and study.key(node) not in only))
    sizes = {id(tensor): tensor.size for node in stay for tensor in risks.stored_floats(node)}
    total = sum(tensor.size for tensor in files.tensors(model) if tensor.dtype.is_floating_point())
    return round(1 - sum(sizes.values()) / total, 4) if total else 1


def _memo(order: Order, graph: str, topic: str, compute: Callable[[], Any]) -> Any:
    """Measurements are shared by the targets and runs that have the same graph and samples."""
    if order.lessons is None:
        return compute()
    path = (
        order.lessons
        / "calibrations"
        / digests.of_data([topic, graph, order.fingerprint.baseline, program()])
    )
    if not order.force:
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
    measured = compute()
    with suppress(OSError):
        disk.write_whole(path, json.dumps(measured))
    return measured
