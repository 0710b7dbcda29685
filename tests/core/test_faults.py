"""Each fault ends in a right result or one clear message, leaves nothing behind, and the next run succeeds."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import onnx
import pytest

from orchestrator import executors, toolchains
from orchestrator.cli import app
from orchestrator.progress import Progress
from orchestrator.store import disk
from orchestrator.store.cache import Cache, is_whole
from tests.core.endless import endless
from tests.support import dense, lacking, need, noise, onnx_model, processes_with, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
TOOLCHAIN = "onnxruntime-1.15"


@pytest.fixture
def home(project, monkeypatch):
    """A CONVERT_HOME of this test's own, with the toolchain installed already."""
    need(TOOLCHAIN)
    executors.prepare(toolchains.get(TOOLCHAIN), "venv", print)
    home = project.folder / "home"
    home.mkdir()
    (home / "toolchains").symlink_to(disk.home() / "toolchains")
    monkeypatch.setenv("CONVERT_HOME", str(home))
    return home


def zoo(project, count):
    return [project.recipe(dense(number), [TOOLCHAIN], f"m{number}") for number in range(count)]


def workers(home):
    return processes_with(str(home / "work"))


def assert_recovers(project, home, recipes):
    wait_until(lambda: not workers(home))
    for path in project.out.glob("*/*/manifest.json"):
        manifest = project.manifest(path.parent.relative_to(project.out))
        assert manifest.status == "failed" or is_whole(manifest, path.parent)
    assert {result.status for result in project.run(recipes)} == {"verified"}
    assert not [path for path in project.folder.rglob(".convert-*") if path.is_file() or any(path.iterdir())]


class On(Progress):
    """Does something once, when a job comes to a step."""

    def __init__(self, words, action):
        self.words, self.action = words, action

    def step(self, label, doing, log=None):
        if self.words in doing and self.action:
            action, self.action = self.action, None
            action()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_runs_that_are_ended_at_random_moments(project, home, ending):
    recipes, moments = zoo(project, 6), random.Random(ending)
    for _ in range(3):
        process = project.start("run", *recipes, "--force", "--jobs", "1")
        process.stdout.readline()  # the first job is done, and the rest follow quickly
        time.sleep(moments.uniform(0, 0.4))
        process.send_signal(ending)
        assert "Traceback" not in process.communicate()[0]
    assert_recovers(project, home, recipes)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_that_is_ended_inside_the_original_model_leaves_no_process(project, home, ending):
    process = project.start("run", project.recipe(endless(), [TOOLCHAIN]), "--verbose")
    assert any("running the original" in line for line in process.stdout)
    process.send_signal(ending)
    assert "Traceback" not in process.communicate()[0]
    assert_recovers(project, home, zoo(project, 1))


def test_two_runs_share_a_cache_and_an_output_folder_while_it_is_pruned(project, home):
    recipes = zoo(project, 8)
    runs = [project.start("run", *recipes, "--jobs", "1") for _ in range(2)]
    while any(run.poll() is None for run in runs):
        app(["cache", "prune", "--cache", str(project.cache)], standalone_mode=False)
        time.sleep(0.05)
    for run in runs:
        assert "8 verified" in (printed := run.communicate()[0]), printed
    assert_recovers(project, home, recipes)


def test_a_model_that_is_replaced_during_its_job(project, home):
    [recipe] = zoo(project, 1)
    swap = On("running the original", lambda: onnx.save(dense(seed=9), project.folder / "m0.onnx"))
    [result] = project.run(recipe, progress=swap)
    assert result.status == "failed" and "changed while it was being converted" in result.reason
    assert not list(Cache(project.cache).entries())
    assert_recovers(project, home, recipe)


def test_a_crash_of_onnxruntime_costs_one_job(project, home):
    def crash():
        [worker] = set(workers(home)) & set(processes_with("orchestrator.job.worker"))
        os.kill(worker, signal.SIGSEGV)

    recipes = zoo(project, 2)
    first, second = project.run(recipes, progress=On("running the original", crash))
    assert (first.status, second.status) == ("failed", "verified")
    assert "crashed (Segmentation fault) while running the original model" in first.reason
    assert_recovers(project, home, recipes)


@pytest.fixture
def small_disk(project):
    folder = project.folder / "disk"
    folder.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]).returncode:
        lacking("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("where", ["out", "cache", "work"])
def test_a_full_disk(project, home, small_disk, where):
    wide = onnx_model("(float[1, 512] x) => (float[1, 1024] y) { y = MatMul(x, w) }", w=noise(512, 1024))
    recipe = project.recipe(wide, [TOOLCHAIN])
    link = home / "work" if where == "work" else project.folder / where
    link.symlink_to(small_disk)
    printed = project.cli("run", recipe, exit_code=0 if where == "cache" else 1)
    assert printed.count("No space left on device. Free some space") == 1
    assert shutil.disk_usage(small_disk).used < 200_000
    link.unlink()
    assert_recovers(project, home, recipe)


def test_a_read_only_output_folder_is_refused_before_any_work(project, home, small_disk):
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    printed = project.cli("run", *zoo(project, 1), "--out", small_disk, exit_code=2)
    assert "Read-only file system" in printed and not (home / "work").exists()


def test_an_interrupted_install_is_not_taken_for_a_toolchain(project, monkeypatch):
    need(TOOLCHAIN)
    monkeypatch.setenv("CONVERT_HOME", str(project.folder / "home"))
    process = project.start("toolchains", "install", TOOLCHAIN)
    wait_until(lambda: list(project.folder.glob("home/toolchains/*/*/lib/*/site-packages/numpy")))
    process.kill()
    process.communicate()
    assert project.convert(dense(), TOOLCHAIN).status == "verified"


def test_an_installer_ends_with_the_run_that_started_it(tmp_path):
    install = "from orchestrator.executors import installer; installer.run('sleep', '600', env={'AT': %r})"
    process = subprocess.Popen([sys.executable, "-c", install % str(tmp_path)])
    wait_until(lambda: processes_with(f"AT={tmp_path}"))
    process.kill()
    process.wait()
    wait_until(lambda: not processes_with(f"AT={tmp_path}"))


def test_odd_names_reach_no_shell_and_leave_no_folder(project):
    need(TOOLCHAIN, "openvino")
    model = dense()
    names = {"x": "-in put,'a':\"0\" $(touch hacked)", "y": "../../\u51fa\u529b; touch hacked"}
    model.graph.input[0].name = model.graph.node[0].input[0] = names["x"]
    model.graph.output[0].name = model.graph.node[1].output[0] = names["y"]
    odd = type(project)(project.folder / "-a b,'c':\"d\" \u6a21\u578b $(touch hacked)")
    odd.folder.mkdir()
    for result in odd.run(odd.recipe(model, [TOOLCHAIN, "openvino"], "-my model: 1,2")):
        manifest = odd.manifest(result.dir)
        assert manifest.status == "verified", manifest.reason
        assert [manifest.inputs[0].name, manifest.outputs[0].name] == list(names.values())
    assert list(project.folder.iterdir()) == [odd.folder] and not list(project.folder.rglob("hacked"))


def test_a_huge_input_is_refused_before_it_is_made(project):
    need(TOOLCHAIN)
    model = onnx_model("(float[N, M] x) => (float[N, M] y) { y = Relu(x) }")
    manifest = project.convert(model, TOOLCHAIN, inputs={"x": {"shape": [100_000, 100_000]}})
    assert "more than 268,435,456 elements" in manifest.reason
