"""Calibration, times, channel names and wells, as OME, ImageJ and plain TIFF tags give them."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from .series import Series, calibration, well_name, with_channel_names

# ImageJ writes µ as an escape.
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
    **{"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25_400.0, "inch": 25_400.0},
}
_TAG_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    "d": 86_400.0,
}
_COLOURS = ("red", "green", "blue")


class TiffMetadata:
    def __init__(self, tiff: TiffFile) -> None:
        self._tiff = tiff
        self._imagej = tiff.imagej_metadata or {}
        self._images: list[Element] = []
        self._wells: dict[str | None, str] = {}
        if tiff.is_ome:
            ome = ElementTree.fromstring(tiff.ome_metadata)
            self._images = ome.findall("{*}Image")
            self._wells = {
                image.get("ID"): well_name(int(well.get("Row")), int(well.get("Column")))
                for well in ome.iterfind("{*}Plate/{*}Well")
                for image in well.iterfind("{*}WellSample/{*}ImageRef")
            }
        # tifffile passes over the images whose files are missing, so order alone can mislead.
        self._by_name = {image.get("Name"): image for image in self._images}

    @property
    def states_depth(self) -> bool:
        """ImageJ calls the pages of any plain stack slices, be they times or fields."""
        if self._tiff.series[0].kind != "imagej":
            return True
        return any(key in self._imagej for key in ("hyperstack", "spacing", "channels", "frames"))

    def describe(self, series: Series, array: TiffPageSeries) -> Series:
        series = replace(series, um_per_px=self._tag_calibration(array.keyframe))
        if array.kind == "ome":
            if len(self._images) == len(self._tiff.series):
                return self._from_ome(series, self._images[self._tiff.series.index(array)])
            return self._from_ome(series, self._by_name.get(array.name, self._images[0]))
        if size := (self._tiff.lsm_metadata or {}).get("VoxelSizeX"):
            return replace(series, um_per_px=calibration(size * 1e6, None))
        return self._from_imagej(series) if self._imagej else series

    def _tag_calibration(self, page: TiffPage) -> float | None:
        unit = str(self._imagej.get("unit") or _TAG_UNITS.get(page.resolutionunit)).lower()
        if unit not in _MICROMETRES or "XResolution" not in page.tags or not all(page.resolution):
            return None
        across, down = (_MICROMETRES[unit] / dots for dots in page.resolution)
        return calibration(across, down, from_dpi=unit in ("inch", "cm"))

    def _from_imagej(self, series: Series) -> Series:
        step = self._imagej.get("finterval", 0) * _SECONDS.get(self._imagej.get("tunit", "s"), 0)
        series = replace(series, seconds=_evenly(series.times, step))
        labels = self._imagej.get("Labels")
        names = labels[: len(series.channels)] if isinstance(labels, list) else []
        if self._imagej.get("mode") == "composite" and len(series.channels) == 3:
            # Without tables of its own, ImageJ shows three channels as red, green and blue.
            tops = [np.asarray(lut)[:, -1] > 0 for lut in self._imagej.get("LUTs", ())]
            if not tops or np.array_equal(tops, np.eye(3)):
                names = [
                    f"{n} {c}".strip() for n, c in zip(names or [""] * 3, _COLOURS, strict=False)
                ]
        return with_channel_names(series, names)

    def _from_ome(self, series: Series, image: Element) -> Series:
        pixels = image.find("{*}Pixels")
        assert pixels is not None
        across, down = (_amount(pixels, f"PhysicalSize{x}", _MICROMETRES, "µm") for x in "XY")
        stamps = {
            int(plane.get("TheT", 0)): _amount(plane, "DeltaT", _SECONDS, "s")
            for plane in reversed(pixels.findall("{*}Plane"))
        }
        seconds = [stamp for t in range(series.times) if (stamp := stamps.get(t)) is not None]
        step = _amount(pixels, "TimeIncrement", _SECONDS, "s")
        series = replace(
            series,
            um_per_px=calibration(across, down) or series.um_per_px,
            seconds=seconds if len(set(seconds)) == series.times else _evenly(series.times, step),
            title=image.get("Name", ""),
            well=self._wells.get(image.get("ID")),
        )
        return with_channel_names(series, [c.get("Name") for c in pixels.iterfind("{*}Channel")])


def _amount(element: Element, key: str, units: dict[str, float], usual: str) -> float | None:
    factor = units.get(element.get(f"{key}Unit", usual))
    return float(element.attrib[key]) * factor if factor and element.get(key) else None


def _evenly(times: int, step: float | None) -> list[float] | None:
    return [time * step for time in range(times)] if step else None
