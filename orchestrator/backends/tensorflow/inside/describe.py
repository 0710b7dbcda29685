"""Tells the model's inputs and outputs."""

from typing import Any, Dict, List

import exchange
import numpy as np
import source


def ports(tensors: Dict[str, Any]) -> List[Any]:
    for name, tensor in tensors.items():
        if not (tensor.dtype.is_floating or tensor.dtype.is_integer or tensor.dtype.is_bool):
            source.refuse(
                f"'{name}' is a {tensor.dtype.name}, which no target carries. Export it with numbers."
            )
    return [
        (
            name,
            np.dtype(tensor.dtype.as_numpy_dtype).name,
            None if tensor.shape.rank is None else list(tensor.shape),
        )
        for name, tensor in tensors.items()
    ]


model = source.load(exchange.settings())
exchange.reply([ports(model.inputs), ports(model.outputs)])
