"""Nikon's ND2, Leica's LIF and Zeiss's CZI. Each library is imported when a file needs it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .series import CHANNEL, DEPTH, TIME, Series, calibration, series_along_axes, with_channel_names

_ZSTD, _ZSTD_WITH_HEADER = 5, 6  # CZI's codes


def open_nd2(path: Path, _: ExitStack) -> list[Series]:
    import nd2

    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        width, height, samples = sizes.pop("X", 1), sizes.pop("Y", 1), sizes.pop("S", 1)
        loops = [axis for axis in sizes if axis != CHANNEL]
        channels = file.metadata.channels or []
        volume = channels[0].volume if channels else None
        calibrated = volume is not None and volume.axesCalibrated[0]
        um_per_px = calibration(*file.voxel_size()[:2]) if calibrated else None
        points = [p for loop in file.experiment for p in getattr(loop.parameters, "points", ())]

        def frame_number(index: dict[str, int]) -> int:
            indices = [index.get(axis, 0) for axis in loops]
            return int(np.ravel_multi_index(indices, [sizes[axis] for axis in loops]))

        def read(index: dict[str, int]) -> np.ndarray:
            # The library maps the file. Closing it lets go of the pages that were read.
            with file:
                frame = file.read_frame(frame_number(index))
                plane = frame.reshape(-1, height, width, samples)[index.get(CHANNEL, 0)].copy()
                del frame
            # Zeros stand for a frame that was never saved. A stack's ends can be truly dark.
            if DEPTH not in sizes and not plane.any():
                raise EOFError
            return plane[..., 0] if samples == 1 else plane

        def seconds(place: int, time: int) -> float:
            metadata: Any = file.frame_metadata(frame_number({"P": place, TIME: time}))
            return metadata.channels[0].time.relativeTimeMs / 1000

        found = []
        for place, series in enumerate(series_along_axes(sizes, read, width, height)):
            timed = series.times > 1 and not file.is_legacy
            title = (points[place].name or "") if place < len(points) else ""
            series = replace(
                series,
                um_per_px=um_per_px,
                seconds=[seconds(place, time) for time in range(series.times)] if timed else None,
                title=title,
                well=_well_in(title),
            )
            found.append(with_channel_names(series, [each.channel.name for each in channels]))
    return found


def open_lif(path: Path, stack: ExitStack) -> list[Series]:
    import liffile

    found = []
    for image in stack.enter_context(liffile.LifFile(path)).images:
        sizes = dict(image.sizes)
        # Lifetime histograms and line scans are not pictures.
        if image.is_flim or not {"X", "Y"} <= sizes.keys():
            continue
        width, height, _ = sizes.pop("X"), sizes.pop("Y"), sizes.pop("S", 1)
        steps = {axis: abs(at[1] - at[0]) for axis, at in image.coords.items() if len(at) > 1}
        seconds = image.coords.get(TIME)

        def read(index: dict[str, int], image: Any = image) -> np.ndarray:
            return image.frame(**index)

        found += [
            replace(
                series,
                um_per_px=calibration(steps.get("X", 0) * 1e6, steps.get("Y", 0) * 1e6),
                seconds=None if seconds is None else seconds.tolist(),
                title=image.path,
                well=_well_in(image.path),
            )
            for series in series_along_axes(sizes, read, width, height)
        ]
    return found


def open_czi(path: Path, stack: ExitStack) -> list[Series]:
    import czifile
    from defusedxml import ElementTree

    file = stack.enter_context(czifile.CziFile(str(path)))
    metadata = ElementTree.fromstring(file.metadata())
    across, down = (
        float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) * 1e6
        for axis in "XY"
    )
    dimensions = ".//Information/Image/Dimensions"
    names = [each.get("Name") for each in metadata.iterfind(f"{dimensions}/Channels/Channel")]
    described = {s.get("Index"): s for s in metadata.iterfind(f"{dimensions}/S/Scenes/Scene")}
    stamps = [
        entry.data_segment().data().tolist()
        for entry in (
            file.attachment_directory if file.header.attachment_directory_position else ()
        )
        if entry.content_file_type == "CZTIMS"
    ]
    scenes = defaultdict(list)
    for block in sorted(file.subblock_directory, key=lambda block: block.mosaic_index or 0):
        if block.stored_shape == block.shape:  # The others are a pyramid's.
            scenes[_starts(block).get("S", 0)].append(block)
    found = []
    for number, blocks in sorted(scenes.items()):
        scene = described.get(str(number))
        shape = None if scene is None else scene.find("Shape")
        series = _czi_scene(blocks)
        series = replace(
            series,
            um_per_px=calibration(across, down),
            seconds=next((each for each in stamps if len(each) == series.times), None),
            title="" if scene is None else scene.get("Name", ""),
            well=None if shape is None else _well_in(shape.get("Name", "")),
        )
        found.append(with_channel_names(series, names))
    return found


def _starts(block: Any) -> dict[str, int]:
    return dict(zip(block.axes, block.start, strict=True))


def _czi_scene(blocks: Sequence[Any]) -> Series:
    """A scene's tiles overlap, so they are laid into one picture, where a spore is seen once."""
    starts = [_starts(block) for block in blocks]
    corners = np.array([(start["Y"], start["X"]) for start in starts])
    corners -= corners.min(axis=0)
    shapes = np.array([[block.shape[block.axes.index(x)] for x in "YX"] for block in blocks])
    height, width = (corners + shapes).max(axis=0).tolist()
    values = {x: sorted({start[x] for start in starts}) for x in starts[0] if x not in "SYX0"}
    tiles = defaultdict(list)
    for block, start, corner, shape in zip(blocks, starts, corners, shapes, strict=True):
        tiles[tuple(start[axis] for axis in values)].append((block, corner, shape))

    def read(index: dict[str, int]) -> np.ndarray:
        plane = None
        for block, (y, x), shape in tiles[tuple(values[a][index.get(a, 0)] for a in values)]:
            tile = _czi_tile(block).reshape(*shape, -1)[..., :3]
            if plane is None:
                # Where there is no tile, the background carries on: an edge could pass for a tube.
                plane = np.empty((height, width, tile.shape[2]), tile.dtype)
                plane[:] = np.median(tile[::8, ::8], axis=(0, 1))
            plane[y : y + shape[0], x : x + shape[1]] = tile
        if plane is None:
            raise EOFError
        return plane[..., 0] if plane.shape[2] == 1 else plane

    # CZI's R is a rotation, not a region.
    sizes = {axis: len(each) for axis, each in values.items() if axis != "R"}
    return next(series_along_axes(sizes, read, width, height))


def _czi_tile(block: Any) -> np.ndarray:
    """czifile's last release for Python 3.11 does not know Zstandard, ZEN's usual codec."""
    segment = block.data_segment()
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return segment.data()
    from imagecodecs import zstd_decode

    content, dtype = segment.data(raw=True), np.dtype(block.dtype)
    header = content[: content[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    values = np.frombuffer(zstd_decode(content[len(header) :]), np.uint8)
    if header == b"\3\1\1":  # All the low bytes come before all the high ones.
        values = values.reshape(2, -1).T.ravel()
    return values.view(dtype.base).reshape(block.stored_shape)[..., :3][..., ::-1]


def _well_in(title: str) -> str | None:
    """From a position's name, such as `B3`, `B03_0001` or Leica's `Plate/B/3/R1`.

    Row P is left out, since `P1` is how all three makers number mere positions.
    """
    found = re.search(r"(?:^|/|[Ww]ell ?)([A-O])/?(\d{1,2})(?:$|[/_#-])", title)
    return f"{found[1]}{int(found[2]):02}" if found else None
