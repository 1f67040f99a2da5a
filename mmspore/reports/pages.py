"""Reports as single HTML files that need nothing else to open."""

import base64
import math
import numbers
import os
import urllib.parse
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from mmspore.io.images import image_size
from mmspore.visualization.overlays import resize

_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4}
_REDUCED |= {2: cv2.IMREAD_REDUCED_COLOR_2, 1: cv2.IMREAD_COLOR}


def render_report(template: str, **context: Any) -> bytes:
    """Fill in a file of templates/. Every value is escaped, so users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mmspore.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": format_number, "data_uri": _data_uri, "file_url": _file_url}
    environment.tests["measured"] = _is_measured
    # A file name that is not valid Unicode must not cost the whole report.
    return environment.get_template(template).render(context).encode(errors="replace")


def format_number(value: Any, decimals: int | None = None) -> str:
    """Three significant digits unless `decimals` is given, and a dash for what is blank."""
    if not _is_measured(value):
        return "–"
    if not isinstance(value, numbers.Real):
        return str(value)
    if decimals is None:
        size = abs(float(f"{value:.3g}"))
        if isinstance(value, numbers.Integral) or size >= 100 or size == 0:
            decimals = 0
        elif size >= 1e-4:
            decimals = 2 - math.floor(math.log10(size))
    text = f"{value:.2e}" if decimals is None else f"{value:z.{decimals}f}"
    return text.replace("-", "−")


def thumbnail(path: Path, side: int) -> bytes:
    """A JPEG file shrunk to at most `side` pixels. Decoding at reduced size is much quicker."""
    longest = max(image_size(path))
    mode = next((mode for n, mode in _REDUCED.items() if longest >= n * side), cv2.IMREAD_COLOR)
    image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    return encode_jpeg(resize(image, min(side, longest))[..., ::-1])


def encode_jpeg(image: np.ndarray) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 78, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def _is_measured(value: Any) -> bool:
    if isinstance(value, numbers.Real):
        return math.isfinite(value)
    return isinstance(value, str) and bool(value)


def _file_url(name: str) -> str:
    return urllib.parse.quote(os.fsencode(name))


def _data_uri(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
