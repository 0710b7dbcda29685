"""What worked for an architecture, so that after retraining it converts at the first attempt."""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import onnx_ir as ir
from pydantic import TypeAdapter

from orchestrator.graph import files
from orchestrator.job.candidate import Approach
from orchestrator.job.order import Order
from orchestrator.limits import Limits
from orchestrator.store import digests, disk


class Lessons:
    """A lesson is only a first guess: it is checked and verified like any other approach."""

    def __init__(self, order: Order, model: Path) -> None:
        self._order, self._model = order, model
        # One folder for the toolchain, its pin and the target's settings: with no lesson there, no graph is read.
        setting = digests.of_data([order.fingerprint.settings, order.environment.pin])
        self._folder = order.lessons / setting if order.lessons and not order.reference else None

    def recall(self) -> Approach | None:
        if self._order.force or not (self._folder and self._folder.exists()):
            return None
        with suppress(OSError, ValueError):
            limits, options, changed = json.loads((self._folder / self._architecture).read_bytes())
            own = type(self._order.job.options).model_validate(options)
            return Approach(TypeAdapter(Limits).validate_python(limits), own, tuple(changed))
        return None

    def remember(self, approach: Approach) -> None:
        lesson = [asdict(approach.limits), approach.options.model_dump(mode="json"), approach.changed_options]
        if self._folder:
            with suppress(OSError):
                disk.write_whole(self._folder / self._architecture, json.dumps(lesson))

    @cached_property
    def _architecture(self) -> str:
        """A hash of the graph's operators, wiring and tensor sizes, with no weights and no names."""
        model = files.load(self._model)
        numbers: dict[ir.Value | None, int] = {}
        nodes = []
        for node in model.graph.all_nodes():
            wiring = [numbers.setdefault(value, len(numbers)) for value in (*node.inputs, *node.outputs)]
            sizes = [str(value.shape) for value in node.inputs if value and value.const_value is not None]
            plain = (ir.AttributeType.INT, ir.AttributeType.INTS, ir.AttributeType.STRING)
            settings = {
                name: str(found.value) for name, found in node.attributes.items() if found.type in plain
            }
            nodes.append([node.domain, node.op_type, wiring, sizes, settings])
        inputs = self._order.job.recipe.model_dump(mode="json", include={"inputs"})
        return digests.of_data([model.ir_version, model.opset_imports, nodes, inputs])
