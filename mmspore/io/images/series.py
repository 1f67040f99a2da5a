"""What every format is read into: a file is a list of series, each a grid of planes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

# Axes go by tifffile's letters. UNSTATED is that of pages whose file does not say what they are.
TIME, DEPTH, CHANNEL, UNSTATED = "T", "Z", "C", "Q"
_PLACES = "PMR"  # stage position, tile, region
# Coarser than any microscope, and finer than the 72 to 600 dpi of screens and printers.
_COARSEST_UM = 40
# Dots per inch or centimetre are mostly a printer's, which go up to 2,400 dpi.
_COARSEST_UM_FROM_DPI = 10


@dataclass(frozen=True)
class Series:
    """One place on the slide. None wherever the file does not say."""

    width: int
    height: int
    # Of a time, depth and channel: upright grey or RGB at the file's own bit depth.
    plane: Callable[[int, int, int], np.ndarray]
    times: int = 1
    depths: int = 1
    # Their names, which may be empty.
    channels: tuple[str, ...] = ("",)
    # Whether `depths` counts pages that may as well be times or fields.
    unstated_depths: bool = False
    um_per_px: float | None = None
    # At each time, from any start.
    seconds: Sequence[float] | None = None
    title: str = ""
    well: str | None = None
    # Times that another file of the same set holds, and lists.
    elsewhere: frozenset[int] = frozenset()


def series_along_axes(
    sizes: Mapping[str, int], read: Callable[[dict[str, int]], np.ndarray], width: int, height: int
) -> Iterator[Series]:
    """A series for each place in an array of planes, of which `read` takes an index by axis.

    Any axis that is not a place, time or depth, such as wavelength, is one to choose from.
    """
    sizes = {axis: size for axis, size in sizes.items() if size > 1}
    places = [axis for axis in sizes if axis in _PLACES]
    depths = [axis for axis in sizes if axis in (DEPTH, UNSTATED)]
    channels = [axis for axis in sizes if axis not in (*places, *depths, TIME)]

    def count(axes: list[str]) -> int:
        return math.prod(sizes[axis] for axis in axes)

    def spread(number: int, axes: list[str]) -> dict[str, int]:
        indices = np.unravel_index(number, [sizes[axis] for axis in axes])
        return dict(zip(axes, map(int, indices), strict=True))

    for place in range(count(places)):

        def plane(time: int, depth: int, channel: int, place: int = place) -> np.ndarray:
            index = spread(place, places) | spread(depth, depths) | spread(channel, channels)
            return read(index | ({TIME: time} if TIME in sizes else {}))

        yield Series(
            width,
            height,
            plane,
            times=sizes.get(TIME, 1),
            depths=count(depths),
            channels=("",) * count(channels),
            unstated_depths=UNSTATED in sizes,
        )


def with_channel_names(series: Series, names: Sequence[str | None]) -> Series:
    """Names that do not number the channels are of something else, such as one colour each."""
    if len(names) != len(series.channels):
        return series
    return replace(series, channels=tuple(str(name or "") for name in names))


def calibration(across: float | None, down: float | None, from_dpi: bool = False) -> float | None:
    """µm per pixel, if the pixels are square and their size can be a microscope's."""
    if not across or not math.isclose(across, down or across, rel_tol=0.01):
        return None
    return (
        float(across)
        if 0 < across < (_COARSEST_UM_FROM_DPI if from_dpi else _COARSEST_UM)
        else None
    )


def well_name(row: int, column: int) -> str:
    """From indices that start at 0."""
    return f"{'A' * (row // 26)}{chr(ord('A') + row % 26)}{column + 1:02}"


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """`orientation` is the EXIF code, 1 to 8."""
    if orientation not in range(2, 9):
        return pixels
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip is None else cv2.flip(pixels, flip)


def upright_size(width: int, height: int, orientation: int) -> tuple[int, int]:
    return (height, width) if orientation in range(5, 9) else (width, height)
