"""Which files are images, and opening one as its series."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PIL import Image

from mmspore.errors import UserError

from .microscopes import open_czi, open_lif, open_nd2
from .pictures import open_picture
from .series import Series
from .videos import open_video

MAX_PIXELS = 160_000_000
MAX_SIDE = 32_000  # OpenCV addresses pixels with 16 bits when it warps.
MAX_PICTURE_BYTES = 2_000_000_000
MAX_FIELDS = 100_000

PICTURE_SUFFIXES = frozenset({".bmp", ".dib", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".webp"})
_TIFF_SUFFIXES = frozenset({".btf", ".lsm", ".stk", ".tf2", ".tf8", ".tif", ".tiff"})
_Opener = Callable[[Path, ExitStack], list[Series]]
_OPENERS: dict[str, _Opener] = {
    ".czi": open_czi,
    ".lif": open_lif,
    ".nd2": open_nd2,
    **dict.fromkeys((".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wmv"), open_video),
}
# Pictures that we cannot read. They are listed, so that they fail by name.
_UNREAD = """3fr arw avif cr2 cr3 crw dcm dm3 dm4 dng dv emf ets exr fits gif hdr heic heif hif ics
ims j2k jp2 jpf jpx jxl jxr lof mrc mrxs ndpi nef nrw oib oif oir orf pbm pcx pef pgm pic pict pnm
ppm psb psd qoi raf raw rw2 scn sr2 srw svs tga vsi wdp x3f xcf zvi"""
_UNREAD_SUFFIXES = frozenset(f".{suffix}" for suffix in _UNREAD.split())
_SUFFIXES = PICTURE_SUFFIXES | _TIFF_SUFFIXES | _OPENERS.keys() | _UNREAD_SUFFIXES
READ_FORMATS = "JPEG, PNG, BMP, WebP, TIFF, ND2, LIF, CZI and video"


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


class ImageFile:
    """An open file. It closes when the last reference to it goes."""

    def __init__(self, path: Path) -> None:
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        self.series = _opener(path)(path, stack)
        # The libraries keep a position in the file, so one plane is read at a time.
        self.lock = threading.Lock()
        if not self.series:
            raise UserError(f"{path}: it holds no picture")
        if sum(series.times for series in self.series) > MAX_FIELDS:
            raise UserError(f"{path}: the file is past the limit of {MAX_FIELDS:,} fields")


# The last file of many fields stays open: opening takes time in proportion to their number.
_kept: dict[tuple[Path, int, int, int], ImageFile] = {}


def open_file(path: Path) -> ImageFile:
    with named_faults(path):
        status = path.stat()
        # A forked process must not share its parent's position in the file.
        key = path, status.st_size, status.st_mtime_ns, os.getpid()
        if (file := _kept.get(key)) is None:
            file = ImageFile(path)
            if len(file.series) > 1 or file.series[0].times * file.series[0].depths > 1:
                _kept.clear()
                _kept[key] = file
        return file


def check_size(path: Path, series: Series) -> None:
    if series.width * series.height > MAX_PIXELS:
        raise _too_large(path)
    if max(series.width, series.height) > MAX_SIDE:
        raise UserError(f"{path}: the image is past the limit of {MAX_SIDE} pixels a side")


@contextmanager
def named_faults(path: Path) -> Iterator[None]:
    """The libraries raise errors of every kind on a damaged file."""
    try:
        yield
    except (UserError, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Exception as error:
        if cause := getattr(error, "strerror", None):
            raise UserError(f"{path}: cannot read it ({cause})") from error
        detail = str(error).strip().partition("\n")[0] if type(error) is ValueError else ""
        raise UserError(
            f"{path}: cannot read it ({detail or 'damaged, cut short, or not an image'})"
        ) from error


def _too_large(path: Path) -> UserError:
    return UserError(f"{path}: the image is past the limit of {MAX_PIXELS // 10**6} million pixels")


def _opener(path: Path) -> _Opener:
    suffix = path.suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        raise UserError(f"{path}: {suffix} files are not read. Save it as a TIFF, PNG or JPEG")
    if suffix in _OPENERS:
        return _OPENERS[suffix]
    with path.open("rb") as file:
        if file.read(2) in (b"II", b"MM"):
            from .tiff import open_tiff  # slow to import, and most users have no TIFFs

            return open_tiff
    if path.stat().st_size > MAX_PICTURE_BYTES:
        raise UserError(f"{path}: the file is past the limit of {MAX_PICTURE_BYTES // 10**9} GB")
    return open_picture
