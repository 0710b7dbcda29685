"""A run's CPU time and peak memory against the number of jobs, converting and from the cache.

Run on Linux, from the repository's root: python -m benchmarks.zoo_scaling [COUNT...]
"""

import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import onnx

from tests.release.servers import empty_home
from tests.support import CONVERT, dense

PR_SET_CHILD_SUBREAPER = 36


def memory_below(pid: int | str) -> int:
    """The private memory of a process's descendants, in KiB."""
    total = 0
    with suppress(OSError, IndexError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                total += memory_below(child)
                total += int(Path(f"/proc/{child}/status").read_text().partition("RssAnon:")[2].split()[0])
    return total


def measure(folder: Path) -> tuple[float, int]:
    """The CPU seconds and the peak MiB of one run, over all of its processes."""
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    command = [*CONVERT, "run", "recipes", "--jobs", "1", "--executor", "venv"]
    variables = os.environ | {"CONVERT_HOME": str(folder / "home")}
    run = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        peak = max(peak, memory_below(os.getpid()))
        time.sleep(0.05)
    assert run.returncode == 0, "some job was not verified"
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak >> 10


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # so that converters which outlive a worker count too
    for count in map(int, sys.argv[1:] or (1, 100, 1000)):
        with tempfile.TemporaryDirectory() as name:
            empty_home((folder := Path(name)) / "home")
            (folder / "recipes").mkdir()
            for seed in range(count):
                onnx.save(dense(seed), folder / f"recipes/{seed}.onnx")
                (folder / f"recipes/{seed}.yaml").write_text(f"source: {seed}.onnx\ntargets: [onnxruntime]")
            seconds, peak = measure(folder)
            time.sleep(2)  # until then, a file is too new for its hash to be remembered
            cached = sorted(measure(folder)[0] for _ in range(5))[2]
            print(f"{count:5} jobs: {seconds:6.1f} s, {peak} MiB; cached {cached:.2f} s", flush=True)


if __name__ == "__main__":
    main()
