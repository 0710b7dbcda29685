"""A model's inputs and outputs."""

from dataclasses import dataclass

import onnx_ir as ir

from orchestrator.errors import ModelError


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str  # NumPy's name for it
    shape: (
        tuple[int | str, ...] | None
    )  # an open dimension is its symbol, or "?"; None if even the rank is open

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)


def inputs(model: ir.Model) -> list[Port]:
    """What a caller must feed. Old exporters list the weights as inputs too; those are left out."""
    graph = model.graph
    return [port(value) for value in graph.inputs if value.name not in graph.initializers]


def outputs(model: ir.Model) -> list[Port]:
    return [port(value) for value in model.graph.outputs]


def port(value: ir.Value) -> Port:
    if not isinstance(value.type, ir.TensorType):
        raise ModelError(
            f"The model's input or output '{value.name}' is not a plain tensor, so no target can carry it. "
            "Export the model with tensor inputs and outputs (for scikit-learn, with zipmap=False)."
        )
    shape = None if value.shape is None else tuple(_dimension(size) for size in value.shape)
    return Port(str(value.name), value.type.dtype.numpy().name, shape)


def _dimension(size: int | ir.SymbolicDim) -> int | str:
    if isinstance(size, int):
        return size if size >= 0 else "?"  # Paddle and Keras write -1
    return size.value or "?"
