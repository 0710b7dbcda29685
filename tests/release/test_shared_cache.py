"""The cache and sources in S3, against SeaweedFS."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest

from orchestrator.store.cache import open_cache
from tests.release.outputs import cell, contents, noise
from tests.release.servers import HOST, SECRET_KEY, empty_home, free_ports
from tests.support import dense

KEY = "a" * 64
TARGETS = ["onnxruntime", {"toolchain": "onnxruntime", "name": "strict", "tolerance": {"relative": 1e-5}}]


def cached(project):
    return [result["cached"] for result in project.report()]


def test_a_new_machine_converts_only_what_changed(project, s3, seaweed):
    for number, name in enumerate("ab"):
        project.recipe(dense(number), TARGETS, name)

    def run(home):
        printed = project.cli("run", ".", "--jobs", "1", "--cache", s3, env={"CONVERT_HOME": str(home)})
        assert SECRET_KEY not in printed

    run(empty_home(project.folder / ".first"))
    assert cached(project) == [False] * 4
    made = contents(project.out / "a")
    project.out.rename(project.folder / ".old")

    run(second := project.folder / ".second")
    assert cached(project) == [True] * 4
    assert contents(project.out / "a") == made
    assert not (second / "toolchains").exists()

    project.recipe(dense(2), TARGETS, "b")
    run(empty_home(project.folder / ".third"))
    assert cached(project) == [True, True, False, False]
    assert not any(SECRET_KEY.encode() in content for content in contents(project.out).values())
    assert "Removed 6 results" in project.cli(
        "cache", "prune", "--cache", s3, env={"CONVERT_HOME": str(second)}
    )
    assert not seaweed.files.glob(f"{s3}/results/*.zip")


@pytest.fixture
def machine(s3, tmp_path, monkeypatch):
    """Opens the shared cache from a new disk. What it says is gathered in `machine.said`."""
    homes = (tmp_path / f"home-{number}" for number in range(100))

    def machine():
        monkeypatch.setenv("CONVERT_HOME", str(next(homes)))
        return open_cache(s3, machine.said.append)

    machine.said = []
    return machine


def put(cache, folder, content=b"weights" * 50):
    cache.put(KEY, cell(folder, "a/t", {"model.ort": content}, key=KEY), folder / "a/t")


def test_many_writers_leave_one_whole_entry(machine, tmp_path):
    versions = [noise(number, 500_000) for number in range(6)]
    caches = [machine() for _ in versions]
    with ThreadPoolExecutor(len(versions)) as pool:
        list(pool.map(put, caches, [tmp_path / str(n) for n in range(6)], versions))
    _, folder = machine().get(KEY)
    assert (folder / "model.ort").read_bytes() in versions and not machine.said


def rewritten(change, extra=()):
    def damage(packed):
        with zipfile.ZipFile(io.BytesIO(packed)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
            new.writestr("manifest.json", json.dumps(json.loads(old.read("manifest.json")) | change))
            for name in ("model.ort", *extra):
                new.writestr(name, old.read("model.ort"))
        return buffer.getvalue()

    return damage


DAMAGE = {
    "empty": lambda packed: b"",
    "cut short": lambda packed: packed[:-40],
    "artifact": lambda packed: packed.replace(b"weights", b"Weights", 1),
    "manifest": lambda packed: packed.replace(b"fp32", b"fp16"),
    "another key": rewritten({"key": "b" * 64}),
    "no files": rewritten({"files": []}),
    "failed": rewritten({"status": "failed"}),
    "wrong hash": rewritten({"files": [{"path": "model.ort", "sha256": "0" * 64, "size": 350}]}),
    "lost log": rewritten({"records": ["logs/attempt-1.log"]}),
    "path outside": rewritten({"records": ["../../../../outside"]}, ["../../../../outside"]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_a_miss_and_is_replaced(machine, s3, seaweed, tmp_path, damage):
    put(machine(), tmp_path / "first")
    entry = f"{s3}/results/{KEY}.zip"
    seaweed.files.pipe_file(entry, DAMAGE[damage](seaweed.files.cat_file(entry)))
    assert machine().get(KEY) is None and "is damaged" in machine.said[0]
    assert not (tmp_path / "outside").exists()
    put(machine(), tmp_path / "second")
    assert machine().get(KEY)


def test_a_result_that_only_this_machine_has_is_shared_when_used(machine, tmp_path):
    shared = machine()
    put(open_cache(None), tmp_path)
    assert shared.get(KEY) and machine().get(KEY)


@pytest.mark.parametrize("fault", ["no server", "wrong key"])
def test_a_failing_bucket_costs_no_result(project, s3, fault):
    project.recipe(dense(), TARGETS)
    env = {"CONVERT_HOME": empty_home(project.folder / ".home"), "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    if fault == "no server":
        env["AWS_ENDPOINT_URL_S3"] = f"http://{HOST}:{free_ports(1)[0]}"
    printed = project.cli("run", "model.yaml", "--jobs", "1", "--cache", s3, env=env)
    assert "2 verified" in printed and "wrong-secret" not in printed
    assert printed.count(f"Cannot read {s3}") == 1


def test_a_source_in_s3_comes_with_its_weights_and_follows_changes(project, s3, seaweed, monkeypatch):
    monkeypatch.setenv("CONVERT_HOME", empty_home(project.folder / ".home"))

    def upload(seed):
        (folder := project.folder / f"upload-{seed}").mkdir()
        onnx.save(dense(seed), folder / "a.onnx", save_as_external_data=True, location="a b.data")
        for name, content in contents(folder).items():
            seaweed.files.pipe_file(f"{s3}/{name}", content)

    recipes = [project.recipe(f"{s3}/{name}.onnx", ["onnxruntime"], name) for name in ("a", "gone")]
    upload(0)
    first, gone = project.run(recipes)
    assert first.ok and "there is no such object" in gone.reason
    assert list(project.manifest(first.dir).source.weights) == ["a b.data"]
    assert project.run(recipes[0])[0].cached
    upload(1)
    [changed] = project.run(recipes[0])
    assert changed.ok and not changed.cached
