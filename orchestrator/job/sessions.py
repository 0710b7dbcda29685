"""A worker's sessions. They outlive their jobs, so that a zoo loads each converter once."""

from orchestrator.executors import Environment
from orchestrator.executors.session import Session
from orchestrator.job.order import Order

_WARM_SESSIONS = 4
_sessions: dict[tuple[object, ...], Session] = {}


def warm(order: Order, environment: Environment) -> Session:
    memory = order.job.target.memory_mib
    key = (environment.toolchain.name, environment.location, str(environment.toolchain.env), memory)
    bench = order.folder / "bench"
    bench.mkdir(exist_ok=True)
    if environment.executor == "container":
        (order.folder / "containers").touch()  # tells whoever ends this worker to wait for them
    _sessions[key] = _sessions.pop(key) if key in _sessions else Session(environment, bench, memory)
    if len(_sessions) > _WARM_SESSIONS:
        _sessions.pop(next(iter(_sessions))).close()
    return _sessions[key]
