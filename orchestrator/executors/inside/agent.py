"""Runs inside a toolchain, on any Python from 3.6, and starts its commands.

It imports the modules named on its command line once. Then, for each line of JSON on its standard input, it
forks, runs the command under its limits and answers with a line of JSON. When the input closes, as it does
however `convert` ends, it kills what is running and exits.
"""

import ctypes
import gc
import glob
import importlib
import json
import os
import runpy
import select
import signal
import sys
import time
import traceback
from contextlib import suppress
from typing import Any, Dict, List, Optional, Tuple

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def prctl(option: int, value: int) -> None:
    with suppress(AttributeError):  # Linux only
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def descendants() -> Dict[int, int]:
    """The resident bytes of each process below this one."""
    children: Dict[int, List[Tuple[int, int]]] = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with suppress(OSError, IndexError), open(path, "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            resident = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
            children.setdefault(int(fields[1]), []).append((int(path.split("/")[2]), resident))
    found = list(children.get(os.getpid(), []))
    for pid, _ in found:
        found.extend(children.pop(pid, []))
    return dict(found)


def memory_kills() -> List[str]:
    lines: List[str] = []
    for path in _OOM_COUNTERS:
        with suppress(OSError), open(path) as file:
            lines.extend(line for line in file if line.startswith("oom_kill "))
    return lines


def kill_all(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):  # raised once none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in descendants():
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.002)


def supervise(child: int, request: Dict[str, Any], wakeup: int) -> Dict[str, Any]:
    deadline = time.monotonic() + request["timeout"]
    kills_before = memory_kills()
    stopped: Optional[str] = None
    pause = 0.05
    while not stopped:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            starved = code == -signal.SIGKILL or (code != 0 and memory_kills() != kills_before)
            return {"exit_code": code, "stopped": "memory" if starved else None}
        ready = select.select([0, wakeup], [], [], max(0, min(pause, deadline - time.monotonic())))[0]
        pause = min(0.2, 2 * pause)
        if 0 in ready:
            stopped = "abandoned"
        elif ready:
            os.read(wakeup, 4096)
        if time.monotonic() > deadline:
            stopped = "time"
        elif os.path.getsize(request["log"]) > request["log_limit"]:
            stopped = "output"
        elif not ready and sum(descendants().values()) > request["memory"]:
            stopped = "memory"
    return {"exit_code": -signal.SIGKILL, "stopped": stopped}


def serve() -> Dict[str, Any]:
    """Returns only in a forked child, with the request that it is to carry out."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    prctl(_SET_CHILD_SUBREAPER, 1)  # so that daemons cannot slip away
    gc.disable()  # importing makes many objects and no garbage
    try:
        for module in sys.argv[1:]:
            importlib.import_module(module)
    except Exception:
        print(json.dumps({"error": traceback.format_exc().splitlines()[-1]}), file=replies)
        sys.exit(1)
    if sys.version_info >= (3, 7):
        gc.freeze()  # or each command would copy the modules' memory in searching it
    gc.enable()
    gc.set_threshold(50_000)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    print("{}", file=replies)
    for line in sys.stdin:
        request: Dict[str, Any] = json.loads(line)
        child = os.fork()
        if child == 0:
            replies.close()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return request
        try:
            outcome = supervise(child, request, wakeup)
        finally:
            kill_all(child)
        print(json.dumps(outcome), file=replies)
    os._exit(0)


def carry_out(request: Dict[str, Any]) -> None:
    os.setsid()
    prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))  # nobody else would stop it
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")  # the kernel takes the converter before the agent
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    private = os.path.abspath(request["home"])
    path = os.pathsep.join([os.environ["PATH"]] + request["path"])
    os.environ.update(request["env"], HOME=private, TMPDIR=private, PATH=path)
    importlib.import_module("tempfile").tempdir = private  # type: ignore[attr-defined]
    os.chdir(request["folder"])
    program, *arguments = request["argv"]
    if program != "python":
        try:
            os.execvp(program, request["argv"])
        except OSError as error:
            print("{}: {}".format(program, error.strerror))
            sys.exit(127)
    # Python commands go on in this interpreter, which has the vendor's modules loaded already.
    sys.path[0] = os.getcwd()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c"] + arguments[2:]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    carry_out(serve())
