"""What every executor guarantees, shown on a plain Python as a process and in a real container."""

import os
import sys
from dataclasses import replace

import pytest

from orchestrator import executors, toolchains
from orchestrator.diagnosis import StepFailed
from orchestrator.errors import Unavailable
from orchestrator.executors import session as sessions
from tests.support import need_engine, processes_with, wait_until


@pytest.fixture(params=["venv", "container"])
def session(request, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    plain = replace(toolchains.get("onnxruntime-1.15"), preload=[])
    location = sys.executable
    if request.param == "container":
        need_engine(plain.name)
        location = plain.base_image
    session = sessions.Session(executors.Environment(plain, request.param, location, "pin"), tmp_path, 200)
    yield session
    session.close()


def run(session, *argv, timeout=60):
    return session.run(argv, session.workspace, session.workspace / "log", timeout)


def test_commands_get_their_words_unchanged_and_no_credentials(session):
    words = ["a b", "$(touch hacked)", "'; -rf", "\u6a21\u578b"]
    assert (
        run(session, "python", "-c", "import sys; print(*sys.argv[1:], sep='|')", *words).log
        == "|".join(words) + "\n"
    )
    assert "hunter2" not in run(session, "env").log
    assert run(session, "no-such-tool").exit_code == 127
    assert run(session, "python", "-c", "import os; os.abort()").ending == "crashed (Aborted)"
    run(session, "python", "-c", "import json; json.dumps = None; open('made', 'w')")
    assert run(session, "python", "-c", "import json; print(json.dumps(1))").log == "1\n"
    assert (session.workspace / "made").stat().st_uid == os.getuid()


def test_each_limit_stops_the_command_and_the_next_one_runs(session, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_LOG_MIB", 2)
    hog = "import time; hog = b'x' * (600 << 20); time.sleep(50)"
    for argv, timeout, message in [
        (["sleep", "50"], 0.2, "sleep timed out after 0.2 s"),
        (["python", "-c", hog], 60, "out of memory .the limit is 200 MiB"),
        (["sh", "-c", f'python3 -c "{hog}"; exit 3'], 60, "out of memory"),
        (["yes"], 60, "yes printed more than 2 MiB"),
    ]:
        with pytest.raises(StepFailed, match=message):
            run(session, *argv, timeout=timeout)
    assert (session.workspace / "log").stat().st_size < 2 << 20
    assert run(session, "echo", "well").log == "well\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_daemon_that_a_command_forks_does_not_outlive_it(session):
    mark = f"daemon-of-{session.workspace.name}-{os.getpid()}"
    run(session, "sh", "-c", f"MARK={mark} setsid sleep 50 & sleep 0.2")
    assert not processes_with(f"MARK={mark}")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("session", ["venv"], indirect=True)
def test_a_command_does_not_outlive_its_agent(session):
    mark = f"MARK=orphan-of-{os.getpid()}"
    with pytest.raises(Unavailable, match="ended with status -9"):
        run(session, "env", mark, "sh", "-c", "kill -9 $PPID; exec sleep 600")
    wait_until(lambda: not processes_with(mark))
    assert run(session, "echo", "well").log == "well\n"


def test_a_toolchain_without_its_tool_is_unavailable(session):
    session.environment = replace(
        session.environment, toolchain=replace(session.environment.toolchain, preload=["no_such_vendor"])
    )
    with pytest.raises(Unavailable, match="No module named 'no_such_vendor'"):
        run(session, "true")


@pytest.mark.parametrize("session", ["container"], indirect=True)
def test_a_container_sees_one_folder_and_is_removed(session):
    client = need_engine()
    assert run(session, "ls", "/sys/class/net").log.split() == ["lo"]
    assert "CapEff:\t0000000000000000" in run(session, "cat", "/proc/self/status").log
    assert "Read-only" in run(session, "touch", "/usr/anything").log
    mine = {"label": f"model-convert.workspace={session.workspace}"}
    [container] = client.containers(filters=mine)
    assert [mount["Source"] for mount in container["Mounts"] if mount["Type"] == "bind"] == [
        str(session.workspace)
    ]

    client.kill(container["Id"])
    with pytest.raises(Unavailable, match="container stopped during the job"):
        run(session, "true")
    assert not client.containers(all=True, filters=mine)
