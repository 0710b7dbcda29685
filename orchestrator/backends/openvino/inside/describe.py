"""Asks the runtime of 2021 how the IR's inputs and outputs are named, typed and shaped."""

from contextlib import suppress
from typing import Any, Dict, List

import exchange
import numpy as np
import runtime

_TYPES_2021 = {"FP32": "f4", "FP16": "f2", "FP64": "f8", "I32": "i4", "I64": "i8", "U8": "u1", "I8": "i1"}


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


network, names = runtime.core().read_network("model.xml", "model.bin"), exchange.settings()
inputs = by_layer_names(network, network.input_info, names)
outputs = by_layer_names(network, network.outputs, names)
exchange.reply({"inputs": inputs, "outputs": outputs})
