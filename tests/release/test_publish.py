"""Releases in a folder, in SeaweedFS and in a real registry."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest
import requests

from orchestrator.errors import ConvertError, UsageError
from orchestrator.publish import publish, pull
from tests.release.outputs import cell, contents, finish, noise
from tests.release.servers import program
from tests.support import Project, dense


class Place:
    """A destination, with a way in behind convert's back."""

    def __init__(self, kind, request, tmp_path):
        self.kind, self.server, self.url = kind, None, str(tmp_path / "releases")
        if kind == "s3":
            self.server, self.url = request.getfixturevalue("seaweed"), request.getfixturevalue("s3")
        if kind == "oci":
            self.server, self._name = request.getfixturevalue("registry"), f"zoo/{tmp_path.name.strip('_')}"
            self.url = f"oci://{self.server.host}/{self._name}"

    def has_begun(self, sha256):
        if self.kind == "oci":
            return requests.head(f"http://{self.server.host}/v2/{self._name}/blobs/sha256:{sha256}").ok
        if self.kind == "s3":
            return self.server.files.exists(f"{self.url}/blobs/sha256/{sha256}")
        return any(Path(self.url).glob(".convert-*/release"))

    def overwrite(self, name, sha256, content):
        if self.kind == "s3":
            key = f"v1/{name}" if name == "index.json" else f"blobs/sha256/{sha256}"
            self.server.files.pipe_file(f"{self.url}/{key}", content)
        else:
            (self.server.blob(sha256) if self.server else Path(self.url, "v1", name)).write_bytes(content)


@pytest.fixture(params=["folder", "s3", "oci"])
def place(request, tmp_path):
    return Place(request.param, request, tmp_path)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("converted"))
    assert all(result.ok for result in project.run(project.recipe(dense(), ["openvino", "onnxruntime"])))
    return project


def test_what_is_pulled_is_what_was_converted(converted, place, project):
    assert "Published 2 artifacts" in project.cli("publish", converted.out, place.url, "--version", "1.0")
    project.cli("pull", place.url, "--target", "openvino")
    pull(place.url, version="1.0", target="onnxruntime", out=project.folder / "models")
    for label in ("model/openvino", "model/onnxruntime"):
        made, got = converted.manifest(label), contents(project.folder / "models" / label)
        told = json.loads(got.pop("manifest.json"))
        assert got == {file.path: (converted.out / label / file.path).read_bytes() for file in made.files}
        for provenance in ("source", "toolchain", "repairs", "errors"):
            assert told[provenance] == made.model_dump(mode="json")[provenance]


def test_a_version_never_changes(place, tmp_path):
    one, same, other = (tmp_path / name for name in ("one", "same", "other"))
    finish(one, [cell(one, "a/t", {"model.xml": b"one", "deep/empty.bin": b""})])
    finish(same, [cell(same, "a/t", {"model.xml": b"one", "deep/empty.bin": b""}, seconds=9, latency_ms=3)])
    finish(other, [cell(other, "a/t", {"model.xml": b"other"})])
    assert publish(one, place.url, version="v1").is_new
    assert not publish(same, place.url, version="v1").is_new
    with pytest.raises(ConvertError, match="with other content"):
        publish(other, place.url, version="v1")
    assert (pull(place.url, out=tmp_path / "got") / "model.xml").read_bytes() == b"one"

    derived = [publish(out, place.url).index.version for out in (one, same, other)]
    assert derived[0] == derived[1] != derived[2]
    with pytest.raises(UsageError, match=f"several releases.*{derived[2]}"):
        pull(place.url, out=tmp_path / "got")


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_one_of_several_publishers_wins_a_version(kind, request, tmp_path):
    place, outs = Place(kind, request, tmp_path), [tmp_path / str(number) for number in range(5)]
    for out in outs:
        finish(out, [cell(out, "a/t", {"one": noise(out.name), "two": noise(out.name * 2)})])

    def won(out):
        with suppress(ConvertError):
            return publish(out, place.url, version="v1").is_new

    with ThreadPoolExecutor(len(outs)) as pool:
        [winner] = [out for out, it in zip(outs, pool.map(won, outs), strict=True) if it]
    got = pull(place.url, out=tmp_path / "got")
    assert all((got / name).read_bytes() == (winner / "a/t" / name).read_bytes() for name in ("one", "two"))


def test_a_file_that_was_tampered_with_is_refused(place, tmp_path):
    out, content = tmp_path / "out", noise(place.url)
    finish(out, [manifest := cell(out, "a/t", {"model.ort": content})])
    (out / "a/t/model.ort").write_bytes(content[::-1])
    with pytest.raises(ConvertError, match="changed since the run"):
        publish(out, place.url, version="v1", allow_failures=True)

    (out / "a/t/model.ort").write_bytes(content)
    assert publish(out, place.url, version="v1").is_new
    place.overwrite("a/t/model.ort", manifest.files[0].sha256, content[::-1])
    with pytest.raises(ConvertError, match="nothing was pulled"):
        pull(place.url, out=tmp_path / "got")
    assert not contents(tmp_path / "got")


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"fp32"', b'"int8"'), (b'"model.ort"', b'"../../m.t"'), (b'"v1"', b'"v2"'), (b"}\n", b"  ")],
)
def test_a_damaged_index_is_refused(place, tmp_path, old, new):
    out = tmp_path / "out"
    finish(out, [cell(out, "a/t", {"model.ort": noise(place.url)})])
    text = publish(out, place.url, version="v1").index.encode()
    place.overwrite("index.json", sha256(text).hexdigest(), text.replace(old, new))
    with pytest.raises(ConvertError, match="is damaged"):
        pull(place.url, out=tmp_path / "got")


# The real command, which stops in its tracks when it comes to copy its third file.
PAUSING_PUBLISHER = """
import os, signal, sys
from orchestrator.__main__ import main

def pause(event, arguments):
    if event == "shutil.copyfile" and str(arguments[0]).endswith("part-2"):
        os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(pause)
main()
"""


@pytest.mark.parametrize(
    ("kind", "victim"),
    [
        ("folder", "publisher"),
        ("s3", "publisher"),
        ("oci", "publisher"),
        ("oci", "server"),
        pytest.param("s3", "server", marks=pytest.mark.slow),
    ],
)
def test_a_kill_midway_shows_no_release_and_a_rerun_completes_it(kind, victim, request, project):
    place = Place(kind, request, project.folder)
    files = {f"part-{n}": noise(f"{place.url}{n}", 200_000) for n in range(4)}
    finish(project.out, [manifest := cell(project.out, "a/t", files)])
    command = [sys.executable, "-c", PAUSING_PUBLISHER, "publish", project.out, place.url, "--version", "v1"]
    publisher = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert os.WIFSTOPPED(os.waitpid(publisher.pid, os.WUNTRACED)[1]), publisher.stdout.read()
    has_begun = place.has_begun(manifest.files[1].sha256)
    (publisher if victim == "publisher" else place.server).kill()
    publisher.send_signal(signal.SIGCONT)
    printed = publisher.communicate()[0]
    if victim == "server":
        place.server.start()
        assert publisher.returncode == 1 and printed.startswith("error: Cannot"), printed

    assert has_begun
    with pytest.raises(ConvertError, match="holds no release"):
        pull(place.url, version="v1", out=project.folder / "got")
    assert publish(project.out, place.url, version="v1").is_new
    got = contents(pull(place.url, out=project.folder / "got"))
    assert {name: got[name] for name in files} == files
    assert kind != "folder" or [path.name for path in Path(place.url).iterdir()] == ["v1"]


def test_only_what_a_recipe_accepts_is_released(tmp_path):
    out, releases = tmp_path / "out", tmp_path / "releases"
    cell(out, "stale/t")
    manifests = [
        cell(out, "a/verified"),
        cell(out, "a/accepted", status="built", verify="optional"),
        cell(out, "a/built", status="built"),
        cell(out, "a/failed", status="failed"),
        cell(out, "a/unavailable", status="unavailable"),
    ]
    with pytest.raises(ConvertError, match=r"Nothing was published.*--allow-failures"):
        publish(finish(out, manifests), releases)
    assert not releases.exists()
    published = publish(out, releases, version="v1", allow_failures=True)
    assert sorted(contents(releases / "v1")) == ["a/accepted/model.ort", "a/verified/model.ort", "index.json"]
    assert len(published.left_out) == 3

    cell(out, "a/verified", status="built")  # a later run, whose report was lost
    with pytest.raises(ConvertError, match="does not agree"):
        publish(out, releases, allow_failures=True)


@pytest.mark.parametrize(
    ("destination", "version", "message"),
    [
        ("releases", "../v1", "cannot be a version"),
        ("releases", "", "cannot be a version"),
        ("releases", "mine", "is in the way"),
        ("ftp://127.0.0.1/zoo", "v1", "kept in a folder"),
        ("oci://user:hunter2@127.0.0.1/zoo", "v1", "docker login"),
        ("oci://127.0.0.1/zoo:v1", "v1", "goes in --version"),
        ("s3://key:hunter2@bucket/zoo", "v1", "Credentials go in"),
    ],
)
def test_a_wrong_destination_is_explained(tmp_path, monkeypatch, destination, version, message):
    monkeypatch.chdir(tmp_path)
    Path("releases/mine").mkdir(parents=True)
    with pytest.raises(ConvertError, match=message) as raised:
        publish(finish(Path("out"), [cell(Path("out"), "a/t")]), destination, version=version)
    assert "hunter2" not in str(raised.value)


def test_pull_replaces_no_file_of_the_users(tmp_path):
    publish(finish(tmp_path / "out", [cell(tmp_path / "out", "a/t")]), tmp_path / "releases")
    (mine := tmp_path / "got/a/t/model.ort").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(ConvertError, match="is in the way"):
        pull(tmp_path / "releases", out=tmp_path / "got")
    assert mine.read_text() == "mine"


def test_the_oras_client_reads_a_release_as_the_folder_would_be(converted, registry, tmp_path):
    oras = program("oras")
    for destination in (f"oci://{registry.host}/for-oras", tmp_path / "releases"):
        publish(converted.out, destination, version="v1")
    reference = f"{registry.host}/for-oras:v1"
    subprocess.run([oras, "pull", "--plain-http", reference, "--output", tmp_path / "oras"], check=True)
    assert contents(tmp_path / "oras") == contents(tmp_path / "releases/v1")
