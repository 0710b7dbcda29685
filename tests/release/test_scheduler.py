"""Jobs side by side: within their slots, past failures, and on from an interruption."""

import json
import threading
import time
from dataclasses import replace

import pytest

from orchestrator import scheduler
from orchestrator.errors import ConvertError, UsageError
from orchestrator.graph import files
from orchestrator.job import repaired, runner
from orchestrator.job.memory import Memory
from orchestrator.job.runner import Runner
from orchestrator.normalize.pipeline import Repaired
from orchestrator.plan import plan
from orchestrator.publish import publish
from orchestrator.report.merge import merge
from orchestrator.store import disk
from orchestrator.store.cache import Cache
from tests.release.outputs import cell, contents, finish
from tests.support import dense, wait_until


class Gauge:
    """The most that was ever held at once."""

    def __init__(self):
        self.held, self.peak = [], 0

    def hold(self, amount=1):
        self.held.append(amount)
        self.peak = max(self.peak, sum(self.held))
        time.sleep(0.02)
        self.held.remove(amount)


def test_jobs_side_by_side_share_the_cores_and_one_alone_has_all(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_cores", lambda: 8)
    share = runner.Runner(tmp_path, Cache(tmp_path))._share_of_cores
    with share("a") as first, share("b") as second, share("c") as third:
        assert (first, second, third) == (0, 4, 2)
    with share("d") as alone:
        assert alone == 0


def test_gpu_jobs_take_turns_and_hold_up_no_other(project):
    [job] = plan([project.recipe(dense(), ["onnxruntime"])])
    jobs = [replace(job, name=f"n{n}", toolchain=replace(job.toolchain, gpu=n < 6)) for n in range(12)]
    gpu, cpu, cpu_began = Gauge(), Gauge(), threading.Event()

    class Counting(Runner):
        def _produce(self, job, blank, worker, shared):
            assert cpu_began.wait(60) if job.toolchain.gpu else not cpu_began.set()
            (gpu if job.toolchain.gpu else cpu).hold()
            return blank, False

    report = scheduler.run_all(jobs, Counting(project.out, Cache(project.cache)), at_once=3, gpu_slots=1)
    assert [(result.recipe, result.reason) for result in report.results] == [(job.name, None) for job in jobs]
    assert gpu.peak == 1 and cpu.peak <= 3


def test_memory_is_never_lent_twice_and_a_giant_runs_alone():
    memory, gauge = Memory(1000), Gauge()

    def job(mib):
        with memory.holding(mib):
            gauge.hold(min(mib, 1000))

    threads = [threading.Thread(target=job, args=[mib]) for mib in (400, 400, 5000, 400, 700, 200, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert gauge.peak == 1000


def test_a_graph_is_repaired_once_for_targets_that_ask_the_same(project):
    project.recipe(dense(), ["onnxruntime"])
    calls = []

    def repair():
        calls.append(1)
        return Repaired(files.load(project.folder / "model.onnx"), ["opset: lowered"], {"x": "a"})

    first, second, _ = (repaired.once(project.folder, asked, repair) for asked in ("same", "same", "other"))
    assert len(calls) == 2 and first.model is not second.model
    assert (second.repairs, second.names, len(second.model.graph)) == (first.repairs, first.names, 2)


@pytest.fixture
def zoo(project):
    """Three recipes, of which the second fails."""
    recipes = [project.recipe(dense(n), ["onnxruntime"], name) for n, name in enumerate("abc")]
    (project.folder / "b.onnx").write_text("no model")
    return recipes


def test_a_failure_stops_the_others_only_if_asked(project, zoo):
    printed = project.cli("run", ".", "--jobs", "1", "--fail-fast", exit_code=1)
    assert "1 verified, 1 failed, 1 not run" in printed
    assert json.loads((project.out / "report.json").read_text())["skipped"] == ["c/onnxruntime"]
    with pytest.raises(ConvertError, match=r"c/onnxruntime \(not run\)"):
        publish(project.out, project.folder / "releases")
    assert [result.status for result in project.run(zoo)] == ["verified", "failed", "verified"]


def test_a_killed_run_goes_on_where_it_stopped(project):
    recipes = [project.recipe(dense(n), ["onnxruntime"], f"n{n}") for n in range(4)]
    (third := project.out / "n2/onnxruntime").mkdir(parents=True)
    with disk.locked(third):  # the run cannot get past it
        run = project.start("run", ".", "--jobs", "1")
        wait_until(lambda: len(list(Cache(project.cache).entries())) == 2, 600)
        run.kill()
        run.communicate()
    assert not (project.out / "report.json").exists()
    results = project.run(recipes)
    assert all(result.ok for result in results)
    assert [result.cached for result in results] == [True, True, False, False]


def test_shards_merge_into_the_release_of_a_whole_run(project):
    recipes = [project.recipe(dense(n), ["onnxruntime"], f"n{n}") for n in range(3)]
    project.run(recipes)
    shards = [project.folder / f"shard-{n}" for n in range(1, 5)]
    for number, out in enumerate(shards, 1):
        project.run(recipes, out=out, shard=f"{number}/4")
    with pytest.raises(ConvertError, match="only shard 1/4"):
        publish(shards[0], project.folder / "releases", allow_failures=True)
    with pytest.raises(ConvertError, match="Shard 2/4 is missing"):
        merge([shards[0], *shards[2:]], project.folder / "merged")
    assert "3 verified" in project.cli("merge", *shards, "--out", "merged")
    assert contents(project.folder / "merged/n1") == contents(project.out / "n1")
    assert publish(project.folder / "merged", project.folder / "releases").is_new
    assert not publish(project.out, project.folder / "releases").is_new


def test_merging_prefers_the_machine_that_could_and_refuses_doubles_and_damage(tmp_path):
    cpu, gpu, again, out = (tmp_path / name for name in ("cpu", "gpu", "again", "out"))
    finish(cpu, [cell(cpu, "a/trt", status="unavailable"), cell(cpu, "a/ort")])
    finish(gpu, [cell(gpu, "a/trt")])
    finish(again, [cell(again, "a/trt")])
    assert merge([cpu, gpu], out).ok and merge([gpu, cpu], out).ok
    with pytest.raises(ConvertError, match="is in both"):
        merge([gpu, again], out)
    with pytest.raises(UsageError, match="one of the folders"):
        merge([cpu, gpu], gpu)
    (gpu / "a/trt/model.ort").write_text("other")
    with pytest.raises(ConvertError, match="changed since the run"):
        merge([cpu, gpu], out)
