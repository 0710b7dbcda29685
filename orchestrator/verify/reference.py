"""Running ONNX models in onnxruntime, exactly as they are written."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import onnx_ir as ir
import onnxruntime

from orchestrator.errors import ModelError
from orchestrator.graph import files
from orchestrator.samples.generate import Sample
from orchestrator.verify import plugins

THREADS = ContextVar("threads", default=0)  # 0 is one for each core
_QUANTIZING = ("Quantize", "QLinear", "QGemm", "QAttention", "Integer", "NBits")


class Runner:
    """One model, loaded with graph optimisations off.

    With `candidates`, an answer also holds what an NMS plugin chose its detections from.
    """

    def __init__(self, model: Path | bytes, called: str = "the model", *, candidates: bool = False) -> None:
        self._run: Callable[[Mapping[str, np.ndarray]], Sample]
        try:
            self._run = _Session(model, called)
        except ModelError as error:
            if isinstance(model, bytes):
                raise
            if plugins.nodes(loaded := files.load(model)):
                self._run = _AroundPlugins(model, called, candidates)
            elif "same node name" in str(error):
                self._run = _Edited(loaded, called)
            else:
                raise

    def __call__(self, sample: Mapping[str, np.ndarray]) -> Sample:
        """Entries of `sample` that the model does not take are left out."""
        return self._run(sample)


class _Session:
    def __init__(self, model: Path | bytes, called: str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.intra_op_num_threads = THREADS.get()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.disable_prepacking", "1")  # it would copy every weight
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._called = called
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no base class
            raise ModelError(f"onnxruntime cannot load {called}: {_gist(error)}") from None
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._outputs = [port.name for port in self._session.get_outputs()]

    def __call__(self, sample: Mapping[str, np.ndarray]) -> Sample:
        try:
            answers = self._session.run(None, {name: sample[name] for name in self._inputs if name in sample})
        except Exception as error:
            raise ModelError(f"onnxruntime cannot run {self._called}: {_gist(error)}") from None
        return dict(zip(self._outputs, answers, strict=True))


class _Edited(_Session):
    """A model in memory. Its nodes are numbered, since onnxruntime refuses two of one name."""

    def __init__(self, model: ir.Model, called: str) -> None:
        for number, node in enumerate(model.graph.all_nodes()):
            node.name = f"{node.name} ({number})"
        self._folder = tempfile.TemporaryDirectory(prefix="convert-")
        files.save(model, Path(self._folder.name, "model.onnx"))
        super().__init__(Path(self._folder.name, "model.onnx"), called)


class _AroundPlugins:
    """The graph before the plugins, then the plugins in NumPy, then whatever follows them."""

    def __init__(self, path: Path, called: str, candidates: bool) -> None:
        self._path, self._called, self._candidates = path, called, candidates
        model = files.load(path)
        self._plugins = [plugins.EfficientNms.of(node) for node in plugins.nodes(model)]
        plugins.keep_before(model)
        self._before = _Edited(model, called)
        self._after: _Session | None = None

    def __call__(self, sample: Mapping[str, np.ndarray]) -> Sample:
        tensors = self._before(sample)
        found: Sample = {}
        candidates: Sample = {}
        for plugin in self._plugins:
            rows = candidates[plugin.candidates_name] = plugin.candidates(tensors)
            found |= plugin.suppress(rows, tensors[plugin.inputs[0]].dtype)
        if self._after is None:  # only now are the types known
            model = files.load(self._path)
            plugins.keep_after(model, {name: array.dtype for name, array in found.items()})
            self._after = _Edited(model, self._called)
        return self._after({**sample, **found}) | (candidates if self._candidates else {})


def own_precision(model: ir.Model) -> str:
    """The coarsest arithmetic that the model itself uses."""
    bodies: list[ir.Graph | ir.Function] = [model.graph, *model.functions.values()]
    nodes = [node for body in bodies for node in body.all_nodes()]
    if any(word in node.op_type for node in nodes for word in _QUANTIZING):
        return "int8"
    halves = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16)
    # Weights that are only stored as fp16, and cast up before use, are computed with in fp32.
    for node in nodes:
        if node.op_type == "Cast":
            if node.attributes.get_int("to") in halves:
                return "fp16"
        elif any(value is not None and value.dtype in halves for value in node.inputs):
            return "fp16"
    return "fp32"


def nudger(step: float) -> Callable[[np.ndarray], np.ndarray]:
    """A function that moves each of an array's values by about `step` of its size."""
    random = np.random.default_rng(0)

    def nudge(array: np.ndarray) -> np.ndarray:
        if array.dtype.kind != "f":
            return array
        wobble = step * (2 * random.random(array.shape, np.float32) - 1)
        # Whole numbers are exact in any runtime, and may be sizes, indices or masks.
        exact = array == np.rint(array)
        return np.where(exact, array, array * (1 + wobble)).astype(array.dtype)

    return nudge


def nudged_answers(path: Path, samples: Iterable[Mapping[str, np.ndarray]], step: float) -> Iterator[Sample]:
    """The model's answers when its inputs and weights each move by about `step` of their size.

    With a step as small as a rounding error, this shows how far two correct runtimes can differ.
    """
    nudge = nudger(step)

    def later(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        if tensor.size <= 8:  # Resize scales, exponents and the like
            return tensor
        shape = ir.Shape(tensor.shape.numpy())
        return ir.LazyTensor(lambda: ir.Tensor(nudge(tensor.numpy())), tensor.dtype, shape, name=tensor.name)

    model = files.load(path)
    for graph in model.graphs():
        for value in graph.initializers.values():
            if value.const_value is not None and value.const_value.dtype.is_floating_point():
                value.const_value = later(value.const_value)
        for node in graph:
            tensor = node.attributes.get_tensor("value") if node.op_type == "Constant" else None
            if tensor is not None and tensor.dtype.is_floating_point():
                node.attributes["value"] = ir.AttrTensor("value", later(tensor))
    with tempfile.TemporaryDirectory(prefix="convert-") as folder:
        files.save(model, Path(folder, "nudged.onnx"))
        run = Runner(Path(folder, "nudged.onnx"))
        for sample in samples:
            yield run({name: nudge(array) for name, array in sample.items()})


def _gist(error: Exception) -> str:
    """The message without onnxruntime's own source locations."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?", "", str(error))
    text = re.sub(r"/\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[with [^\]]*\])? ", "", text)
    return " ".join(text.split())[:600]
