"""Inputs and outputs with more dimensions than a runtime's tensors can have."""

import math
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from orchestrator.graph import files, ports


def narrow_ports(path: Path, model: ir.Model, most: int) -> dict[str, list[int]]:
    """Merge their leading axes in the model's file, and return the new shapes by name."""
    wide = {
        port.name: [int(size) for size in port.shape or ()]
        for port in (*ports.inputs(model), *ports.outputs(model))
        if port.is_static and len(port.shape or ()) > most
    }
    if not wide:
        return {}
    narrow = {name: [math.prod(sizes[: 1 - most]), *sizes[1 - most :]] for name, sizes in wide.items()}
    copy = files.embed(files.load(path))
    for side, narrow_one in ((copy.graph.inputs, _narrow_input), (copy.graph.outputs, _narrow_output)):
        for index, value in enumerate(side):
            if (name := str(value.name)) in wide:
                value.name = f"{name}/wide"
                side[index] = ir.Value(name=name, type=value.type, shape=ir.Shape(narrow[name]))
                narrow_one(copy.graph, value, side[index])
    RemoveUnusedNodesPass()(copy)
    files.save(copy, path)
    return narrow


def _narrow_input(graph: ir.Graph, wide: ir.Value, port: ir.Value) -> None:
    """A Reshape reads the port itself, so that the wide tensor never exists."""
    inner = ir.Value(name=wide.name, type=wide.type, shape=wide.shape)
    graph.insert_before(graph[0], _reshape(graph, port, inner))
    for reader, index in list(wide.uses()):
        shape = reader.inputs[1] if reader.op_type == "Reshape" else None
        is_stated = shape is not None and shape.const_value is not None and shape.const_value.numpy().all()
        reader.replace_input_with(index, port if is_stated else inner)


def _narrow_output(graph: ir.Graph, wide: ir.Value, port: ir.Value) -> None:
    producer = wide.producer()
    source = producer.inputs[0] if producer and producer.op_type == "Reshape" else None
    graph.append(_reshape(graph, source or wide, port))


def _reshape(graph: ir.Graph, source: ir.Value, result: ir.Value) -> ir.Node:
    assert result.shape
    shape = ir.Value(name=f"{result.name}/shape", const_value=ir.tensor(np.array(result.shape.numpy())))
    graph.register_initializer(shape)
    return ir.Node("", "Reshape", [source, shape], outputs=[result])
