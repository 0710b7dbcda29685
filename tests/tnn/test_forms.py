"""The repairs for TNN keep a model's answers. That TNN then reads them rightly is test_converter.py's part."""

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
import pytest

from orchestrator import backends, toolchains
from orchestrator.errors import RepairRefused
from orchestrator.normalize.pipeline import repair
from tests.tnn import cases

# The operators that onnx2tnn registers in both of its generations, and that the cases may end up with.
KNOWN = set(
    """Abs Add ArgMax AveragePool BatchNormalization Cast Clip Concat Conv ConvTranspose DepthToSpace Div Elu Equal
    Erf Exp Expand Flatten Floor Gather Gemm HardSigmoid InstanceNormalization LSTM LeakyRelu LogSoftmax MatMul Max
    MaxPool Min Mul Neg PRelu Pad Pow ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape Resize Selu Sigmoid Sign
    Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


def repaired(model, precision="fp32"):
    limits = backends.get("tnn").check(toolchains.get("tnn"), precision, None).limits
    shapes = {it.name: shape_of(it) for it in model.graph.input}
    return ir.to_proto(repair(ir.from_proto(model), limits, shapes=shapes).model)


def shape_of(value):
    return tuple(size.dim_value or 1 for size in value.type.tensor_type.shape.dim)


def answers(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    random, feed = np.random.default_rng(0), {}
    for value in model.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        low, high = (-1, 1) if dtype.kind == "f" else (0, 3)
        feed[value.name] = random.uniform(low, high, shape_of(value)).astype(dtype)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


@pytest.mark.parametrize(
    ("name", "precision"),
    [*((name, "fp32") for name in cases.REPAIRED), *((name, "fp16") for name in cases.IN_FP16)],
)
def test_the_answers_are_kept_in_operators_that_tnn_has(name, precision):
    model = (cases.REPAIRED | cases.IN_FP16)[name]
    result = repaired(model, precision)
    assert (result.ir_version, [it.version for it in result.opset_import]) == (6, [11])
    assert {node.op_type for node in result.graph.node} <= KNOWN
    for got, wanted in zip(answers(result), answers(model), strict=True):
        np.testing.assert_allclose(got, wanted, atol=2e-3 if wanted.dtype == np.float16 else 2e-5, rtol=1e-4)


@pytest.mark.parametrize("reason", cases.REFUSED)
def test_what_has_no_safe_form_is_refused(reason):
    with pytest.raises(RepairRefused, match=reason):
        repaired(cases.REFUSED[reason])


@pytest.mark.parametrize("name", ["conv-defaults", "pool-rounds-up", "resize-default", "gemm-plain", "prelu"])
def test_what_tnn_reads_rightly_gets_no_more_nodes(name):
    model = cases.REPAIRED[name]
    assert [node.op_type for node in repaired(model).graph.node] == [
        node.op_type for node in model.graph.node
    ]


@pytest.mark.parametrize("opset", [11, 17])
def test_lite_mono_loses_its_cumsum_and_in_fp16_the_pattern_of_layer_norm(opset):
    model = cases.lite_mono(opset)
    full, half = ({node.op_type for node in repaired(model, it).graph.node} for it in ("fp32", "fp16"))
    assert full - half == {"Pow"}
    assert half <= KNOWN
    np.testing.assert_allclose(answers(repaired(model, "fp16"))[0], answers(model)[0], atol=1e-4)
