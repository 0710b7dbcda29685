"""Replacing what is the same in every run with its result."""

import onnx_ir as ir

from orchestrator.normalize.bodies import inline_branch
from orchestrator.normalize.builder import LARGEST_FOLDED, Builder, Outputs
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.fitting import fold
from orchestrator.normalize.nodes import Cannot, counted, is_op

# Floats that decide an output's shape, or that converters read as settings.
_SETTINGS = ("Resize", "Upsample", "Pad", "Clip", "Range", "OneHot", "NonMaxSuppression")


def inline_known_branches(editor: Editor) -> str | None:
    count = len(editor.apply(inline_branch, "inline the branches"))
    return f"replaced {counted(count, 'If node')} with the branch that is always taken" if count else None


def fold_constants(editor: Editor) -> str | None:
    return _fold(editor, set(editor.nodes()))


def fold_shapes(editor: Editor) -> str | None:
    """Fold shape arithmetic and computed settings, and leave arithmetic on weights alone."""
    chosen: set[ir.Node] = set()
    for node in editor.nodes():
        if is_op(node, "Shape", "Size") or not chosen.isdisjoint(node.predecessors()):
            if editor.facts[node.outputs[0]].constant:
                chosen.add(node)
        elif not is_op(node, "Constant") and _is_setting(editor, node.outputs[0]):
            chosen.add(node)
    return _fold(editor, chosen)


def _is_setting(editor: Editor, value: ir.Value) -> bool:
    fact = editor.facts[value]
    read = any(index > 0 and is_op(reader, *_SETTINGS) for reader, index in value.uses())
    return fact.constant and (read or fact.dtype in (ir.DataType.INT64, ir.DataType.INT32))


def _fold(editor: Editor, chosen: set[ir.Node]) -> str | None:
    def fold_chosen(op: Builder, node: ir.Node) -> Outputs | None:
        # An output needs a node to come from.
        if node not in chosen or _is_plain_output(node):
            return None
        if not is_op(node, "Constant", "Identity") and (op.facts[node.outputs[0]].size or 0) > LARGEST_FOLDED:
            return None
        try:
            return fold(op, node)
        except Cannot:
            return None  # the converter may still manage it

    count = len(editor.apply(fold_chosen, "fold constants"))
    return f"replaced {counted(count, 'node')} with their results" if count else None


def _is_plain_output(node: ir.Node) -> bool:
    return is_op(node, "Identity", "Constant") and node.outputs[0].is_graph_output()
