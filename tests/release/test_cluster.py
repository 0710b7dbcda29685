"""A zoo on a real Ray cluster of two nodes, which cannot see the project's folder."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

from orchestrator.cluster import connected
from orchestrator.job.runner import Runner
from orchestrator.store.cache import Cache
from tests.core.endless import endless
from tests.release.outputs import contents
from tests.release.servers import HOST, RAY_VARIABLES, RayCluster, free_ports
from tests.support import Project, dense, noise, onnx_model, processes_with, wait_until


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    """A model with a weight file and samples, one that is repaired, two that fail, and plain ones."""
    project = Project(tmp_path_factory.mktemp("zoo"))
    (project.folder / "models").mkdir()
    onnx.save(dense(), project.folder / "models/big.onnx", save_as_external_data=True, location="big.data")
    for number in range(2):
        np.savez(project.folder / f"models/{number}.npz", x=noise(1, 32, seed=number))
    project.recipe(project.folder / "models/big.onnx", ["onnxruntime"], "big", samples="models/*.npz")
    project.recipe(dense(1, ir=10), ["onnxruntime", "onnxruntime-1.15"], "new")
    project.recipe(onnx_model("(float[1, n] x) => (float[1, n] y) { y = Relu(x) }"), ["onnxruntime"], "open")
    project.recipe("missing.onnx", ["onnxruntime"], "missing")
    for number in range(2, 6):
        project.recipe(dense(number), ["onnxruntime"], f"plain-{number}")
    return project


@pytest.fixture(scope="module")
def cluster(zoo, tmp_path_factory):
    with RayCluster(tmp_path_factory.mktemp("ray"), hidden=zoo.folder) as server:
        yield server


@pytest.fixture(scope="module")
def local(zoo, cluster):
    zoo.run(zoo.folder)
    return outcome(zoo)


def outcome(project):
    return [(it["dir"], it["status"], it["repairs"], it["reason"]) for it in project.report()]


def conversions_on(cluster, node):
    """The processes that work on a job there."""
    return set(processes_with(f"TMPDIR={cluster.folder / node}/work"))


@contextmanager
def frozen_job(cluster, node):
    """Stop the first conversion there in its tracks. Gives the id of the Ray worker that waits for it."""
    job = min(wait_until(lambda: conversions_on(cluster, node) & set(processes_with("job.worker")), 300))
    os.kill(job, signal.SIGSTOP)
    try:
        yield int(Path(f"/proc/{job}/stat").read_text().rpartition(")")[2].split()[1])
    finally:
        with suppress(ProcessLookupError):
            os.kill(job, signal.SIGCONT)


@pytest.mark.slow
def test_fail_fast_cancels_what_is_on_the_cluster(zoo, cluster, local):
    chosen = [zoo.recipe(endless(), ["onnxruntime"], ".endless"), "open.yaml", "--jobs", "2", "--fail-fast"]
    printed = zoo.cli("run", *chosen, "--cluster", cluster.address, env=RAY_VARIABLES, exit_code=1)
    assert "1 failed, 1 not run" in printed
    wait_until(lambda: not conversions_on(cluster, "head") and not conversions_on(cluster, "second"))


@pytest.mark.slow
def test_a_machine_outside_the_cluster_comes_in_as_a_ray_client(zoo, cluster, local):
    address = cluster.client_address
    printed = zoo.cli("run", ".", "--force", "--cluster", address, env=RAY_VARIABLES, exit_code=1)
    assert outcome(zoo) == local and "7 verified" in printed, printed


def test_a_zoo_ends_as_it_does_locally_even_if_a_worker_and_a_node_are_killed(zoo, cluster, local):
    """The last to use this cluster, which it leaves with one node."""
    assert [status for _, status, _, _ in local].count("verified") == 7
    made = contents(zoo.out / "big")["onnxruntime/model.required_operators.config"]
    wait_until(lambda: not conversions_on(cluster, "head") and not conversions_on(cluster, "second"))
    run = zoo.start("run", ".", "--force", "--cluster", cluster.address, env=RAY_VARIABLES)
    with frozen_job(cluster, "head") as ray_worker, frozen_job(cluster, "second"):
        assert run.poll() is None
        os.kill(ray_worker, signal.SIGKILL)
        os.kill(cluster.raylet("second"), signal.SIGKILL)
    printed = run.communicate(timeout=600)[0]
    assert outcome(zoo) == local and "Traceback" not in printed, printed
    assert not any(result["cached"] for result in zoo.report())
    assert contents(zoo.out / "big")["onnxruntime/model.required_operators.config"] == made
    wait_until(lambda: not conversions_on(cluster, "second"))


GPU_JOBS = """
import sys
from dataclasses import replace
from orchestrator import api

planned = api.plan
api.plan = lambda *asked: [replace(it, toolchain=replace(it.toolchain, gpu=True)) for it in planned(*asked)]
for result in api.run(".", cluster=sys.argv[1], cache="cache", executor="venv").results:
    print(result.status, result.cached)
"""


@pytest.mark.slow
def test_gpu_jobs_go_to_the_gpu_node_and_are_cached_there(project, tmp_path_factory, monkeypatch):
    """The GPU is a claim and a stand-in for nvidia-smi; the placing is Ray's own."""
    tools = tmp_path_factory.mktemp("bin")
    (tools / "nvidia-smi").write_text("#!/bin/sh\necho 'Pretend GPU, 8.6, 550.0'\n")
    (tools / "nvidia-smi").chmod(0o755)
    for number in range(3):
        project.recipe(dense(number), ["onnxruntime"], f"n{number}")
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    with RayCluster(tmp_path_factory.mktemp("ray"), hidden=project.folder) as cluster:
        command = [sys.executable, "-c", GPU_JOBS, cluster.address]
        for expected in ("verified False\n", "verified True\n"):
            printed = subprocess.check_output(
                command, cwd=project.folder, env=os.environ | RAY_VARIABLES, text=True
            )
            assert printed == expected * 3
        assert len(list(cluster.folder.glob("second/cache/results/*"))) == 3
        assert not list(cluster.folder.glob("head/cache/results/*"))
    assert "Pretend GPU" in project.manifest("n0/onnxruntime").toolchain.gpu


def test_an_address_that_leads_nowhere_is_explained(project):
    pytest.importorskip("ray")
    project.recipe(dense(), ["onnxruntime"])
    address = f"{HOST}:{free_ports(1)[0]}"
    assert "No Ray cluster answers" in project.cli("run", ".", "--cluster", address, exit_code=1)
    assert "give HOST:6379" in project.cli("run", ".", "--cluster", "head", exit_code=2)


def test_a_join_that_ray_aborts_is_tried_again(project, monkeypatch):
    ray, faults = pytest.importorskip("ray"), [ConnectionAbortedError("Starting Ray client server failed.")]
    joined = []

    def init(address, **_):
        if faults:
            raise faults.pop()
        joined.append(address)

    monkeypatch.setattr(ray, "init", init)
    with connected("auto", Runner(project.out, Cache(project.cache))):
        assert joined == ["auto"]
