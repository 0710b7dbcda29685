import tracemalloc

import numpy as np
import onnx_ir as ir
import pytest
from PIL import Image
from pydantic import ValidationError

from orchestrator.errors import UsageError
from orchestrator.recipe import Preprocess, Recipe
from orchestrator.samples import paths, real
from orchestrator.samples.specs import resolve, with_image
from tests.precision.conftest import picture
from tests.support import onnx_model


def reader(folder, shape="1, 3, 8, 8", most=32, **preprocess):
    recipe = Recipe(source="m.onnx", targets="openvino", samples=folder.name, preprocess=preprocess)
    model = ir.from_proto(onnx_model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Relu(x) }}"))
    specs = with_image(resolve(model, {}), recipe.preprocess)
    return real.Reader(paths.find(recipe, folder.parent), specs, most)


def tensor(tmp_path, image, name="one.png", save={}, **keys):  # noqa: B006
    folder = tmp_path / f"{len(list(tmp_path.iterdir()))}"
    folder.mkdir()
    image.save(folder / name, **save)
    [sample] = reader(folder, **keys)
    return sample["x"]


def test_the_model_gets_pixels_less_the_mean_times_the_scale_in_its_own_order(tmp_path):
    image = Image.new("RGB", (5, 9), (10, 20, 30))
    got = tensor(tmp_path, image, channels="BGR", mean=[2, 4, 6], scale=["1/2", "1/4", 0.125])
    assert got.shape == (1, 3, 8, 8) and got[0, :, 3, 3].tolist() == [14, 4, 0.5]
    assert tensor(tmp_path, image, shape="1, 8, 8, 3")[0, 3, 3].tolist() == [10, 20, 30]


def test_crop_takes_the_middle_and_letterbox_pads_it(tmp_path):
    bands = Image.fromarray(np.repeat(np.uint8([[0, 200, 0]]), 8, 1).repeat(8, 0))
    exact = {"interpolation": "nearest", "shape": "1, 1, 6, 6"}
    assert (tensor(tmp_path, bands, resize="crop", **exact) == 200).all()
    boxed = tensor(tmp_path, bands, resize="letterbox", **exact)[0, 0]
    assert (boxed[[0, 1, 4, 5]] == 114).all() and boxed[2].tolist() == [0, 0, 200, 200, 0, 0]
    framed = Image.fromarray(np.pad(np.full((6, 6), 9, np.uint8), 3))
    assert (tensor(tmp_path, framed, resize="crop", shorter_side=12, **exact) == 9).all()


def test_an_image_gives_the_same_tensor_however_it_was_saved(tmp_path):
    image, exif = picture(0), Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    clean, grey = tensor(tmp_path, image), image.convert("L")
    assert np.array_equal(tensor(tmp_path, image.convert("RGBA"), "UPPER.PNG"), clean)
    assert np.array_equal(tensor(tmp_path, image.rotate(90, expand=True), save={"exif": exif}), clean)
    assert np.abs(tensor(tmp_path, image.convert("CMYK"), "a.JPG", {"quality": 100}) - clean).max() <= 2
    clean = tensor(tmp_path, grey.convert("RGB"))
    assert np.array_equal(tensor(tmp_path, grey), clean)
    assert np.array_equal(tensor(tmp_path, Image.fromarray(np.asarray(grey, np.uint16) * 257)), clean)


def test_strays_and_copies_are_left_out(photos):
    clean = [sample["x"].tobytes() for sample in reader(photos)]
    for name in ("Thumbs.db", "labels.txt", "._0.png", "empty.jpg", ".thumbnails/0.png", "folder.png/a.txt"):
        (photos / name).parent.mkdir(exist_ok=True)
        (photos / name).write_bytes(b"")
    np.save(photos / "labels.npy", np.arange(24))
    (photos / "x copy.png").write_bytes((photos / "0.png").read_bytes())
    (photos / "cut.png").write_bytes((photos / "1.png").read_bytes()[:200])
    read = reader(photos)
    assert [sample["x"].tobytes() for sample in read] == clean
    assert [path.name for path in read.unreadable] == ["cut.png", "empty.jpg"]


def test_a_large_folder_is_sampled_all_over_in_little_memory(tmp_path):
    (folder := tmp_path / "sorted").mkdir()
    for number in range(1000):
        Image.new("L", (1, 1), number // 4).save(folder / f"{number:04}.pgm")
    samples = reader(folder, "1, 3, 256, 256", most=100)
    tracemalloc.start()
    shades = [sample["x"].max() for sample in samples]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(shades) == 100 and max(shades) > 240
    assert peak < 10 * 4 * 3 * 256 * 256


def test_a_fixed_batch_is_filled_with_different_images(photos):
    batches = [sample["x"] for sample in reader(photos, "5, 3, 8, 8")]
    assert len(batches) == 5 and len({image.tobytes() for batch in batches for image in batch}) == 24


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"scale": 255}, "write 1/255"),
        ({"mean": [0.485, 0.456, 0.406]}, "123.675"),
        ({"scale": "1/0"}, "fraction"),
    ],
)
def test_numbers_in_another_vendors_meaning_are_refused(keys, said):
    with pytest.raises(ValidationError, match=said):
        Preprocess(**keys)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"shape": "1, 3, 8, 3"}, "Give its `layout`"),
        ({"shape": "1, 8"}, "4 dimensions"),
        ({"mean": [1, 2]}, "has 3 channels"),
        ({"input": "z"}, "no input"),
        ({"resize": "crop", "shorter_side": 4}, "Raise it"),
    ],
)
def test_a_block_that_does_not_fit_the_model_says_why(photos, keys, said):
    with pytest.raises(UsageError, match=said):
        reader(photos, **keys)


def test_images_need_a_preprocess_block(photos):
    with pytest.raises(UsageError, match="Add a block"):
        paths.find(Recipe(source="m.onnx", targets="openvino", samples="photos"), photos.parent)
