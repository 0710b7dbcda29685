import numpy as np
import pytest
from PIL import Image


def picture(seed, size=(40, 30)):
    """Smooth blobs of colour."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number in range(24):
        picture(number, (40 + number, 50 - number)).save(folder / f"{number}.png")
    return folder
