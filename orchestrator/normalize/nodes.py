"""Reading single nodes."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import onnx
import onnx_ir as ir
from onnx.defs import OpSchema

NEWEST_OPSET = onnx.defs.onnx_opset_version()
NO_EQUIVALENT = "no equivalent in other operators is known"


class Cannot(Exception):
    """Why a rule cannot rewrite a node: a clause, such as "its axes are computed at run time"."""


@functools.cache
def find_schema(op_type: str, opset: int, domain: str = "") -> OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except onnx.defs.SchemaError:
        return None


def version_of(node: ir.Node, model: ir.Model) -> int:
    """The opset that defines the node. While a model is converted, this differs from node to node."""
    return node.version or model.opset_imports.get(node.domain, 1)


def schema_of(node: ir.Node, model: ir.Model) -> OpSchema | None:
    return find_schema(node.op_type, version_of(node, model), node.domain)


def formal(parameters: Sequence[OpSchema.FormalParameter], index: int) -> OpSchema.FormalParameter:
    return parameters[min(index, len(parameters) - 1)]  # the last one may be variadic


def type_name(dtype: ir.DataType) -> str:
    """As schemas spell it."""
    return f"tensor({dtype.name.lower()})"


def is_op(node: ir.Node, *op_types: str) -> bool:
    return node.domain == "" and node.op_type in op_types


def operands(node: ir.Node, count: int | None = None) -> list[Any]:
    """The inputs, or the first `count` of them with None for those left out."""
    return [*node.inputs, *[None] * (count or 0)][:count]


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    found = node.attributes.get(name)
    return default if found is None else found.value


def attributes(node: ir.Node) -> dict[str, Any]:
    return {name: found.value for name, found in node.attributes.items()}


def default_of(schema: OpSchema, name: str) -> Any:
    proto = schema.attributes[name].default_value
    return ir.serde.deserialize_attribute(proto).value if proto.type else None


def is_used(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    for found in node.attributes.values():
        if found.type == ir.AttributeType.GRAPH and not found.is_ref():
            yield found.as_graph()


def values(graph: ir.Graph) -> Iterator[ir.Value]:
    """Every tensor that the graph or one of its subgraphs defines."""
    yield from graph.inputs
    yield from (value for value in graph.initializers.values() if not value.is_graph_input())
    for node in graph:
        for body in subgraphs(node):
            yield from values(body)
        yield from node.outputs


def detach(node: ir.Node) -> None:
    """Take a node out of its graph, and out of the uses of all that it reads."""
    for body in subgraphs(node):
        for inner in body.all_nodes():
            inner.resize_inputs(0)
    node.resize_inputs(0)
    if node.graph is not None:
        node.graph.remove(node)


def label(node: ir.Node) -> str:
    if node.name and not node.name.startswith(f"node_{node.op_type}_"):
        return f"{node.op_type} '{node.name}'"
    if not node.name:
        return f"{node.op_type} (output '{node.outputs[0].name}')"
    # PyTorch writes such names, but onnx-ir also makes them up for nodes that have none.
    return f"{node.op_type} '{node.name}' (output '{node.outputs[0].name}')"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def tally(op_types: Iterable[str]) -> str:
    """Such as "2 Gelu, 1 Mish"."""
    listed = list(op_types)
    return ", ".join(f"{listed.count(op_type)} {op_type}" for op_type in sorted(set(listed)))
