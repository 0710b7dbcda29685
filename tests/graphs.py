"""Small ONNX models for tests, and running them."""

import numpy as np
import onnx
import onnx_ir as ir

from orchestrator.verify.reference import Runner


def parse(text, opset=18, ir_version=10, domains=(), **weights):
    """A model from ONNX's text format: `(float[2] x) => (float[2] y) { y = Add(x, w) }`.

    A weight is an array, or a tuple that gives the shape of seeded random floats.
    """
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : 1' for domain in domains)])
    model = onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> test {text}")
    random = np.random.default_rng(0)
    for name, weight in weights.items():
        array = (
            random.standard_normal(weight, np.float32) if isinstance(weight, tuple) else np.asarray(weight)
        )
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def ops(model):
    """The type of every node, those of subgraphs included."""
    return [node.op_type for node in ir.from_proto(model).graph.all_nodes()]


def opset_of(model):
    return next(entry.version for entry in model.opset_import if entry.domain == "")


def fed_inputs(model):
    weights = {weight.name for weight in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def _dtype(value):
    return onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


def sample(model, open_size=3, seed=0):
    """Seeded inputs: normal floats, and whole numbers from 0 to 3."""
    random, feeds = np.random.default_rng(seed), {}
    for value in fed_inputs(model):
        shape = [
            size.dim_value if size.dim_value > 0 else open_size for size in value.type.tensor_type.shape.dim
        ]
        dtype = _dtype(value)
        numbers = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 4, shape)
        feeds[value.name] = np.asarray(numbers % 2 if dtype.kind == "b" else numbers).astype(dtype)
    return feeds


def answers(model, feeds):
    """onnxruntime's outputs in order, with each input cast to the type that this model takes."""
    typed = {value.name: np.asarray(feeds[value.name], _dtype(value)) for value in fed_inputs(model)}
    return list(Runner(model.SerializeToString())(typed).values())


def assert_close(actual, expected, tolerance=1e-5):
    for got, want in zip(actual, expected, strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=100 * tolerance, atol=tolerance)


# Each takes a float[N, 4, 6] {x}, and perhaps another {z}, to a float[N, 4, 6] {y}. Written for opset 21.
_BLOCKS = [
    "{y} = Add({x}, {z})",
    "{y} = Gelu({x})",
    '{y} = Gelu<approximate="tanh">({x})',
    "{y} = HardSwish({x})",
    "{y} = Mish({x})",
    "{y} = Softmax<axis={axis}>({x})",
    "{y} = LogSoftmax({x})",
    "{y} = LayerNormalization({x}, six, six)",
    "{y} = GroupNormalization<num_groups=2>({x}, four, four)",
    '{y} = Einsum<equation="bij,jk->bik">({x}, square)',
    "{y} = Conv<pads=[1, 1]>({x}, kernel)",
    "{y} = Trilu<upper=0>({x})",
    "{y} = Clip({x}, , half)",
    "{y}t = Transpose(square)  {y}m = MatMul({x}, {y}t)  {y} = Add({y}m, six)",
    "{y}a = Constant<value_ints=[{axis}]>()  {y}m = ReduceMean({x}, {y}a)  {y} = Sub({z}, {y}m)",
    "{y}a, {y}b = Split<axis=1, num_outputs=2>({x})  {y} = Concat<axis=1>({y}b, {y}a)",
    "{y}s = Shape<end=1>({x})  {y}c = Concat<axis=0>({y}s, rest)  {y}f = Reshape<allowzero=1>({x}, {y}c)"
    "  {y}t = Shape({z})  {y} = Reshape({y}f, {y}t)",
    "{y}p = Pad({x}, pads, , last)  {y} = Slice({y}p, one, forever, last)",
    '{y}r = Resize<axes=[2], mode="linear">({x}, , twice)  {y} = MaxPool<kernel_shape=[2], strides=[2]>({y}r)',
    "{y}i = ArgMax<axis=2, select_last_index=1>({x})  {y}g = GatherElements<axis=2>({z}, {y}i)"
    "  {y} = Add({x}, {y}g)",
    "{y}c = GreaterOrEqual({x}, half)  {y}u = Identity({y}c)  {y} = Where({y}u, {x}, {z})",
    "{y}d = Cast<to=11>({x})  {y}m = Mul({y}d, {y}d)  {y}t = Cast<to=1>({y}m)  {y} = Tanh({y}t)",
    "{y}s = ReduceSum<keepdims=0>({known})  {y}c = Greater({y}s, half)  {y} = If({y}c)"
    " <then_branch=yes () => (float[N,4,6] {y}yes) {{ {y}yes = Gelu({x}) }},"
    " else_branch=no () => (float[N,4,6] {y}no) {{ {y}no = Softmax<axis=1>({z}) }}>",
    "{y} = Loop(turns, , {x}) <body=turn (int64 {y}i, bool {y}go, float[N,4,6] {y}v)"
    " => (bool {y}on, float[N,4,6] {y}w)"
    " {{ {y}on = Identity({y}go)  {y}h = HardSwish({y}v)  {y}w = Add({y}h, {z}) }}>",
    "{y} = local.Gate<axis={axis}>({x}, {z})",
]
_GATE = """
<domain: "local", opset_import: ["" : 21]>
Gate <axis> (a, b) => (c) { s = Softmax<axis: int = @axis>(a)  c = Mul(s, b) }
"""


def random_model(seed, blocks=6):
    """A seeded graph of new operators, shape arithmetic, control flow and a function, with an open batch."""
    random, lines = np.random.default_rng(seed), []
    for number in range(blocks):
        block = _BLOCKS[(seed * 7 + number) % len(_BLOCKS) if number < 2 else random.integers(len(_BLOCKS))]
        names = {"x": f"t{number}", "z": f"t{random.integers(number + 1)}", "y": f"t{number + 1}"}
        lines.append(
            block.format(**names, axis=random.choice([1, 2, -1]), known=random.choice(["t0", "six"]))
        )
    return parse(
        f"(float[N,4,6] t0) => (float[N,4,6] t{blocks}) {{ {'  '.join(lines)} }} {_GATE}",
        opset=21,
        domains=["local"],
        four=(4,),
        six=(6,),
        square=(6, 6),
        kernel=(4, 4, 3),
        half=np.float32(0.5),
        rest=[-1],
        pads=[0, 1],
        last=[2],
        one=[1],
        forever=[2**63 - 1],
        turns=2,
        twice=np.float32([2]),
    )
