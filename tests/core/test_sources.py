"""Remote sources, from a server on loopback, and the lock file."""

import hashlib
import json
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import onnx
import pytest

from orchestrator import sources
from orchestrator.errors import ModelError
from tests.support import dense, need, wait_until

TARGETS = ["onnxruntime-1.15"]


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        if self.server.cut_short:
            self.server.cut_short -= 1
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"half")
            if self.server.stalls:
                self.rfile.read()  # until the other end is gone
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        server.folder, server.url = tmp_path / "site", f"http://127.0.0.1:{server.server_port}"
        server.requests, server.cut_short, server.stalls = [], 0, False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_retried_checked_and_kept(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVERT_HOME", str(tmp_path / "home"))
    (server.folder / "m.onnx").write_bytes(b"content")
    digest, server.cut_short = hashlib.sha256(b"content").hexdigest(), 1
    for _ in range(2):
        assert sources.fetch(f"{server.url}/m.onnx", tmp_path, digest).read_bytes() == b"content"
    assert len(server.requests) == 2
    with pytest.raises(ModelError, match=f"has the SHA-256 {digest}"):
        sources.fetch(f"{server.url}/m.onnx", tmp_path, "0" * 64)
    with pytest.raises(ModelError, match="404") as error:
        sources.fetch(f"{server.url.replace('//', '//me:hunter2@')}/none.onnx?token=hunter2", tmp_path)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_download_is_not_taken_for_the_model(server, project, monkeypatch, ending):
    monkeypatch.setenv("CONVERT_HOME", str(home := project.folder / "home"))
    (server.folder / "m.onnx").write_bytes(b"content")
    server.cut_short, server.stalls = 1, True
    process = project.start("run", project.recipe(f"{server.url}/m.onnx", TARGETS))
    wait_until(lambda: list(home.glob("downloads/*/.convert-*/part")))
    process.send_signal(ending)
    assert "Traceback" not in process.communicate(timeout=120)[0]
    model = sources.fetch(f"{server.url}/m.onnx", project.folder)
    assert model.read_bytes() == b"content" and list(model.parent.iterdir()) == [model]


def test_addresses_that_differ_only_in_their_query_are_different_models(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVERT_HOME", str(tmp_path / "home"))
    (server.folder / "get").write_bytes(b"content")
    assert sources.fetch(f"{server.url}/get?id=1", tmp_path) != sources.fetch(
        f"{server.url}/get?id=2", tmp_path
    )


def test_a_hub_model_comes_with_its_weight_files(server, project, monkeypatch):
    need(*TARGETS)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    repository = f"org/{project.folder.name}-{server.server_port}"
    folder = server.folder / repository / "resolve/v1/onnx"
    folder.mkdir(parents=True)
    onnx.save(dense(), folder / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    manifest = project.convert(f"hf://{repository}@v1/onnx/model.onnx", *TARGETS)
    assert (manifest.status, list(manifest.source.weights)) == ("verified", ["model.onnx_data"])
    assert {token for _, token in server.requests} == {"Bearer hunter2"}
    assert not any(b"hunter2" in path.read_bytes() for path in project.out.rglob("*") if path.is_file())


def test_a_lock_holds_sources_and_toolchains(project):
    need(*TARGETS)
    no_engine = {"DOCKER_HOST": f"unix://{project.folder}/none"}
    recipe, lock = project.recipe(dense(), TARGETS), project.folder / "convert.lock"
    assert "convert lock" in project.cli("run", recipe, "--locked", exit_code=2)
    assert "is not pinned" in project.cli("lock", recipe, env=no_engine)
    pins = json.loads(lock.read_text())
    assert pins["images"] == {}
    project.cli("run", recipe, "--locked")

    project.recipe(dense(seed=1), TARGETS)
    assert pins["sources"]["model"]["sha256"] in project.cli("run", recipe, "--locked", exit_code=1)
    lock.write_text(json.dumps({**pins, "toolchains": {TARGETS[0]: "0" * 64}}))
    assert "does not match the toolchain" in project.cli("run", recipe, "--locked", exit_code=2)
