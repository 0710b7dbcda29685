"""What the compiler left in `artifacts/`, and how much of the graph that puts on the accelerator."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

NODE_LIST, METADATA = "allowedNode.txt", "onnxrtMetaData.txt"


@dataclass(frozen=True)
class Offload:
    subgraphs: int
    offloaded_nodes: int
    total_nodes: int

    def __str__(self) -> str:
        parts = f"{self.subgraphs} subgraph{'s' * (self.subgraphs != 1)}"
        rest = "; the rest run on the Arm core" * (self.offloaded_nodes < self.total_nodes)
        return f"{self.offloaded_nodes} of {self.total_nodes} nodes are offloaded, in {parts}{rest}."


def read(artifacts: Path) -> Offload | None:
    """Both files are written when the graph is parsed, so they do not prove that it was compiled."""
    try:
        # The number of subgraphs; then, for each, its size and its nodes.
        numbers = map(int, (artifacts / NODE_LIST).read_bytes().split())
        sizes = [len(list(islice(numbers, next(numbers)))) for _ in range(next(numbers))]
        [total] = re.findall(rb"numGraphNodes\s*=\s*(\d+)", (artifacts / METADATA).read_bytes())[:1]
    except (OSError, ValueError, StopIteration):
        return None
    return Offload(len(sizes), sum(sizes), int(total))


def finished_subgraphs(artifacts: Path) -> int:
    """`tempDir/` holds unfinished files of the same names, so only the top level counts."""
    written = {path.name for path in artifacts.glob("*.bin") if path.stat().st_size}
    networks = (name for name in written if name.endswith("_tidl_net.bin"))
    return sum(name.removesuffix("net.bin") + "io_1.bin" in written for name in networks)
