"""Equivalent forms of a node, for converters that take only some. docs/edge.md lists them."""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.nodes import Cannot, tally

# Each rule may be offered any node. They run in this order, since one may write what a later one rewrites.
FORMS: dict[str, Rule] = {}


def _wherever_possible(rule: Rule, editor: Editor) -> str | None:
    """A node that the rule cannot rewrite stays: the converter may still manage it."""

    def lenient(op: Builder, node: ir.Node) -> Outputs | None:
        try:
            return rule(op, node)
        except Cannot:
            return None

    done = editor.apply(lenient, "rewrite a node")
    return f"rewrote {tally(done)}" if done else None


REPAIRS: dict[str, Callable[[Editor], str | None]] = {
    name: partial(_wherever_possible, rule) for name, rule in FORMS.items()
}
