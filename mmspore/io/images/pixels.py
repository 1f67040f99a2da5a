"""Finding, reading and writing images. Whatever the file holds, callers get upright 8-bit RGB."""

import glob
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import cast

import cv2
import numpy as np

# Naming the plugins spares Pillow loading all of them, which takes 40 ms.
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from mmspore.errors import UserError
from mmspore.io.files import write_bytes
from mmspore.io.folders import absolute, is_passed_over, names_below_common_folder, walk_files
from mmspore.records import ImageRef

from .focal_stacks import fuse_planes

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_PLAIN_FORMATS = (
    JpegImagePlugin.JpegImageFile.format,
    PngImagePlugin.PngImageFile.format,
    BmpImagePlugin.BmpImageFile.format,
    WebPImagePlugin.WebPImageFile.format,
)
MAX_PIXELS = 160_000_000
MAX_SIDE = 32_000  # OpenCV addresses pixels with 16 bits when it warps.
MAX_IMAGE_BYTES = 2_000_000_000
MAX_PAGES = 1000
MAX_STACK_PIXELS = 2_000_000_000

# Pillow only reads headers here, and MAX_PIXELS takes the place of its warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class _Header:
    width: int
    height: int
    # The EXIF code, 1 to 8.
    orientation: int
    # The pages that hold the picture; none unless the file is a TIFF.
    pages: tuple[int, ...] = ()
    # How many pictures those pages hold together, and along how many axes, such as depth and time.
    planes: int = 1
    plane_axes: int = 0
    # Whether a page is one that OpenCV garbles: several planes, or deep colours one after another.
    needs_tifffile: bool = False


@dataclass(frozen=True)
class ImageInfo:
    """What a file says of one of its fields. None wherever it does not say."""

    width: int
    height: int
    um_per_px: float | None = None
    # Since the first frame of its series.
    seconds: float | None = None
    # Such as "B03".
    well: str | None = None


def image_info(image: ImageRef | Path | str) -> ImageInfo:
    return ImageInfo(*image_size(image))


def list_images(
    inputs: Sequence[Path | str], exclude: Sequence[Path] = (), channel: str | None = None
) -> dict[str, ImageRef]:
    """Every field of every file, by name, sorted."""
    return {name: ImageRef(path) for name, path in find_images(inputs, exclude).items()}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def image_size(image: ImageRef | Path | str) -> tuple[int, int]:
    """Width and height of the upright image, without decoding it."""
    header = _read_header(image.path if isinstance(image, ImageRef) else Path(image))
    size = header.width, header.height
    return size[::-1] if header.orientation > 4 else size


def read_image(image: ImageRef | Path | str, fuse: bool = False) -> np.ndarray:
    """(H, W, 3) uint8 RGB, upright. Transparency is ignored.

    A TIFF with several full-size pages is refused, unless `fuse` says that they are focal planes.
    """
    path = image.path if isinstance(image, ImageRef) else Path(image)
    header = _read_header(path)
    _check_planes(path, header, fuse)
    try:
        planes = _decode(path, header)
        pixels = fuse_planes(planes) if header.planes > 1 else next(planes)
    except UserError:
        raise
    except (cv2.error, OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(f"{path}: cannot decode it ({cause})") from error
    if pixels.dtype != np.uint8:
        pixels = _to_8_bits(pixels)
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    # In place: fresh memory for a third copy would add two thirds to the time of reading a BMP.
    pixels = np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)


def write_image(path: Path, rgb: np.ndarray) -> None:
    """Write (H, W, 3) uint8 RGB in the format that the suffix names."""
    if not is_image(path):
        raise UserError(f"{path}: an image's name must end in {', '.join(IMAGE_SUFFIXES)}")
    # Full colour resolution, because germ tubes are only a pixel or two wide.
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    options = full_colour if path.suffix.lower() in (".jpg", ".jpeg") else []
    done, content = cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise UserError(f"{path}: this format cannot hold {rgb.shape[1]}×{rgb.shape[0]} pixels")
    write_bytes(path, content.tobytes())


def find_images(inputs: Sequence[Path | str], exclude: Sequence[Path] = ()) -> dict[str, Path]:
    """The images in files, folders and glob patterns, by name, sorted.

    A name is the path below the input folder. If two inputs would give one name, all names
    start from the folder that the images share. Folders in `exclude` are not entered.
    """
    names: dict[Path, str] = {}
    for given in inputs:
        found = list(_images_in(absolute(given), exclude))
        if not found:
            raise UserError(f"{given}: no images found (looked for {', '.join(IMAGE_SUFFIXES)})")
        for path, folder in found:
            names.setdefault(path, path.relative_to(folder).as_posix())
    if len(set(names.values())) < len(names):
        names = dict(zip(names, names_below_common_folder(list(names)), strict=True))
    return dict(sorted((name, path) for path, name in names.items()))


def _images_in(given: Path, exclude: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each image with the folder that its name starts from."""
    if given.exists():
        folder, matches = given if given.is_dir() else given.parent, [given]
    elif glob.has_magic(str(given)):
        # Windows shells leave patterns for the program to expand.
        folder = next(parent for parent in given.parents if parent.is_dir())
        matches = [
            match
            for match in folder.glob(given.relative_to(folder).as_posix())
            if not any(
                is_passed_over(step) or step in map(absolute, exclude)
                for step in takewhile(folder.__ne__, [match, *match.parents])
            )
        ]
    else:
        raise UserError(f"{given}: no such file or folder")
    for match in matches:
        paths = walk_files(match, exclude) if match.is_dir() else [match]
        yield from ((p, folder) for p in paths if is_image(p) and not p.name.startswith("._"))


def _read_header(path: Path) -> _Header:
    too_large = f"{path}: the image is past the limit of {MAX_PIXELS // 10**6} million pixels"
    try:
        with path.open("rb") as file:
            is_tiff = file.read(2) in (b"II", b"MM")
        header = _tiff_header(path) if is_tiff else _plain_header(path)
    except UserError:
        raise
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    # Both libraries raise many kinds of error on a damaged header.
    except Exception as error:
        cause = getattr(error, "strerror", None) or "not an image, or a damaged one"
        raise UserError(f"{path}: cannot read it ({cause})") from error
    if header.width * header.height > MAX_PIXELS:
        raise UserError(too_large)
    if max(header.width, header.height) > MAX_SIDE:
        raise UserError(f"{path}: the image is past the limit of {MAX_SIDE} pixels a side")
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise UserError(f"{path}: the file is past the limit of {MAX_IMAGE_BYTES // 10**9} GB")
    return header


def _plain_header(path: Path) -> _Header:
    with Image.open(path, formats=_PLAIN_FORMATS) as image:
        # The PNG class's own method would decode the whole file.
        code = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return _Header(image.width, image.height, code if code in range(1, 9) else 1)


def _tiff_header(path: Path) -> _Header:
    import tifffile  # slow to import, and most users have no TIFFs

    with tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in islice(tiff.pages, MAX_PAGES + 1)]
        if len(pages) > MAX_PAGES:
            raise UserError(f"{path}: the file is past the limit of {MAX_PAGES} pages")
        # tifffile stops quietly where a cut stack's list of pages runs past the end of the file.
        tiff.filehandle.seek(cast(int, tiff.pages.next_page_offset))
        (onward,) = struct.unpack(
            tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize)
        )
        if onward >= tiff.filehandle.size:
            raise EOFError
        largest = max(page.imagewidth * page.imagelength for page in pages)
        # Smaller pages are thumbnails or the levels of a pyramid.
        full = [i for i, page in enumerate(pages) if page.imagewidth * page.imagelength == largest]
        page = pages[full[0]]
        layers = page.imagedepth
        if page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and page.samplesperpixel > 2:
            layers *= page.samplesperpixel
        code = int(page.tags.valueof("Orientation", 1))
        return _Header(
            page.imagewidth,
            page.imagelength,
            code if code in range(1, 9) else 1,
            pages=tuple(full),
            planes=len(full) * layers,
            plane_axes=len(tiff.series[0].axes.strip("SYX")) if len(full) > 1 else 0,
            needs_tifffile=layers > 1 or (page.axes == "SYX" and page.bitspersample > 8),
        )


def _check_planes(path: Path, header: _Header, fuse: bool) -> None:
    if header.planes == 1:
        return
    holds = f"{path}: holds {header.planes} pages of {header.width}×{header.height} pixels"
    if not fuse:
        raise UserError(
            f"{holds}. If they are focal planes, measure with --fuse. "
            "Otherwise save the one to measure as an image of its own."
        )
    if header.plane_axes > 1:
        raise UserError(f"{holds}, of several channels or times. Save one focal stack a file.")
    if header.planes * header.width * header.height > MAX_STACK_PIXELS:
        raise UserError(f"{holds}, past the limit of {MAX_STACK_PIXELS // 10**9} billion in all")


def _decode(path: Path, header: _Header) -> Iterator[np.ndarray]:
    """Each plane as upright grey or BGR, at the file's own depth."""
    if header.needs_tifffile:
        yield from (_upright(plane, header.orientation) for plane in _tiff_planes(path, header))
        return
    # Unlike imread, imdecode refuses a cut JPEG, and non-ASCII paths work on Windows.
    content = np.fromfile(path, np.uint8)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    damaged = UserError(f"{path}: the image is damaged or cut short")
    if not header.pages:
        if (pixels := cv2.imdecode(content, flags)) is None:
            raise damaged
        yield _upright(pixels, header.orientation)
    for page in header.pages:
        done, planes = cv2.imdecodemulti(content, flags, range=(page, page + 1))
        if not done:
            raise damaged
        yield planes[0]  # OpenCV turns a TIFF upright whatever the flags say.


def _tiff_planes(path: Path, header: _Header) -> Iterator[np.ndarray]:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        for number in header.pages:
            page = tiff.pages[number].aspage()
            # Every page unsqueezes to separate samples, depth, rows, columns, interleaved samples.
            for volume in page.asarray(squeeze=False).transpose(1, 0, 4, 2, 3):
                samples = volume.reshape(-1, header.height, header.width)
                if len(samples) < 3:
                    yield samples[0]
                elif page.photometric == tifffile.PHOTOMETRIC.MINISBLACK:
                    yield from samples
                else:
                    yield np.dstack(list(samples[2::-1]))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip is None else cv2.flip(pixels, flip)


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Keep 0 black, and make white the top of the fewest bits that hold the picture.

    Stretching from darkest to brightest would instead turn an empty field's noise into objects.
    """
    is_float = pixels.dtype.kind == "f"
    if pixels.dtype != np.uint16:
        pixels = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0).clip(min=0)
    # A percentile, so that a few hot pixels do not darken the rest.
    brightest = float(np.percentile(pixels[::2, ::2], 99.99, method="lower"))
    white = 1 if is_float and brightest < 2 else 2 ** max(int(brightest).bit_length(), 8) - 1
    return cv2.convertScaleAbs(pixels, alpha=255 / white)
