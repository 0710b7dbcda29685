"""Reads from model.xml how its inputs and outputs are named, typed and shaped."""

from contextlib import suppress
from typing import Any, Dict, List

import exchange
import numpy as np
import runtime

_TYPES_2021 = {"FP32": "f4", "FP16": "f2", "FP64": "f8", "I32": "i4", "I64": "i8", "U8": "u1", "I8": "i1"}


def by_tensor_names(ports: Any) -> Dict[str, Any]:
    """A port can carry several names."""
    return {
        name: {
            "artifact_name": name,
            "artifact_dtype": np.dtype(port.get_element_type().to_dtype()).name,
            "shape": list(port.get_shape()) if port.get_partial_shape().is_static else None,
        }
        for port in ports
        for name in sorted(port.get_names())
    }


def by_layer_names(network: Any, ports: Dict[str, Any], names: List[str]) -> Dict[str, Any]:
    """Before 2022 a port goes by the name of its layer."""
    found = {
        layer: {
            "artifact_name": layer,
            "artifact_dtype": np.dtype(_TYPES_2021.get(port.precision, "?")).name,
            "shape": list(getattr(port, "input_data", port).shape),
        }
        for layer, port in ports.items()
    }
    for name in names:
        with suppress(Exception):
            found[name] = found[network.get_ov_name_for_tensor(name)]
    return found


core = runtime.core()
if runtime.is_2021(core):
    network, names = core.read_network("model.xml", "model.bin"), exchange.settings()
    inputs = by_layer_names(network, network.input_info, names)
    outputs = by_layer_names(network, network.outputs, names)
else:
    model = core.read_model("model.xml")
    inputs, outputs = by_tensor_names(model.inputs), by_tensor_names(model.outputs)
exchange.reply({"inputs": inputs, "outputs": outputs})
