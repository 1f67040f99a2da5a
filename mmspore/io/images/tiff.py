"""TIFF of every kind, through tifffile: which page is which plane, and what its values mean."""

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from .series import DEPTH, TIME, UNSTATED, Series, series_along_axes, upright, upright_size
from .tiff_metadata import TiffMetadata

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_SLIDE_PHOTOGRAPH = re.compile(r"(label|macro|thumbnail|overview)( image)?", re.IGNORECASE)
_DAMAGE = re.compile(
    "corrupted (file|tag list)|invalid (page offset|offset to page)|truncated (strip|tile)"
)


def open_tiff(path: Path, stack: ExitStack) -> list[Series]:
    with _damage_raised():
        tiff = stack.enter_context(TiffFile(path))
        arrays = _pictures(tiff)
    metadata = TiffMetadata(tiff)
    found = []
    for array in arrays:
        found += [metadata.describe(series, array) for series in _series(tiff, array, metadata)]
    return found if tiff.is_ome else _appended_pages_joined(found)


@contextmanager
def _damage_raised() -> Iterator[None]:
    """tifffile only logs that a file is cut short, and gives what is left."""
    thread, messages = threading.get_ident(), []

    def passes(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            messages.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(passes)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(passes)
    if any(map(_DAMAGE.search, messages)):
        raise EOFError


def _pictures(tiff: TiffFile) -> list[TiffPageSeries]:
    """The file's arrays, less thumbnails and the levels of a pyramid."""
    arrays = [array for array in tiff.series if not _SLIDE_PHOTOGRAPH.fullmatch(array.name)]
    if tiff.is_ome or len(arrays) == 1:
        return arrays
    areas = [array.keyframe.imagewidth * array.keyframe.imagelength for array in arrays]
    return [
        array
        for array, area in zip(arrays, areas, strict=True)
        if area == max(areas) or (area > max(areas) / 4 and not array.keyframe.is_reduced)
    ]


def _appended_pages_joined(found: list[Series]) -> list[Series]:
    """Pages of one size that were saved one by one are a stack like any other."""
    shapes = {(s.width, s.height, s.times * s.depths * len(s.channels)) for s in found}
    if len(found) == 1 or shapes != {(found[0].width, found[0].height, 1)} or found[0].title:
        return found

    def plane(_time: int, depth: int, _channel: int) -> np.ndarray:
        return found[depth].plane(0, 0, 0)

    return [replace(found[0], plane=plane, depths=len(found), unstated_depths=True)]


def _series(tiff: TiffFile, array: TiffPageSeries, metadata: TiffMetadata) -> Iterator[Series]:
    key = array.keyframe
    across, within = _axes(array, metadata.states_depth)
    orientation = int(key.tags.valueof("Orientation", 1))

    def page_number(index: dict[str, int]) -> int:
        indices = [index.get(axis, 0) for axis in across]
        return int(np.ravel_multi_index(indices, list(across.values())))

    def read(index: dict[str, int]) -> np.ndarray:
        pixels = _decoded(tiff, array, page_number(index))
        # To depth, sample, rows and columns, however the samples are stored.
        stored = pixels.reshape(key.shaped).transpose(1, 0, 4, 2, 3)
        volume = stored.reshape(-1, key.samplesperpixel, key.imagelength, key.imagewidth)
        samples = volume[index.get(DEPTH, 0) if key.imagedepth > 1 else 0]
        return upright(_light(samples[index.get(within, 0) :], key), orientation)

    sizes = across | ({DEPTH: key.imagedepth} if key.imagedepth > 1 else {})
    sizes |= {within: key.samplesperpixel} if within else {}
    size = upright_size(key.imagewidth, key.imagelength, orientation)
    places = list(series_along_axes(sizes, read, *size))
    for place, series in enumerate(places):
        if array.is_multifile or key.parent is not tiff:
            # Every file of a set describes all of it. A field is its first plane's file's.
            firsts = [array[page_number({TIME: t, "R": place})] for t in range(series.times)]
            others = (
                t for t, page in enumerate(firsts) if page is not None and page.parent is not tiff
            )
            series = replace(series, elsewhere=frozenset(others))
        yield replace(series, title=f"position {place}" if len(places) > 1 else "")


def _axes(array: TiffPageSeries, states_depth: bool) -> tuple[dict[str, int], str]:
    """The axes along which pages follow each other, and that of a page's samples, if planes."""
    key = array.keyframe
    named = [
        (UNSTATED if axis in "QI" or (axis == DEPTH and not states_depth) else axis, size)
        for axis, size in zip(array.axes, array.shape, strict=True)
    ]
    across: dict[str, int] = {}
    while named and math.prod(size for _, size in named) > key.size:
        axis, size = named.pop(0)
        across[axis] = across.get(axis, 1) * size
    if across.keys() & {"Y", "X"}:
        raise ValueError("its rows were saved as pages; save it with the channels first")
    # Two samples are grey and transparency, unless the file names them.
    within = next((axis for axis, size in named if axis not in "YXS" and size > 1), "")
    if key.photometric not in _GREY or key.samplesperpixel == 1:
        return across, ""
    if not within and key.samplesperpixel > 2:
        within = UNSTATED
    return across, "C" if within in across else within


def _decoded(tiff: TiffFile, array: TiffPageSeries, number: int) -> np.ndarray:
    key = array.keyframe
    if array.is_truncated or (array.kind == "imagej" and array.dataoffset is not None):
        # ImageJ lists only the first page of a stack that is over 4 GB.
        dtype = array.dtype.newbyteorder(tiff.byteorder)
        start = key.dataoffsets[0] + number * key.nbytes
        return tiff.filehandle.read_array(dtype, key.size, start)
    page = array[number]
    # tifffile would give zeros for what is missing.
    if page is None or not all(page.dataoffsets) or not all(page.databytecounts):
        raise EOFError
    handle = page.parent.filehandle
    with _damage_raised(), ExitStack() as stack:
        if handle.closed:
            handle.open()
            stack.callback(handle.close)
        if max(np.add(page.dataoffsets, page.databytecounts)) > handle.size:
            raise EOFError
        return page.asarray(maxworkers=1)


def _light(samples: np.ndarray, page: TiffPage) -> np.ndarray:
    """(S, H, W) stored values as grey or RGB in which more is brighter."""
    first, kind = samples[0], page.photometric
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Some programs write 8-bit values where the format asks for 16.
        colours = page.colormap >> (8 if page.colormap.max() > 255 else 0)
        return colours.T.astype(np.uint8)[first.astype(np.uint16)]
    if kind in _GREY:
        if isinstance(page.bitspersample, int) and page.bitspersample < 8:
            first = first.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
        if kind == PHOTOMETRIC.MINISWHITE:
            return -first if first.dtype.kind == "f" else ~first
        return first
    pixels = samples.transpose(1, 2, 0)
    # tifffile turns a JPEG's YCbCr into RGB itself.
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and is_jpeg):
        return pixels[..., :3]
    if kind == PHOTOMETRIC.YCBCR and first.dtype == np.uint8:
        return cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    if kind == PHOTOMETRIC.SEPARATED and first.dtype == np.uint8 and len(samples) >= 4:
        inks = Image.merge("CMYK", [Image.fromarray(ink) for ink in samples[:4]])
        return np.array(inks.convert("RGB"))
    raise ValueError(f"its colours are stored as {PHOTOMETRIC(kind).name}; save it as RGB")
