"""fp16 weights for part of an IR. The converters' own flag takes all of them, and clamps those that overflow."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import onnx_ir as ir

from orchestrator.backends.openvino.ports import names

_FEWEST = 16  # elements. Smaller constants are scales, sizes and epsilons, and cost nothing in fp32
_HALF = np.finfo(np.float16)


def halve(folder: Path, model: ir.Model, kept: Sequence[ir.Node]) -> None:
    """Turn the fp32 IR's constants into fp16 ones and a Convert, but for those of the `kept` nodes."""
    tree = ElementTree.parse(folder / "model.xml")
    net, weights = tree.getroot(), (folder / "model.bin").rename(folder / "fp32.bin")
    is_annotated = int(net.attrib["version"]) > 10
    precise = _layers_of(net, model, kept)
    for layer in precise if is_annotated else ():
        if layer.get("type") not in ("Const", "Parameter"):
            _annotate(layer, "precise")  # a device that computes in fp16 leaves it in fp32
    places: dict[tuple[str, str, bool], int] = {}  # equal constants share their bytes
    with (folder / "model.bin").open("wb") as file:
        for graph in [holder for holder in net.iter() if holder.find("layers") is not None]:
            halved = []
            for layer in graph.findall("layers/layer[@type='Const']"):
                data = _child(layer, "data")
                offset, size = data.attrib["offset"], data.attrib["size"]
                content = np.fromfile(weights, np.uint8, int(size), offset=int(offset))
                halves = (
                    data.get("element_type") == "f32" and layer not in precise and _fits(content.view("f4"))
                )
                if halves:
                    content = content.view("f4").astype(np.float16)
                    data.set("element_type", "f16")
                    halved.append(layer)
                if (offset, size, halves) not in places:
                    file.write(bytes(-file.tell() % 8))
                    places[offset, size, halves] = file.tell()
                    file.write(content.data)
                data.attrib |= {"offset": str(places[offset, size, halves]), "size": str(content.nbytes)}
            _add_converts(graph, halved, is_annotated)
    tree.write(folder / "model.xml", encoding="utf-8", xml_declaration=True)


def _fits(values: np.ndarray) -> bool:
    """Fusing layers makes new weights, so those of the IR itself are looked at."""
    peak = np.abs(values[np.isfinite(values)]).max(initial=0)
    are_indices = peak > 2048 and np.array_equal(values, np.rint(values))
    return bool(values.size >= _FEWEST and _HALF.smallest_normal <= peak <= _HALF.max and not are_indices)


def _layers_of(net: Element, model: ir.Model, kept: Sequence[ir.Node]) -> set[Element]:
    """The layers that stand for these nodes: all between the nearest tensors whose names the IR still has."""
    layers = {layer.get("id"): layer for layer in net.findall("layers/layer")}
    sources: dict[Element, list[Element]] = {}
    for edge in net.findall("edges/edge"):
        sources.setdefault(layers[edge.get("to-layer")], []).append(layers[edge.get("from-layer")])
    tensors = {value.name for node in model.graph for value in node.outputs}
    ports = ((layer, port) for layer in layers.values() for port in layer.findall("output/port"))
    by_tensor = {name: layer for layer, port in ports for name in names(port) if name in tensors}
    borders = {layer for layer in by_tensor.values() if layer.get("type") != "Const"}
    pending = [by_tensor[name] for node in kept for name in _next_named(node, by_tensor)]
    found = set(pending)
    while pending:
        pending += (new := set(sources.get(pending.pop(), ())) - found - borders)
        found |= new
    return found


def _next_named(node: ir.Node, known: Collection[str]) -> Iterator[str]:
    pending, seen = [node], {node}
    while pending:
        for value in pending.pop().outputs:
            if value.name in known:
                yield str(value.name)
            else:
                pending += (new := set(value.consumers()) - seen)
                seen |= new


def _add_converts(graph: Element, constants: Sequence[Element], is_annotated: bool) -> None:
    """Each constant's layer becomes the Convert, so that the edges from it stay as they are."""
    layers = _child(graph, "layers")
    first = 1 + max(int(layer.attrib["id"]) for layer in layers)
    for number, layer in enumerate(constants, first):
        port = _child(layer, "output/port")
        own = {"id": str(number), "name": f"{layer.get('name')}_compressed"}
        constant = SubElement(layers, "layer", layer.attrib | own)
        constant.append(data := _child(layer, "data"))
        layer.remove(data)
        layer.set("type", "Convert")
        layer.insert(0, Element("data", destination_type="f32"))
        layer.insert(1, entry := Element("input"))
        entry_id = str(int(port.attrib["id"]) + 1)
        for side, port_id in ((SubElement(constant, "output"), "0"), (entry, entry_id)):
            SubElement(side, "port", id=port_id, precision="FP16").extend(port.findall("dim"))
        if is_annotated:
            _annotate(layer, "decompression")
        ends = {
            "from-layer": str(number),
            "from-port": "0",
            "to-layer": layer.attrib["id"],
            "to-port": entry_id,
        }
        SubElement(_child(graph, "edges"), "edge", ends)


def _annotate(layer: Element, name: str) -> None:
    info = layer.find("rt_info")
    SubElement(SubElement(layer, "rt_info") if info is None else info, "attribute", name=name, version="0")


def _child(parent: Element, path: str) -> Element:
    child = parent.find(path)
    assert child is not None
    return child
