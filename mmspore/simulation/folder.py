"""A folder of simulated images that can be finished later, and never loses a user's file."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from mmspore import __version__
from mmspore.errors import UserError
from mmspore.io.files import write_json
from mmspore.io.images import write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.io.tables.cells import write_table
from mmspore.records import Field, ImageRef, Objects

_SETTINGS_FILE = ".simulated"


def claim_folder(out: Path, settings: dict[str, Any]) -> None:
    """Accept only an empty folder, or one that these same settings began to fill."""
    settings = json.loads(json.dumps({**settings, "version": __version__}))
    marker = out / _SETTINGS_FILE
    if marker.is_file():
        if json.loads(marker.read_bytes()) != settings:
            raise UserError(f"{out}: holds a simulation with other settings. Choose a new folder.")
    elif out.is_file() or any(not path.name.startswith(".") for path in out.glob("*")):
        raise UserError(f"{out}: is not an empty folder. Choose a new one.")
    else:
        write_json(marker, settings)


def write_fields(
    out: Path,
    names: Sequence[str],
    classes: tuple[str, ...],
    draw: Callable[[int], tuple[np.ndarray, Objects]],
) -> None:
    """Write whichever images and labels are missing; `draw` takes an index into `names`."""
    pairs = [(out / name, (out / name).with_suffix(".json")) for name in names]
    missing = [i for i, pair in enumerate(pairs) if not all(path.exists() for path in pair)]
    for index in tqdm(missing, desc="Simulating", unit="image", delay=1):
        image, objects = draw(index)
        image_path, label_path = pairs[index]
        height, width = image.shape[:2]
        if not image_path.exists():
            write_image(image_path, image)
        if not label_path.exists():
            field = Field(
                names[index], ImageRef(image_path), width, height, classes, objects, "simulated"
            )
            write_labelme(field, label_path)


def write_sheet(out: Path, sheet: pd.DataFrame) -> None:
    if not (out / "samples.csv").exists():
        write_table(sheet, out / "samples.csv")
