"""Equivalent forms of a node, for converters that take only some. docs/edge.md lists them."""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.editor import Editor
from orchestrator.normalize.nodes import Cannot, tally
from orchestrator.normalize.vendor_forms import (
    arithmetic,
    indexing,
    logic,
    plain_windows,
    ranks,
    spelling,
    windows,
)

# Each rule may be offered any node. They run in this order, since one may write what a later one rewrites.
FORMS: dict[str, Rule] = {
    "plain-gru": arithmetic.reset_after_product,
    "single-sequences": arithmetic.single_sequences,
    "stated-states": arithmetic.stated_states,
    "explicit-padding": windows.explicit_padding,
    "even-padding": windows.even_padding,
    "padded-max-pools": windows.padded_max_pools,
    "windows-in-2d": plain_windows.in_two_dimensions,
    "undilated-deconvolution": windows.undilated_deconvolution,
    "undilated-pools": windows.undilated_pools,
    "computed-kernels": windows.computed_kernels,
    "plain-resize": windows.plain_resize,
    "plain-norms": arithmetic.plain_norms,
    "plain-products": arithmetic.plain_products,
    "powers-as-products": arithmetic.powers_as_products,
    "tanh-gelu": arithmetic.tanh_gelu,
    "small-probabilities": arithmetic.small_probabilities,
    "bounded-exp": arithmetic.bounded_exp,
    "channel-prelu": arithmetic.channel_prelu,
    "image-prelu": arithmetic.image_prelu,
    "two-operands": arithmetic.two_operands,
    "split-sizes": arithmetic.split_sizes,
    "where-in-full": arithmetic.where_in_full,
    "plain-pads": indexing.plain_pads,
    "scatter-as-concat": indexing.scatter_as_concat,
    "guard-before-softmax": logic.guard_before_softmax,
    "plain-lookups": logic.plain_lookups,
    "logic-as-floats": logic.logic_as_floats,
    "concat-as-sum": arithmetic.concat_as_sum,
    "forward-steps": indexing.forward_steps,
    "gather-as-slices": indexing.gather_as_slices,
    "unit-steps": indexing.unit_steps,
    "extremes-by-axis": arithmetic.extremes_by_axis,
    "low-ranks": ranks.low_ranks,
    "sums-as-means": arithmetic.sums_as_means,
    "off-the-first-axis": ranks.off_the_first_axis,
    "unit-batch": ranks.unit_batch,
    "computed-outputs": arithmetic.computed_outputs,
    "usual-attributes": spelling.usual_attributes,
    "finite-bounds": spelling.finite_bounds,
    "plain-scalars": spelling.plain_scalars,
    "wide-fills": spelling.wide_fills,
    "stated-shapes": spelling.stated_shapes,
}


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
    **{name: partial(_wherever_possible, rule) for name, rule in FORMS.items()},
    "float-ports": logic.float_ports,
}
