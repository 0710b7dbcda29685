"""What a worker process can be asked to do. Each function's last argument tells the user of its steps."""

from pathlib import Path

import onnx_ir as ir

from orchestrator.executors.session import Session
from orchestrator.graph import files
from orchestrator.job.loop import Loop
from orchestrator.job.order import Order
from orchestrator.job.worker import Tell
from orchestrator.manifest import Manifest

_WARM_SESSIONS = 4
_sessions: dict[tuple[object, ...], Session] = {}


def list_weights(model: Path, tell: Tell) -> list[str]:
    try:
        return files.weight_files(ir.load(model, format="protobuf"))
    except Exception:
        files.load(model)  # says what is wrong with it
        raise


def convert(order: Order, tell: Tell) -> Manifest:
    return Loop(order, _session(order), tell).run()


def _session(order: Order) -> Session:
    """Sessions outlive their jobs, so that a zoo loads each converter once."""
    environment, memory = order.environment, order.job.target.memory_mib
    key = (environment.toolchain.name, environment.location, str(environment.toolchain.env), memory)
    bench = order.folder / "bench"
    bench.mkdir(exist_ok=True)
    if environment.executor == "container":
        (order.folder / "containers").touch()  # tells whoever ends this worker to wait for them
    _sessions[key] = _sessions.pop(key) if key in _sessions else Session(environment, bench, memory)
    if len(_sessions) > _WARM_SESSIONS:
        _sessions.pop(next(iter(_sessions))).close()
    return _sessions[key]
