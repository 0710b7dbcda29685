"""Applying node rules to a model."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import onnx_ir as ir

from orchestrator.errors import ModelError, RepairRefused
from orchestrator.normalize.builder import Builder, Outputs, Rule
from orchestrator.normalize.facts import Facts
from orchestrator.normalize.fitting import fit
from orchestrator.normalize.inference import complaint
from orchestrator.normalize.nodes import (
    Cannot,
    detach,
    is_used,
    label,
    operands,
    schema_of,
    subgraphs,
    values,
)


class Editor:
    """`Editor(model).rewrite(node, rule)` replaces one node; `sweep()` then removes what it left unused."""

    def __init__(self, model: ir.Model, lacks_ops: Collection[str] = ()) -> None:
        self.model = model
        self.lacks_ops = lacks_ops
        self.opset = model.opset_imports.get("", 1)  # of new nodes
        self.renamed: dict[str, str] = {}  # inputs and outputs
        self.refresh()

    def refresh(self) -> None:
        """Forget what was known. Needed after a change to the inputs or types, or one made by other means."""
        self.facts = Facts(self.model)
        self.names = Counter(value.name for value in values(self.model.graph))
        self.names.update({node.name for node in self.model.graph.all_nodes()} - self.names.keys())
        self._suffixes: Counter[str] = Counter()

    def nodes(self, graph: ir.Graph | None = None) -> Iterator[ir.Node]:
        """Every node that is there now, each before those of its subgraphs, unless it is replaced first."""
        for node in list(self.model.graph if graph is None else graph):
            yield node
            for body in subgraphs(node) if node.graph is not None else ():
                yield from self.nodes(body)

    def rewrite(self, node: ir.Node, rule: Rule) -> bool:
        """Replace the node with what the rule builds. If that raises Cannot, the graph is as it was."""
        op = Builder(self)
        try:
            outputs = rule(op, node)
            if outputs is not None:
                self._replace(op, node, [outputs] if isinstance(outputs, ir.Value) else outputs)
        except (LookupError, AttributeError, TypeError, ValueError):
            self._blame(node)
            raise
        finally:
            for made in op.nodes:
                if made.graph is None:
                    detach(made)
        return outputs is not None

    def apply(self, rule: Rule, goal: str) -> list[str]:
        """Offer the rule every node, and return the types of those that it rewrote."""
        done, refused = [], []
        for node in self.nodes():
            try:
                if self.rewrite(node, rule):
                    done.append(node.op_type)
            except Cannot as reason:
                refused.append((node, reason))
        if done or refused:
            self.sweep()
        self.refuse(goal, [(node, str(reason)) for node, reason in refused if node.graph is not None])
        return done

    def refuse(self, goal: str, reasons: Sequence[tuple[ir.Node, str]]) -> None:
        if reasons:
            lines = "".join(f"\n  {label(node)}: {reason}" for node, reason in reasons)
            raise RepairRefused(
                f"Cannot {goal}:{lines}\n"
                "Export the model without these nodes, or choose a target that takes them."
            )

    def fit(self, op: Builder, node: ir.Node) -> Outputs | None:
        """For the builder, which the rules import and so cannot import them."""
        return fit(op, node)

    def sweep(self, graph: ir.Graph | None = None) -> None:
        """Remove the nodes and weights that no output needs."""
        graph = self.model.graph if graph is None else graph
        for node in reversed(graph):
            if any(map(is_used, node.outputs)):
                for body in subgraphs(node):
                    self.sweep(body)
            else:
                detach(node)
        unused = {name: value for name, value in graph.initializers.items() if not is_used(value)}
        if graph is self.model.graph:
            graph.inputs[:] = [value for value in graph.inputs if value.name not in unused]
        for name in unused:
            del graph.initializers[name]

    def fresh(self, stem: str) -> str:
        """A name that no tensor or node has."""
        name = stem
        while name in self.names:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self.names[name] = 1
        return name

    def _blame(self, node: ir.Node) -> None:
        """Rules take their node to be valid, so one that crashed may have met a node that is not."""
        schema, given = schema_of(node, self.model), [value and self.facts[value] for value in operands(node)]
        if schema and (fault := complaint(node, schema, given, self.facts.opsets(node))):
            raise ModelError(f"{label(node)} is not valid ONNX: {fault} Export the model again.") from None

    def _replace(self, op: Builder, node: ir.Node, outputs: Sequence[ir.Value | None]) -> None:
        graph = node.graph
        assert graph is not None
        stem = node.outputs[0].name or node.op_type
        pairs: dict[ir.Value, ir.Value] = {}  # new to old
        for old, new in zip(node.outputs, [*outputs, *[None] * len(node.outputs)], strict=False):
            if not is_used(old):
                continue
            if new is None:
                raise Cannot(f"its output '{old.name}' is used, and the replacement has none")
            if old.is_graph_output() and (_is_placed(new) or new in pairs or new.producer() is None):
                op.nodes.append(ir.Node("", "Identity", [new], version=self.opset))
                new = op.nodes[-1].outputs[0]
            pairs[old] = new
            pairs.setdefault(new, old)
        for old in filter(pairs.__contains__, node.outputs):
            new = pairs[old]
            if not _is_placed(new) and pairs[new] is old:
                new.name = old.name
                if new.const_value is None:
                    new.type, new.shape = old.type, old.shape
                    new.doc_string = old.doc_string
            old.replace_all_uses_with(new, replace_graph_outputs=True)
        for made in reversed(op.nodes):
            if not any(map(is_used, made.outputs)):
                detach(made)
        kept = [made for made in op.nodes if any(map(is_used, made.outputs))]
        self._place(graph, kept, [pairs[old] for old in node.outputs if old in pairs], stem)
        if kept and kept[-1].name is None:
            kept[-1].name = node.name
        for made in kept:
            made.name = made.name or self.fresh(f"{made.outputs[0].name}_node")
        graph.insert_before(node, kept)
        detach(node)

    def _place(
        self, graph: ir.Graph, nodes: Sequence[ir.Node], results: Sequence[ir.Value], stem: str
    ) -> None:
        """Name the new tensors, and store the new constants."""
        read = [value for node in nodes for value in _reads(node)]
        for value in (*read, *results):
            if value.producer() is None and value.const_value is not None and not _is_placed(value):
                value.name = value.name or self.fresh(f"{stem}_const")
                graph.register_initializer(value)
        for node in nodes:
            for value in node.outputs:
                if value.name is None:
                    value.name = self.fresh(f"{stem}_{node.op_type}")


def _is_placed(value: ir.Value) -> bool:
    return value.graph is not None


def _reads(node: ir.Node) -> Iterator[ir.Value]:
    for reader in (node, *(inner for body in subgraphs(node) for inner in body.all_nodes())):
        yield from filter(None, reader.inputs)
