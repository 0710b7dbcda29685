"""A frozen graph or a SavedModel, loaded behind one interface."""

import sys
from typing import Any, Dict, List, NoReturn

import exchange
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

# Nodes that nothing reads, and that are no outputs all the same.
_LEFT_OVER = ("Const", "Placeholder", "Assign", "Switch", "Exit", "Var")


def refuse(message: str) -> NoReturn:
    sys.exit(f"Refused: {message}")


def _kept(found: Dict[str, Any], settings: Dict[str, Any]) -> Dict[str, Any]:
    """The outputs that were asked for. Those of a detector are its detections."""
    is_detector = set(settings["detections"]) <= set(found)
    names = settings["outputs"] or [
        name
        for name in found
        if not is_detector or name in settings["detections"] + settings["per_detection"]
    ]
    for name in names:
        if name not in found:
            refuse(f"the model has no output '{name}'. It has: {', '.join(found)}.")
    return {name: found[name] for name in names}


def _name(tensor: Any) -> str:
    return str(tensor.name if tensor.value_index else tensor.op.name)


class FrozenGraph:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self.graph = tf.Graph()
        self._definition = tf.compat.v1.GraphDef()
        try:
            with open("source/saved_model.pb", "rb") as file:
                self._definition.ParseFromString(file.read())
        except DecodeError:
            self._definition.Clear()
        if not self._definition.node:
            refuse(
                "it is not a frozen graph. A SavedModel keeps the name saved_model.pb, and ONNX needs .onnx."
            )
        with self.graph.as_default():
            tf.import_graph_def(self._definition, name="")
        operations = self.graph.get_operations()
        read = {
            other for op in operations for other in [tensor.op for tensor in op.inputs] + op.control_inputs
        }
        ends = [
            op for op in operations if op.outputs and op not in read and not op.type.startswith(_LEFT_OVER)
        ]
        found = {op.name: op.outputs[0] for op in ends if op.outputs[0].dtype != tf.string}
        for op in operations:
            for tensor in op.outputs:
                found.update(
                    {name: tensor for name in (_name(tensor), tensor.name) if name in settings["outputs"]}
                )
        self.outputs = _kept(found, settings)
        if not self.outputs:
            refuse("no node looks like an output. Name them in the source's `outputs`.")
        needed = tf.compat.v1.graph_util.extract_sub_graph(self._definition, node_names(self.outputs)).node
        if any(node.op in ("Variable", "VariableV2", "VarHandleOp") for node in needed):
            refuse("the graph has variables but not their values. Freeze it, or export a SavedModel.")
        fed = {node.name for node in needed if node.op == "Placeholder"}
        self.inputs = {op.name: op.outputs[0] for op in operations if op.name in fed}
        self._session = tf.compat.v1.Session(graph=self.graph)

    def run(self, sample: exchange.Arrays) -> exchange.Arrays:
        return dict(
            self._session.run(self.outputs, {self.inputs[name]: sample[name] for name in self.inputs})
        )

    def frozen(self) -> Any:
        return self._definition, self.inputs, self.outputs


class SavedModel:
    def __init__(self, settings: Dict[str, Any]) -> None:
        self._model = tf.saved_model.load("source", tags=["serve"])  # it owns the variables
        signatures = self._model.signatures
        name = settings["signature"] or (
            next(iter(signatures)) if len(signatures) == 1 else "serving_default"
        )
        if name not in signatures:
            known = ", ".join(signatures) or "none"
            refuse(f"it has no signature '{name}'. Name one in the source's `signature`. It has: {known}.")
        self._function = signatures[name]
        self.inputs = dict(sorted(self._function.structured_input_signature[1].items()))
        self._all_outputs = dict(sorted(self._function.structured_outputs.items()))
        self.outputs = _kept(self._all_outputs, settings)

    def run(self, sample: exchange.Arrays) -> exchange.Arrays:
        answer = self._function(**{name: tf.constant(sample[name]) for name in self.inputs})
        return {name: answer[name].numpy() for name in self.outputs}

    def frozen(self) -> Any:
        """Frozen as mo would, so that the node names in its transformations files apply."""
        function = convert_variables_to_constants_v2(
            self._function, lower_control_flow=False, aggressive_inlining=True
        )
        outputs = dict(zip(self._all_outputs, function.outputs))
        inputs = dict(zip(self.inputs, function.inputs))
        return (
            function.graph.as_graph_def(add_shapes=True),
            inputs,
            {name: outputs[name] for name in self.outputs},
        )


def node_names(tensors: Dict[str, Any]) -> List[str]:
    return [tensor.op.name for tensor in tensors.values()]


def load(settings: Dict[str, Any]) -> Any:
    return SavedModel(settings) if settings["saved_model"] else FrozenGraph(settings)
