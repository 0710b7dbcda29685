"""How an IR of 2022 or later names, types and shapes its inputs and outputs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_KINDS = {"FP": "float", "I": "int", "U": "uint", "BOOL": "bool"}


def read(path: Path) -> dict[str, dict[str, Any]]:
    net = ElementTree.parse(path).getroot()
    layers = net.findall("layers/layer")
    ports = {
        (layer.get("id"), port.get("id")): port for layer in layers for port in layer.findall("output/port")
    }
    results = {layer.get("id") for layer in layers if layer.get("type") == "Result"}
    ends = (edge for edge in net.findall("edges/edge") if edge.get("to-layer") in results)
    return {
        "inputs": _by_name(net.findall("layers/layer[@type='Parameter']/output/port")),
        "outputs": _by_name(ports[edge.get("from-layer"), edge.get("from-port")] for edge in ends),
    }


def names(port: Element) -> list[str]:
    """A port can carry several."""
    return [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", port.get("names", "")) if name]


def _by_name(ports: Iterable[Element]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for port in ports:
        dtype = re.sub("^[A-Z]+", lambda kind: _KINDS.get(kind[0], kind[0]), port.attrib["precision"])
        sizes = [int(size.text or -1) for size in port.findall("dim")]
        shape = None if -1 in sizes else sizes
        found |= {
            name: {"artifact_name": name, "artifact_dtype": dtype, "shape": shape} for name in names(port)
        }
    return found
