"""Files that hold the same picture, such as a TIFF and its JPEG, which must be counted once."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mmspore.assay.counting import CALIBRATION_ROUNDING
from mmspore.assay.grouping import Grouping
from mmspore.errors import UserError
from mmspore.io.images import image_info
from mmspore.io.images.likeness import is_same_picture, likely_copies

from .sources import ImageError, Source


def find_copies(
    source: Source, grouping: Grouping, is_preferred: Callable[[str], bool]
) -> dict[str, str]:
    """The image that is counted in each copy's place, by the copy's name.

    Of several copies, a preferred one is counted, or else the largest file. Copies in different
    treatments are refused. A field may well look the same at two times, which makes no copy.
    """
    if len(grouping.sheet) < 2:
        return {}
    sheet = grouping.sheet.set_index("image")
    times = [column for column in ("time", "frame") if column in sheet]
    sketches: dict[tuple, dict[str, np.ndarray]] = defaultdict(dict)
    for name, *time in sheet[times].itertuples():
        with suppress(ImageError):
            if name not in source.unreadable:
                sketch = source.sketch(name, source.pixels(name))
                sketches[tuple(time)][name] = sketch

    def rank(name: str) -> tuple[bool, int, int, str]:
        return not is_preferred(name), -source.images[name].path.stat().st_size, len(name), name

    copies: dict[str, str] = {}
    for by_name in sketches.values():
        names = sorted(by_name, key=rank)
        for later, earlier in likely_copies(np.stack([by_name[name] for name in names])):
            copy, kept = names[later], copies.get(names[earlier], names[earlier])
            with suppress(ImageError):
                if _are_one_size(source, copy, names[earlier]) and is_same_picture(
                    source.read(copy), source.read(names[earlier])
                ):
                    copies[copy] = kept
    for copy, kept in copies.items():
        if not sheet.loc[copy, grouping.treatment].equals(sheet.loc[kept, grouping.treatment]):
            raise UserError(
                f"{kept} and {copy} are the same picture, but in different treatments. Remove the "
                "one that is misplaced.\nIf they show one field at two times, give each its time "
                "in a sample sheet."
            )
    return dict(sorted(copies.items()))


def _are_one_size(source: Source, *names: str) -> bool:
    """Files that each state another pixel size were taken apart, however alike they look."""
    one, other = (image_info(source.images[name]).um_per_px for name in names)
    return not (one and other) or math.isclose(one, other, rel_tol=CALIBRATION_ROUNDING)
