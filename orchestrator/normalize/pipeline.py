"""Which repairs a set of limits calls for, and their order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from orchestrator.errors import UsageError, suggest
from orchestrator.graph import files
from orchestrator.limits import Limits
from orchestrator.normalize import folding, hygiene, ir_version, lowering, variants, vendor_forms
from orchestrator.normalize.builder import Rule
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.evaluate import Array
from orchestrator.normalize.nodes import tally
from orchestrator.normalize.retyping import retype
from orchestrator.normalize.rules import fusions, layout, softmax
from orchestrator.normalize.shapes import freeze, pin, write_shapes
from orchestrator.normalize.simplify import simplify
from orchestrator.normalize.vendor_forms import dequantizing, tnn, unfusing

# Returns what it did, in words for users, or None if there was nothing to do.
Repair = Callable[[Editor], str | None]


def each(rule: Rule, goal: str) -> Repair:
    """The repair that offers every node to a rule. `goal` completes "Cannot ..." when the rule refuses."""

    def step(editor: Editor) -> str | None:
        done = editor.apply(rule, goal)
        return f"rewrote {tally(done)}" if done else None

    return step


_BEFORE_LOWERING: dict[str, Repair] = {
    "node-order": hygiene.sort_nodes,
    "inline-functions": hygiene.inline_functions,
    "weights-as-inputs": hygiene.unlist_weights,
    "dequantize": dequantizing.dequantize,
    "unfuse": unfusing.unfuse,
    "known-branches": folding.inline_known_branches,
    "fold-shapes": folding.fold_shapes,
    "fold-constants": folding.fold_constants,
    "simplify": simplify,
}
_AFTER_LOWERING: dict[str, Repair] = {
    "softmax-last-axis": each(softmax.last_axis_only, "put every Softmax on the last axis"),
    "variance-by-axis": each(fusions.variance_by_axis, "take each variance over one axis at a time"),
    "gemm-bias": each(fusions.gemm_with_bias, "give every Gemm a bias"),
    "unfused-swish": each(fusions.unfused_swish, "keep each Swish from being fused"),
    "full-rank-where": each(fusions.full_rank_where, "give the constants of Where its rank"),
    "empty-tensors": each(layout.without_empties, "remove the empty tensors"),
    "empty-inputs": each(hygiene.fill_empty_inputs, "fill the inputs that are left out"),
}
_VENDOR_FORMS = vendor_forms.REPAIRS | {name: each(rule, goal) for name, (rule, goal) in tnn.RULES.items()}
_LAST: dict[str, Repair] = {
    "explicit-defaults": hygiene.explicit_defaults,
    "stale-shapes": write_shapes,
    "plain-names": hygiene.plain_names,
    "unused-opsets": hygiene.drop_unused_opsets,
    "embed-weights": hygiene.embed_weights,
}
# The names that `Limits.repairs` may hold. They run in this order, whatever the order there.
REPAIRS = _BEFORE_LOWERING | _AFTER_LOWERING | _VENDOR_FORMS | _LAST
# All other repairs rewrite nodes, and need the types and shapes that only a function's caller has.
_AROUND_FUNCTIONS = {"node-order", "weights-as-inputs", "stale-shapes", "unused-opsets", "embed-weights"}


@dataclass
class Repaired:
    model: ir.Model
    repairs: list[str]  # one line each, which starts with the repair's name
    names: dict[str, str]  # the inputs and outputs that were renamed: old name to new


def repair(
    model: ir.Model,
    limits: Limits,
    *,
    shapes: Mapping[str, tuple[int, ...]] = {},
    frozen: Mapping[str, Array] = {},
) -> Repaired:
    """Change the model, in place, as little as meets the limits. The caller compares the answers."""
    for name in limits.repairs:
        if name not in REPAIRS:
            raise UsageError(f"There is no repair '{name}'. {suggest(name, REPAIRS)}")
    editor, opset = Editor(model), lowering.target_opset(model, limits)
    lines: list[str] = []

    def note(name: str, done: str | None) -> bool:
        if done:
            lines.append(f"{name}: {done}")
        return bool(done)

    def run(stage: Mapping[str, Repair]) -> None:
        for name, step in stage.items():
            if name in wanted:
                note(name, step(editor))

    pinned = note("pin-shapes", pin(editor, {name: shapes[name] for name in shapes if name not in frozen}))
    note("freeze", freeze(editor, frozen))
    wanted = _wanted(model, limits, converts=opset != editor.opset, pinned=pinned, frozen=bool(frozen))
    run(_BEFORE_LOWERING)
    for name, done in lowering.convert(editor, opset, limits.lacks_ops).items():
        note(name, done)
    run(_AFTER_LOWERING)
    for name in sorted(set(limits.lacks_types)):
        note("types", retype(editor, name))
    if wanted & tnn.RULES.keys():
        editor.refresh()  # shapes behind an operator with no schema are known once it is decomposed
    run(_VENDOR_FORMS)
    for name, done in variants.apply(editor, limits.rewrites):
        note(name, done)
    run(_LAST)
    if lines:
        note("ir-version", ir_version.admit_new_weights(editor))
    note("ir-version", ir_version.lower_ir(editor, limits.max_ir))
    return Repaired(model, lines, editor.renamed)


def _wanted(model: ir.Model, limits: Limits, *, converts: bool, pinned: bool, frozen: bool) -> set[str]:
    """The repairs that the limits name, and those that they imply."""
    wanted = {"node-order", *limits.repairs}
    if pinned:
        wanted.add("stale-shapes")
    if limits.static_shapes or frozen or "fold-constants" in wanted or "If" in limits.lacks_ops:
        wanted.add("known-branches")
    # Without INT64, a constant shape would otherwise reach its Reshape through two casts.
    if limits.static_shapes or "int64" in limits.lacks_types:
        wanted.add("fold-shapes")
    lacking = any(
        node.op_type in limits.lacks_ops for body in files.bodies(model) for node in body.all_nodes()
    )
    # Functions took their present form in IR 10.
    older = (limits.max_ir or model.ir_version) < min(model.ir_version, 10)
    if converts or lacking or older or limits.lacks_types or limits.rewrites or wanted - _AROUND_FUNCTIONS:
        wanted.add("inline-functions")
    return wanted
