"""The process that does a job's heavy work, so that a model that crashes onnxruntime takes only it down."""

import gc
import os
import pickle
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from orchestrator import quick_start
from orchestrator.errors import ConvertError, ModelError, explain

Tell = Callable[[str], None]


class Stopped(Exception):
    """The run was interrupted."""


class Worker:
    """Starts at the first call, and serves one call at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._guard = threading.Lock()
        self._stopped = False

    def call(
        self, task: str, *arguments: Any, tell: Tell = lambda _: None, patience: float | None = None
    ) -> Any:
        """Run a function of `tasks`. It gets `patience` seconds from each step that it tells of to the next."""
        process = self._start()
        assert process.stdin and process.stdout
        doing = "reading the model"
        with suppress(BrokenPipeError, EOFError, ValueError):
            pickle.dump((task, arguments), process.stdin)
            process.stdin.flush()
            while True:
                if not select.select([process.stdout], [], [], patience)[0]:
                    self._end()
                    raise ModelError(
                        f"Timed out while {doing}. Raise the target's timeout_s if it needs longer."
                    )
                kind, content = pickle.loads(_read(process.stdout.fileno()))
                if kind == "result":
                    return content
                if kind == "error":
                    raise ConvertError(content)
                tell(doing := content)
        self._end()
        if self._stopped:
            raise Stopped
        if process.returncode == -signal.SIGKILL:
            raise ModelError(f"Killed while {doing}, most likely out of memory. Run fewer --jobs.")
        how = (
            signal.strsignal(-process.returncode)
            if process.returncode < 0
            else f"status {process.returncode}"
        )
        raise ModelError(
            f"The ONNX libraries crashed ({how}) while {doing}. The model is probably malformed: export it again."
        )

    def stop(self) -> None:
        """Safe from any thread. Agents end with the worker, and take their converters with them."""
        with self._guard:
            self._stopped = True
        self._end()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._guard:
            if self._stopped:
                raise Stopped
            if self._process is None:
                (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    env={
                        **os.environ,
                        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                        "TMPDIR": str(self.folder / "tmp"),
                        **quick_start.QUICK_ENVIRONMENT,
                    },
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=None if os.environ.get("CONVERT_DEBUG") else subprocess.DEVNULL,
                    start_new_session=True,
                )
            return self._process

    def _end(self) -> None:
        with self._guard:
            if (process := self._process) is None:
                return
            self._process = None
            process.kill()
            process.wait()
            if (self.folder / "containers").exists():
                import_module("orchestrator.executors.container").remove_all(self.folder / "bench")
            shutil.rmtree(self.folder, ignore_errors=True)


def _read(descriptor: int) -> bytes:
    """One message, read unbuffered so that `select` sees the next."""

    def exactly(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := os.read(descriptor, size - len(data))):
                raise EOFError
            data += more
        return data

    return exactly(int.from_bytes(exactly(8)))


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print
    requests: SimpleQueue[tuple[str, tuple[Any, ...]]] = SimpleQueue()

    def send(kind: str, content: object) -> None:
        message = pickle.dumps((kind, content))
        replies.write(len(message).to_bytes(8) + message)
        replies.flush()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # the run is over, or was killed

    quick_start.trim_interpreter()
    quick_start.import_onnx_ir()
    tasks = import_module("orchestrator.job.tasks")
    gc.freeze()
    threading.Thread(target=listen, daemon=True).start()
    while True:
        task, arguments = requests.get()
        try:
            send("result", getattr(tasks, task)(*arguments, lambda step: send("step", step)))
        except Exception as error:
            send("error", explain(error))


if __name__ == "__main__":
    _serve()
