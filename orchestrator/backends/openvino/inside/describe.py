"""Reads from model.xml how the model's inputs and outputs are named and typed there."""

from contextlib import suppress
from typing import Any, Dict, List

import exchange
import numpy as np
import runtime

_TYPES_2021 = {"FP32": "f4", "FP16": "f2", "FP64": "f8", "I32": "i4", "I64": "i8", "U8": "u1", "I8": "i1"}


def by_tensor_names(ports: Any, names: List[str]) -> Dict[str, Any]:
    """A port can carry several names."""
    return {
        name: {"artifact_name": name, "artifact_dtype": np.dtype(port.get_element_type().to_dtype()).name}
        for port in ports
        for name in names
        if name in port.get_names()
    }


def by_layer_names(network: Any, ports: Dict[str, Any], names: List[str]) -> Dict[str, Any]:
    """Before 2022 a port goes by the name of its layer."""
    found = {}
    for name in names:
        layer = name
        with suppress(Exception):
            layer = network.get_ov_name_for_tensor(name)
        for candidate in (name, layer):
            if candidate in ports:
                dtype = np.dtype(_TYPES_2021.get(ports[candidate].precision, "?")).name
                found[name] = {"artifact_name": candidate, "artifact_dtype": dtype}
    return found


names = exchange.settings()
core = runtime.core()
if runtime.is_2021(core):
    network = core.read_network("model.xml", "model.bin")
    inputs = by_layer_names(network, network.input_info, names)
    outputs = by_layer_names(network, network.outputs, names)
else:
    model = core.read_model("model.xml")
    inputs, outputs = by_tensor_names(model.inputs, names), by_tensor_names(model.outputs, names)
exchange.reply({"inputs": inputs, "outputs": outputs})
