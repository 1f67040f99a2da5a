import itertools
import json

import numpy as np
import pytest

from mmspore.io.images import write_image


@pytest.fixture
def picture(tmp_path):
    """Writes a 100×80 image, unlike any other, at a path below the test's folder."""
    numbers = itertools.count()

    def write(name):
        noise = np.random.default_rng(next(numbers)).integers(256, size=(80, 100, 3), dtype="uint8")
        write_image(tmp_path / name, noise)
        return tmp_path / name

    return write


@pytest.fixture
def text(tmp_path):
    """Writes text, or anything else as JSON, at a path below the test's folder."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_bytes(content.encode(encoding))
        return path

    return write


@pytest.fixture
def yolo_images(picture, text):
    """Writes images, each with a one-box YOLO file beside it."""

    def write(*names):
        text("classes.txt", "spore\n")
        for name in names:
            text(picture(name).with_suffix(".txt"), "0 0.5 0.5 0.2 0.5\n")

    return write
