"""An artifact as one model of a Triton model repository: `config.pbtxt`, and its files under `1/`."""

import json
from pathlib import Path, PurePosixPath

from orchestrator.errors import ConvertError
from orchestrator.manifest import Binding, Manifest
from orchestrator.publish.index import label
from orchestrator.store import disk

_CONFIG = "config.pbtxt"
_SAVED_MODEL = "saved_model.pb"
# By the suffix of the file that Triton loads.
_BACKENDS = {".engine": "tensorrt", ".plan": "tensorrt", ".xml": "openvino", ".ort": "onnxruntime"}
_TYPES = {
    **{f"{kind}{bits}": f"{kind.upper()}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    "bool": "BOOL",
    "object": "STRING",
}


def model_name(manifest: Manifest) -> str:
    return f"{manifest.recipe}-{manifest.target}"


def arrange(manifest: Manifest, source: Path, folder: Path) -> Manifest:
    """Move the files from `source` to their places in `folder`, and describe that folder."""
    backend, loaded, places = _places(manifest)
    lines = [
        f"name: {_quoted(model_name(manifest))}",
        f'backend: "{backend}"',
        f"default_model_filename: {_quoted(loaded)}",
        "max_batch_size: 0",  # the dimensions below are whole, batch included
        *(_tensor("input", binding) for binding in manifest.inputs),
        *(_tensor("output", binding) for binding in manifest.outputs),
    ]
    disk.write_whole(folder / _CONFIG, "\n".join(lines) + "\n")
    files = [file.model_copy(update={"path": f"1/{places[file.path]}"}) for file in manifest.files]
    for old, new in zip(manifest.files, files, strict=True):
        (folder / new.path).parent.mkdir(parents=True, exist_ok=True)
        (source / old.path).rename(folder / new.path)
    return manifest.model_copy(update={"files": files, "records": [_CONFIG]})


def _places(manifest: Manifest) -> tuple[str, str, dict[str, str]]:
    """Triton's backend, what it loads, and where each file goes in the version's folder."""
    places = {file.path: file.path for file in manifest.files}
    for path in map(PurePosixPath, places):
        if path.name == _SAVED_MODEL:
            inside = {name: f"model.savedmodel/{name.removeprefix(f'{path.parent}/')}" for name in places}
            return "tensorflow", "model.savedmodel", inside
        if backend := _BACKENDS.get(path.suffix):
            loaded = "model.plan" if backend == "tensorrt" else str(path)
            return backend, loaded, places | {str(path): loaded}
    raise ConvertError(
        f"Triton has no backend for {label(manifest)} ({manifest.toolchain.name}). "
        "Pull a TensorRT, OpenVINO, ONNX Runtime or TensorFlow target."
    )


def _tensor(side: str, binding: Binding) -> str:
    shape = binding.shape
    if shape and binding.permutation:
        shape = [shape[axis] for axis in binding.permutation]
    sizes = binding.artifact_shape or shape
    if not sizes or binding.artifact_dtype not in _TYPES:
        what = f"of type {binding.artifact_dtype}" if sizes else "a scalar, or of unknown rank"
        raise ConvertError(
            f"Triton cannot serve the {side} '{binding.name}', which is {what}. "
            "Freeze or reshape it, or pull without --layout."
        )
    dims = ", ".join(str(size if isinstance(size, int) else -1) for size in sizes)
    kind = _TYPES[binding.artifact_dtype]
    return f"{side} {{ name: {_quoted(binding.artifact_name)} data_type: TYPE_{kind} dims: [{dims}] }}"


def _quoted(text: str) -> str:
    """Protobuf's text format reads JSON's escapes."""
    return json.dumps(text, ensure_ascii=False)
