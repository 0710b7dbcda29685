"""Equivalent forms of single nodes, for faults that bisection finds and no toolchain lists."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import onnx_ir as ir

from orchestrator.limits import Rewrite
from orchestrator.normalize.bodies import expand
from orchestrator.normalize.builder import Rule
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.facts import Facts
from orchestrator.normalize.nodes import Cannot, attribute, tally
from orchestrator.normalize.variants import barriers, ranks

# In the order in which they are tried: those that leave the graph nearest to what it was come first.
FORMS: dict[str, Rule] = {
    "axis-last": ranks.axis_last,
    "equal-ranks": ranks.equal_ranks,
    "written-out-broadcast": ranks.written_out_broadcast,
    "as-matrix": ranks.as_matrix,
    "as-image": ranks.as_image,
    "swapped-operands": barriers.swapped_operands,
    "barrier-after": barriers.after,
    "barrier-before": barriers.before,
    "function-body": expand,
    "flat": ranks.flat,
}


def kind_of(node: ir.Node, facts: Facts) -> str:
    """What nodes have in common that a converter is likely to treat alike: no names, sizes or weights."""
    operands = [
        f"{'constant' if facts[value].constant else 'tensor'} of rank {len(facts[value].shape or ())}"
        for value in node.inputs
        if value is not None
    ]
    settings = [f"{name} {attribute(node, name)}" for name in ("perm",) if name in node.attributes]
    return f"{node.op_type}({', '.join([*operands[:3], *settings])})"


def apply(editor: Editor, rewrites: Iterable[Rewrite]) -> Iterator[tuple[str, str]]:
    """Carry the rewrites out, in order. Yields the name of each that changed something, and what it did."""
    for rewrite in rewrites:
        chosen = [node for node in editor.nodes() if _matches(node, rewrite, editor.facts)]
        done = []
        for node in chosen:
            with suppress(Cannot):  # another node of the kind may still be the one at fault
                if editor.rewrite(node, FORMS[rewrite.form]):
                    done.append(node.op_type)
        if done:
            editor.sweep()
            yield rewrite.form, f"rewrote {tally(done)}"


def _matches(node: ir.Node, rewrite: Rewrite, facts: Facts) -> bool:
    if not rewrite.kind.startswith(f"{node.op_type}(") or kind_of(node, facts) != rewrite.kind:
        return False
    neighbours = {other.op_type for other in (*node.predecessors(), *node.successors())}
    return not rewrite.beside or not neighbours.isdisjoint(rewrite.beside)
