"""ONNX files on disk. External weights stay there until something reads them."""

import logging
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from orchestrator.errors import ModelError

# Protobuf stops at 2 GiB, and serializing holds the weights in memory twice over.
LARGEST_EMBEDDED = 1 << 30
# Shape inference reads operands such as the sizes of a Split, and only from the model file itself.
_SMALLEST_EXTERNAL = 1024

# It warns of each fault that `load` goes on to report.
logging.getLogger("onnx_ir.serde").setLevel(logging.ERROR)


def load(path: Path) -> ir.Model:
    """Read a model, or say what is wrong with the file."""
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    except DecodeError:
        raise ModelError(_why_unreadable(path)) from None
    if not (proto.graph.output and (proto.opset_import or 0 < proto.ir_version < 3)):
        raise ModelError(_why_unreadable(path))
    for entry in proto.opset_import:
        if entry.domain == "ai.onnx":  # the long name of the default domain
            entry.domain = ""
    try:
        model = ir.serde.deserialize_model(proto)
    except ir.serde.SerdeError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if "Map types" in str(cause):
            raise ModelError(
                f"{path} returns a map, which no target can carry. "
                "Export it with tensor outputs (for scikit-learn, with zipmap=False)."
            ) from None
        raise ModelError(f"{path} is not a valid ONNX graph: {cause} Export it again.") from None
    for node in model.graph.all_nodes():
        if undefined := [value.name for value in node.inputs if value is not None and value.graph is None]:
            raise ModelError(
                f"{path} is not a valid ONNX graph: a {node.op_type} node reads '{undefined[0]}', which is no "
                "input, dense weight or result. Export it again."
            )
    for tensor in _external_tensors(model):
        _check_weights(path, tensor)
        tensor.base_dir = path.parent
    return model


def save(model: ir.Model, path: Path, *, external: bool | None = None) -> None:
    """Write a model, with large weights in `<path>.data`. `external` overrides the choice by size."""
    if external is None:
        external = size_of_weights(model) > LARGEST_EMBEDDED
    if external:
        ir.save(
            model,
            path,
            format="protobuf",
            external_data=f"{path.name}.data",
            size_threshold_bytes=_SMALLEST_EXTERNAL,
        )
    else:
        ir.save(embed(model), path, format="protobuf")


def embed(model: ir.Model) -> ir.Model:
    """Read the external weights into the model, in place."""
    return ir.external_data.load_to_model(model)


def size_of_weights(model: ir.Model) -> int:
    return sum(tensor.nbytes for tensor in tensors(model))


def weight_files(model: ir.Model) -> list[str]:
    """The external weight files, relative to the model's folder."""
    return sorted({str(tensor.location) for tensor in _external_tensors(model)})


def bodies(model: ir.Model) -> list[ir.Graph]:
    """The main graph, and the body of each local function."""
    return [model.graph, *(function.graph for function in model.functions.values())]


def tensors(model: ir.Model) -> Iterator[ir.TensorProtocol]:
    """Every initializer and tensor attribute, those of subgraphs and functions included."""
    for graph in model.graphs():
        yield from (
            value.const_value for value in graph.initializers.values() if value.const_value is not None
        )
    for body in bodies(model):
        for node in body.all_nodes():
            for attribute in node.attributes.values():
                if attribute.type == ir.AttributeType.TENSOR and not attribute.is_ref():
                    yield attribute.value  # `as_tensor` checks a protocol, which is slow


def _external_tensors(model: ir.Model) -> Iterator[ir.ExternalTensor]:
    return (tensor for tensor in tensors(model) if isinstance(tensor, ir.ExternalTensor))


def _check_weights(path: Path, tensor: ir.ExternalTensor) -> None:
    location = Path(tensor.location)
    if location.is_absolute() or ".." in location.parts:
        raise ModelError(
            f"{path} keeps weights outside its own folder ('{location}'), which is not allowed. "
            "Save it again with its weight files beside it."
        )
    file = path.parent / location
    if not file.is_file():
        raise ModelError(
            f"{path} keeps weights in {file}, which is missing. Copy that file beside the model."
        )
    if file.stat().st_size < (tensor.offset or 0) + tensor.nbytes:
        raise ModelError(_why_unreadable(file, "is shorter than the weights that it should hold"))


def _why_unreadable(path: Path, otherwise: str = "is truncated or is not an ONNX model") -> str:
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        return f"{path} is empty (0 bytes). Export or download it again."
    if head.startswith(b"version https://git-lfs"):
        return f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`."
    if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
        return f"{path} is a web page, not a model. Use the link to the raw file."
    if head.startswith(b"PK"):
        return f"{path} is a zip archive or a PyTorch checkpoint, not an ONNX model. Export it to ONNX first."
    return f"{path} {otherwise}. Export or download it again."
