"""onnxsim, without the fusions that are known to break converters."""

import onnx_ir as ir

from orchestrator.errors import RepairRefused
from orchestrator.normalize.editor import Editor

# ncnn and LiteRT mistranslate the Gemm that these make of MatMul and Add.
_SKIPPED = ["fuse_matmul_add_bias_into_gemm", "fuse_matmul_add_bias_into_gemm_batched"]


def simplify(editor: Editor) -> str | None:
    import onnxsim

    model = editor.model
    before = [node.op_type for node in editor.nodes()]
    proto = ir.to_proto(ir.external_data.load_to_model(model))
    try:
        simpler, _ = onnxsim.simplify(proto, skipped_optimizers=_SKIPPED)
    except Exception as error:  # from its C++ core, of no fixed class
        raise RepairRefused(f"onnxsim cannot simplify the model: {error}. Go without `simplify`.") from None
    result = ir.serde.deserialize_model(simpler)
    after = [node.op_type for node in result.graph.all_nodes()]
    if sorted(after) == sorted(before):
        return None
    model.graph, model.ir_version = result.graph, result.ir_version
    editor.refresh()
    return f"onnxsim took {len(before)} nodes to {len(after)}"
