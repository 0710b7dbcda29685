"""onnxsim, without the fusions that are known to break converters."""

from collections import Counter

import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.graph import files
from orchestrator.normalize.editor import Editor

# ncnn and LiteRT mistranslate the Gemm that these make of MatMul and Add.
_SKIPPED = ["fuse_matmul_add_bias_into_gemm", "fuse_matmul_add_bias_into_gemm_batched"]
_LARGE_WEIGHT = 1 << 16


def simplify(editor: Editor) -> str | None:
    import onnxsim

    model = editor.model
    copy = model.clone()
    withheld = _withhold_weights(copy)
    try:
        simpler, _ = onnxsim.simplify(ir.to_proto(files.embed(copy)), skipped_optimizers=_SKIPPED)
    except Exception as error:  # from its C++ core, of no fixed class
        raise RepairRefused(f"onnxsim cannot simplify the model: {error}. Go without `simplify`.") from None
    result = ir.serde.deserialize_model(simpler)
    before, after = (Counter(node.op_type for node in each.graph.all_nodes()) for each in (model, result))
    if after == before:
        return None
    for value in list(result.graph.inputs):
        if value.name in withheld:
            value.const_value = withheld[value.name]
            result.graph.inputs.remove(value)
            result.graph.register_initializer(value)
    model.graph, model.ir_version = result.graph, result.ir_version
    editor.refresh()
    return f"onnxsim took {before.total()} nodes to {after.total()}"


def _withhold_weights(model: ir.Model) -> dict[str, ir.TensorProtocol]:
    """onnxsim copies a model several times, so a large one goes in with inputs in place of its weights."""
    withheld = {}
    if files.size_of_weights(model) > files.LARGEST_EMBEDDED:
        for name, value in list(model.graph.initializers.items()):
            if value.const_value is not None and value.const_value.nbytes > _LARGE_WEIGHT:
                withheld[name], value.const_value = value.const_value, None
                del model.graph.initializers[name]
                if not value.is_graph_input():
                    model.graph.inputs.append(value)
    return withheld
