"""What a worker process can be asked to do. Each function's last argument tells the user of its steps."""

from pathlib import Path

import onnx_ir as ir

from orchestrator.graph import files
from orchestrator.job import sessions
from orchestrator.job.loop import Loop
from orchestrator.job.order import Order
from orchestrator.job.worker import Tell
from orchestrator.manifest import Manifest
from orchestrator.verify import reference


def list_weights(model: Path, tell: Tell) -> list[str]:
    try:
        return files.weight_files(ir.load(model, format="protobuf"))
    except Exception:
        files.load(model)  # says what is wrong with it
        raise


def convert(order: Order, tell: Tell) -> Manifest:
    reference.THREADS.set(order.threads)
    return Loop(order, sessions.warm(order, order.environment), tell).run()
