"""Whole jobs in real containers."""

import json
import os
import shutil
import signal
import socket
import tempfile
import threading
from contextlib import suppress

import pytest

from orchestrator import executors, toolchains
from tests.core.endless import endless
from tests.support import EXAMPLES, dense, need_engine, wait_until

OLD = "onnxruntime-1.15"


@pytest.fixture
def image():
    need_engine(OLD)
    return executors.prepare(toolchains.get(OLD), "container", print).location


def containers_under(home):
    found = need_engine().containers(all=True, filters={"label": "model-convert.workspace"})
    return [each for each in found if each["Labels"]["model-convert.workspace"].startswith(str(home))]


def test_a_container_and_a_venv_make_the_same_artifact(project):
    name = "openvino-2021.4"
    need_engine(name)
    contained, embedded = (
        project.convert(EXAMPLES / "digits.onnx", name, how) for how in ("container", "venv")
    )
    assert (contained.status, embedded.status) == ("verified", "verified")
    assert (contained.toolchain.executor, embedded.toolchain.executor) == ("container", "venv")
    assert contained.files == embedded.files
    assert {path.stat().st_uid for path in project.out.rglob("*")} == {os.getuid()}


def test_an_unknown_images_refusal_is_read_from_its_log_and_repaired(project, image):
    manifest = project.convert(dense(ir=10), {"toolchain": OLD, "image": image}, "auto")
    first, second = manifest.attempts
    assert (first.outcome, first.repairs) == ("failed", [])
    assert (first.findings[0].code, first.findings[0].subject) == ("ir-too-new", "9")
    assert "Unsupported model IR version" in (project.out / "model" / OLD / first.log).read_text()
    assert (second.outcome, second.repairs) == ("verified", ["ir-version: lowered IR 10 to 9"])
    assert (manifest.status, manifest.toolchain.pin) == ("verified", image)
    assert project.run(project.folder / "model.yaml", "auto")[0].cached


def test_a_memory_kill_gives_one_message_and_leaves_no_container(project, image):
    recipe = project.recipe(dense(), [{"toolchain": OLD, "memory_mib": 16}])
    home = {"CONVERT_HOME": str(project.folder / "home")}
    printed = project.cli("run", recipe, "--executor", "container", env=home, exit_code=1)
    assert printed.count("out of memory (the limit is 16 MiB)") == 1
    assert not containers_under(project.folder)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_container(project, image, ending):
    project.recipe(endless(), [OLD])
    home = {"CONVERT_HOME": str(project.folder / "home")}
    process = project.start("run", ".", "--executor", "container", "--jobs", "1", env=home)
    wait_until(lambda: [each for each in containers_under(project.folder) if each["State"] == "running"])
    process.send_signal(ending)
    printed = process.communicate()[0]
    if ending == signal.SIGINT:
        assert process.returncode == 130 and "Interrupted" in printed and "Traceback" not in printed
        assert not containers_under(project.folder)
    wait_until(lambda: not containers_under(project.folder))


def test_a_locked_image_is_used_after_its_tag_has_moved(project, image):
    client, tag = need_engine(), f"convert-test-{os.getpid()}"
    recipe = project.recipe(dense(), [{"toolchain": OLD, "image": f"{tag}:latest"}])
    try:
        client.tag(image, tag, "latest")
        project.cli("lock", recipe)
        assert json.loads((project.folder / "convert.lock").read_text())["images"] == {f"{tag}:latest": image}
        client.tag(toolchains.get(OLD).base_image, tag, "latest")
        project.cli("run", recipe, "--locked", "--executor", "container")
        assert "No module named" in project.cli("run", recipe, "--executor", "container", exit_code=1)
    finally:
        client.remove_image(tag)


def test_an_engine_that_goes_away_midway_gives_one_message(project, image):
    """The run reaches the engine through a relay, which is then shut."""
    engine_path = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock").removeprefix("unix://")
    if "://" in engine_path:
        pytest.skip("the relay needs an engine on a Unix socket")
    listener, connections = socket.socket(socket.AF_UNIX), []
    address = f"{tempfile.mkdtemp()}/engine"
    listener.bind(address)
    listener.listen()

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(engine_path)
                connections.extend([near, far])
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=relay, daemon=True).start()
    recipe = project.recipe(dense(), [OLD])
    variables = {"CONVERT_HOME": str(project.folder / "home"), "DOCKER_HOST": f"unix://{address}"}
    process = project.start("run", recipe, "--executor", "container", env=variables)
    wait_until(lambda: [each for each in containers_under(project.folder) if each["State"] == "running"])
    for each in (listener, *connections):
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
    shutil.rmtree(os.path.dirname(address))
    printed = process.communicate()[0]
    assert (process.returncode, project.report()[0]["status"]) == (1, "unavailable"), printed
    assert "engine" in project.report()[0]["reason"] and "Traceback" not in printed
    wait_until(lambda: not containers_under(project.folder))
    assert project.run(recipe, "container")[0].status == "verified"
