"""`pull --layout triton`. No Triton server runs here, so these hold the layout to its documentation."""

import pytest

from orchestrator.errors import ConvertError
from orchestrator.manifest import Binding
from orchestrator.publish import publish, pull
from tests.release.outputs import cell, contents, finish


@pytest.fixture
def pulled(tmp_path):
    def pulled(names, **fields):
        out = tmp_path / "out"
        finish(out, [cell(out, "net/gpu", {name: name.encode() for name in names}, **fields)])
        publish(out, tmp_path / "releases")
        return contents(pull(tmp_path / "releases", out=tmp_path / "repository", layout="triton").parent)

    return pulled


def test_the_config_describes_the_artifact_rather_than_the_model(pulled):
    changes = {"artifact_name": 'in "0"', "artifact_dtype": "float16", "permutation": [0, 2, 3, 1]}
    image = Binding.unchanged("x", "float32", ["batch", 3, 8, 9]).model_copy(update=changes)
    files = pulled(["model.engine"], inputs=[image], outputs=[Binding.unchanged("y", "int64", ["?"])])
    assert files["net-gpu/1/model.plan"] == b"model.engine"
    assert files["net-gpu/config.pbtxt"].decode().splitlines() == [
        'name: "net-gpu"',
        'backend: "tensorrt"',
        'default_model_filename: "model.plan"',
        "max_batch_size: 0",
        r'input { name: "in \"0\"" data_type: TYPE_FP16 dims: [-1, 8, 9, 3] }',
        'output { name: "y" data_type: TYPE_INT64 dims: [-1] }',
    ]


@pytest.mark.parametrize(
    ("names", "backend", "place"),
    [
        (["model.xml", "model.bin"], "openvino", "model.bin"),
        (["model.ort"], "onnxruntime", "model.ort"),
        (["model/saved_model.pb", "model/variables/v"], "tensorflow", "model.savedmodel/variables/v"),
    ],
)
def test_each_format_goes_where_its_backend_looks(pulled, names, backend, place):
    files = pulled(names)
    assert f"net-gpu/1/{place}" in files and f'backend: "{backend}"' in files["net-gpu/config.pbtxt"].decode()


def test_a_format_that_triton_lacks_is_refused(pulled):
    with pytest.raises(ConvertError, match="no backend for net/gpu"):
        pulled(["model.mnn"])


def test_a_scalar_is_refused(pulled):
    with pytest.raises(ConvertError, match="'rate', which is a scalar"):
        pulled(["model.ort"], inputs=[Binding.unchanged("rate", "int64", [])])
