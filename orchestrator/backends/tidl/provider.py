"""The options of TIDLCompilationProvider.

TIDL passes over a name that matches nothing in the graph, so every name is checked here.
"""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NoReturn

from orchestrator import diagnosis
from orchestrator.backends.base import Conversion
from orchestrator.backends.tidl.options import META_ARCHITECTURES, Options
from orchestrator.diagnosis import Finding, StepFailed

FRAMES = "advanced_options:calibration_frames"
# TI's names for what the recipe's own keys decide.
OWN_KEYS = {
    "tensor_bits": "tensor_bits",
    "accuracy_level": "accuracy_level",
    "max_num_subgraphs": "max_subgraphs",
    FRAMES: "calibration_frames",
    "advanced_options:calibration_iterations": "calibration_iterations",
    "advanced_options:c7x_firmware_version": "firmware",
    "advanced_options:output_feature_16bit_names_list": "outputs_16bit",
    "advanced_options:params_16bit_names_list": "weights_16bit",
    "deny_list:layer_type": "deny_types",
    "deny_list:layer_name": "deny_nodes",
    "allow_list:layer_name": "allow_nodes",
    "object_detection:meta_arch_type": "detection",
    "object_detection:meta_layers_names_list": "detection",
}
# The first two are paths inside the toolchain, and the last breaks host emulation.
RESERVED = ("tidl_tools_path", "artifacts_folder", "advanced_options:partial_init_during_compile")
PROTOTXT = "model/model.prototxt"

# Skips comments, so that only a name outside one is captured.
_NAMED_TENSOR = re.compile(r"""#.*|\b(?:box_input|class_input|input|output)\s*:\s*["']([^"']*)["']""")


def compile_options(step: Conversion, frames: int) -> dict[str, int | float | str]:
    options: Options = step.options
    nodes = {value.name: node.name for node in step.model.graph for value in node.outputs}
    nodes |= {node.name: node.name for node in step.model.graph}
    tensors = {str(name) for name in nodes}
    for key in ("deny_nodes", "allow_nodes", "outputs_16bit", "weights_16bit"):
        _require(getattr(options, key), tensors, key)
    given = {
        **options.model_dump(),
        "tensor_bits": 32 if step.precision == "fp32" else 16 if options.tensor_bits == 16 else 8,
        "calibration_frames": frames,
        "firmware": options.firmware and "_".join(re.findall(r"\d\d", options.firmware)),
        "deny_nodes": [nodes[name] for name in options.deny_nodes],
        "allow_nodes": [nodes[name] for name in options.allow_nodes],
        "detection": None,
    }
    settings = _joined({theirs: given[ours] for theirs, ours in OWN_KEYS.items()})
    if options.detection:
        text = (step.folder / PROTOTXT).read_text(errors="replace")
        heads = list(filter(None, _NAMED_TENSOR.findall(text)))
        if not heads:
            refuse(f"{options.detection.prototxt} names no tensor. Give the model's own TIDL prototxt.")
        _require(heads, tensors, options.detection.prototxt)
        settings |= {
            "model_type": "OD",
            "object_detection:meta_arch_type": META_ARCHITECTURES[options.detection.architecture],
            "object_detection:meta_layers_names_list": PROTOTXT,
        }
    return settings | options.provider_options


def refuse(message: str) -> NoReturn:
    raise StepFailed(Finding(diagnosis.BAD_SETTING, "error", message))


def _joined(settings: Mapping[str, int | str | list[str] | None]) -> dict[str, int | float | str]:
    stated = ((key, it) for key, it in settings.items() if it is not None and it != [])
    return {key: ",".join(it) if isinstance(it, list) else it for key, it in stated}


def _require(names: Iterable[str], known: set[str], where: str) -> None:
    for name in names:
        if name not in known:
            near = get_close_matches(name, known, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else "Look its name up in the graph."
            refuse(f"{where} names '{name}', which is no node or tensor of the model. {hint}")
