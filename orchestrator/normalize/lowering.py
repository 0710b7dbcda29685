"""Taking a whole model to another opset, and out of the operators that a toolchain lacks."""

from collections.abc import Collection

import onnx_ir as ir

from orchestrator.errors import UsageError
from orchestrator.limits import Limits
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.fitting import fit
from orchestrator.normalize.nodes import NEWEST_OPSET, tally
from orchestrator.normalize.rules.control import SEQUENCES

OLDEST_TARGET = 11


def target_opset(model: ir.Model, limits: Limits) -> int:
    """The opset within the limits that is nearest to the model's own."""
    was = model.opset_imports.get("", limits.min_opset or 1)
    opset = min(max(was, limits.min_opset or was), limits.max_opset or was + NEWEST_OPSET)
    if opset < min(was, OLDEST_TARGET) or opset > max(was, NEWEST_OPSET):
        raise UsageError(f"Cannot take the model to opset {opset}. Choose {OLDEST_TARGET} to {NEWEST_OPSET}.")
    return opset


def convert(editor: Editor, opset: int, lacks_ops: Collection[str]) -> dict[str, str]:
    """Both in one pass, since either may bring in a node that the other must rewrite. Says what it did."""
    model, was = editor.model, editor.opset
    if not set(lacks_ops).isdisjoint(SEQUENCES):
        lacks_ops = {*lacks_ops, *SEQUENCES}
    editor.opset, editor.lacks_ops = opset, lacks_ops
    lacking = sorted({node.op_type for node in editor.nodes()}.intersection(lacks_ops))
    if opset == was and not lacking:
        return {}
    move = f"opset {was} to {opset}"
    goals = [f"take {move}"] * (opset != was) + [f"do without {', '.join(lacking)}"] * bool(lacking)
    goal, rewritten = " and ".join(goals), []
    if "Loop" in lacking and any(op_type in SEQUENCES for op_type in lacking):
        editor.lacks_ops = {*lacks_ops} - {*SEQUENCES}  # a sequence may be carried from turn to turn
        rewritten = editor.apply(fit, goal)
        editor.lacks_ops = lacks_ops
    rewritten += editor.apply(fit, goal)
    while any(True for _ in model.graph.subgraphs()) and editor.apply(fit, goal):
        pass  # a function's body brought subgraphs of its own
    model.opset_imports[""] = opset
    for node in editor.nodes():
        node.version = None
    editor.refresh()  # shapes behind an operator that ONNX removed are known only now
    for body in model.graph.subgraphs():
        for value in (*body.inputs, *body.outputs):
            if value.type is None:  # as in ONNX's function bodies, though a Scan needs them
                fact = editor.facts[value]
                value.type, value.shape = fact.type, None if fact.shape is None else ir.Shape(fact.shape)
    done = {}
    if opset != was:
        others = tally(op_type for op_type in rewritten if op_type not in lacks_ops)
        done["opset"] = f"{'lowered' if opset < was else 'raised'} {move}{others and f', rewriting {others}'}"
    if lacking:
        replaced = tally(op_type for op_type in rewritten if op_type in lacks_ops)
        done["decompose"] = f"replaced {replaced or ', '.join(lacking)}"
    return done
