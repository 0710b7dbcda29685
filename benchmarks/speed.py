"""This product's speed beside its peers', in one run. Needs Linux, an idle machine and 12 GB of disk.

    python -m benchmarks.speed ZOO WORK [PART...]

ZOO comes from `benchmarks.zoo`. WORK keeps the peers' virtual environments. PART is one of `PARTS`; the default is all.
CPU time is the whole machine's, so that workers, containers and the engine all count.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import onnx
import yaml
from uv import find_uv_bin

from benchmarks.normalizer_scaling import save_large_model
from benchmarks.zoo import retarget
from orchestrator import executors, toolchains
from orchestrator.errors import Unavailable
from orchestrator.store import disk

CONVERT = Path(sys.executable).with_name("convert")
OLIVE = ["olive-ai==0.13.0", "openvino==2026.5.1", "onnxruntime", "requests", "opentelemetry-sdk==1.39.1"]
Command = Sequence[str | Path]


@dataclass
class Cost:
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU s"


def busy_seconds() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def measure(
    *commands: Command, times: int = 1, before: Callable[[], object] = dict, check: bool = True
) -> Cost:
    """The median cost of running the commands one after another."""
    costs = []
    for _ in range(times):
        before()
        wall, cpu = time.perf_counter(), busy_seconds()
        for command in commands:
            subprocess.run(command, check=check, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        costs.append((time.perf_counter() - wall, busy_seconds() - cpu))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def compare(what: str, ours: Cost, peer: str, theirs: Cost) -> None:
    ratios = f"{theirs.wall / ours.wall:.2f}x, {theirs.cpu / ours.cpu:.2f}x CPU"
    print(f"| {what} | {ours} | {peer} | {theirs} | {ratios} |", flush=True)


def run(recipes: Path, executor: str, *more: str) -> Command:
    return [CONVERT, "run", recipes, "--executor", executor, "--cache", "cache", "--out", "out", *more]


def cold() -> None:
    for name in ("cache", "out", "olive-cache", "olive-out"):
        shutil.rmtree(name, ignore_errors=True)
    shutil.rmtree(disk.home() / "notes", ignore_errors=True)


def usable_executors(name: str) -> list[str]:
    usable = []
    for executor in ("venv", "container"):
        with suppress(Unavailable):
            usable.append(executors.prepare(toolchains.get(name), executor, print).executor)
    return usable


def peer_venv(name: str, python: str, *packages: str | Path) -> Path:
    folder = Path("peers", name).absolute()
    if not (folder / "ready").exists():
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--clear", "--python", python, folder], check=True)
        install = [find_uv_bin(), "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
        subprocess.run([*install, *packages], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def by_hand(name: str) -> Path:
    """The toolchain's own packages, and onnxruntime beside them for the comparison script."""
    toolchain = toolchains.get(name)
    python = executors.prepare(toolchain, "venv", print).location
    return peer_venv(name, python, "-r", toolchain.folder / "requirements.in", "onnxruntime")


def olive(zoo: Path) -> Command:
    model = {"type": "ONNXModel", "model_path": str(zoo / "minilm_l6.onnx")}
    workflow = {"input_model": model, "passes": {"convert": {"type": "OpenVINOConversion"}}}
    Path("olive.json").write_text(
        json.dumps(workflow | {"cache_dir": "olive-cache", "output_dir": "olive-out"})
    )
    return [peer_venv("olive", sys.executable, *OLIVE) / "olive", "run", "--config", "olive.json"]


def short_commands(zoo: Path) -> None:
    small = zoo / "mnist_cntk.yaml"
    ovc = measure(
        [by_hand("openvino") / "ovc", small.with_suffix(".onnx"), "--output_model", "ovc/m.xml"], times=15
    )
    compare("`--help`", measure([CONVERT, "--help"], times=15), "one bare `ovc`", ovc)
    compare("`check`", measure([CONVERT, "check", small], times=15), "one bare `ovc`", ovc)
    for executor in usable_executors("openvino"):
        measure(run(small, executor))
        compare(f"Cache hit, {executor}", measure(run(small, executor), times=15), "one bare `ovc`", ovc)


def against_olive(zoo: Path) -> None:
    recipe, workflow = zoo / "minilm_l6.yaml", olive(zoo)
    theirs, theirs_cached = measure(workflow, times=2, before=cold), measure(workflow, times=2)
    for executor in usable_executors("openvino"):
        ours = measure(run(recipe, executor), times=3, before=cold)
        compare(f"MiniLM, cold and verified, {executor}", ours, "Olive, unverified", theirs)
    time.sleep(2)  # a file this new is always hashed again
    compare("MiniLM, cached", measure(run(recipe, executor), times=9), "Olive, cached", theirs_cached)


def cold_zoo(zoo: Path) -> None:
    for name in ("openvino", "openvino-2022.3"):
        recipes, tools = retarget(zoo, Path(name).absolute(), [name]), by_hand(name)
        ours = {how: measure(run(Path(name), how), before=cold) for how in usable_executors(name)}
        for samples in (4, 1):
            loop = []
            for recipe in (yaml.safe_load(path.read_bytes()) for path in recipes):
                model, inputs, xml = (
                    recipe["source"],
                    recipe["inputs"],
                    f"loop/{Path(recipe['source']).stem}.xml",
                )
                shapes = ",".join(f"{port}[{' '.join(map(str, it['shape']))}]" for port, it in inputs.items())
                ovc = [tools / "ovc", model, "--output_model", xml]
                mo = [tools / "mo", "--input_model", model, "--output_dir", "loop"]
                loop.append(
                    [*(ovc if name == "openvino" else mo), "--input", shapes, "--compress_to_fp16=False"]
                )
                script = Path(__file__).with_name("by_hand.py")
                loop.append([tools / "python", script, model, xml, json.dumps(inputs), str(samples)])
            theirs = measure(*loop, check=False)  # it gets some wrong, and stops early on those
            compare(f"Cold zoo, `{name}`, venv", ours["venv"], f"shell loop, {samples} samples", theirs)
        if "container" in ours:
            compare(f"Cold zoo, `{name}`, container", ours["container"], "the venv", ours["venv"])


def many_cached(zoo: Path) -> None:
    folder, model = disk.fresh(Path("many")), onnx.load(zoo / "mnist_cntk.onnx")
    for number in range(100):
        model.doc_string = str(number)
        onnx.save(model, folder / f"m{number}.onnx")
        (folder / f"m{number}.yaml").write_text(f"source: m{number}.onnx\ntargets: [openvino]\n")
    measure(run(folder, "venv"))
    time.sleep(2)
    many, one = (measure(run(path, "venv"), times=7) for path in (folder, folder / "m0.yaml"))
    compare("100 recipes, all cached", many, "one cache hit", one)


def large_model(zoo: Path) -> None:
    path = disk.fresh(Path("large")) / "large.onnx"
    save_large_model(path)
    size = Path(f"{path}.data").stat().st_size
    started, peaks = time.perf_counter(), {}
    process = subprocess.Popen(run(path, "venv", "--target", "openvino"), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError, KeyError):
                fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
                if process.pid in (int(fields["Pid"]), int(fields["PPid"])):  # the program and its workers
                    peaks[status] = int(fields["VmHWM"].split()[0]) << 10
        time.sleep(0.1)
    assert process.returncode == 0
    peak, seconds = sum(peaks.values()), time.perf_counter() - started
    print(
        f"{size / 1e9:.2f} GB of weights: own peak {peak / 1e9:.2f} GB, {peak / size:.2f}x, in {seconds:.0f} s"
    )
    shutil.rmtree(path.parent)
    cold()


PARTS = {part.__name__: part for part in (short_commands, against_olive, cold_zoo, many_cached, large_model)}

if __name__ == "__main__":
    models = Path(sys.argv[1]).absolute()
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[2])
    os.environ.update(CI="true", OLIVE_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| what | convert | peer | its cost | peer over convert |\n|---|---|---|---|---|")
    for part in sys.argv[3:] or PARTS:
        PARTS[part](models)
