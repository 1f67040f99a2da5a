"""Sample sheets, which say what each image shows, and hand counts of images."""

import fnmatch
import logging
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

import pandas as pd

from mmspore.errors import UserError
from mmspore.io.files import atomic_path

from .cells import Table, first_few, folded, read_table, write_table
from .counts import COUNT_COLUMNS, check_counts
from .design import DESIGN_COLUMNS, read_design

log = logging.getLogger(__name__)

_IMAGE = {"image": ("images", "file", "filename", "file_name", "image_name", "path", "folder")}
_STARTER_COLUMNS = ("isolate", "compound", "dose", "unit", "replicate", "time", "um_per_px")


def read_sheet(
    path: Path, images: Mapping[str, Path], optional: Collection[str] = ()
) -> pd.DataFrame:
    """One row per image, in the order of `images`, after checking the sheet against them.

    `dose`, `time` and `um_per_px` are floats, and only `um_per_px` may be NaN. Other columns
    are text, empty where blank. A column that the sheet lacks or leaves empty is absent.
    Images named in `optional` need no row, and are left out if they have none.
    """
    known = {**_IMAGE, **DESIGN_COLUMNS, "um_per_px": ("um_per_pixel",), "accession": ()}
    table = read_table(path, ["image"], known)
    sheet = read_design(table, ["um_per_px"])
    if list(sheet) == ["image"]:
        log.warning("%s: only the image column has values. Was it saved after filling in?", path)
    if "um_per_px" in sheet:
        table.check(sheet["um_per_px"] <= 0, "um_per_px must be above 0.")
    rows = _row_of_each_image(table, images)
    if missing := [name for name in images if name not in rows and name not in optional]:
        raise UserError(f"{path}: no row for {first_few(missing)}.")
    return _by_image(sheet, {name: rows[name] for name in images if name in rows})


def read_hand_counts(path: Path, images: Mapping[str, Path]) -> pd.DataFrame:
    """`image, spores`, with `germinated` and `degree` if given, for the scored images."""
    table = read_table(path, ["image"], {**_IMAGE, **COUNT_COLUMNS, "degree": ()})
    columns = ["total", "germinated", "degree"]
    table = Table(path, table.cells.filter(["image", *columns]), table.units, table.separator)
    counts = check_counts(table, read_design(table, columns))
    rows = _row_of_each_image(table, images)
    shared = pd.Series(list(rows.values()), list(rows.values())).duplicated()
    table.check(shared, "names several images. Give each image's counts in a row of its own.")
    scored = {name: row for name, row in rows.items() if row in counts.index}
    return _by_image(counts, scored).rename(columns={"total": "spores"})


def write_starter_sheet(names: Iterable[str], path: Path) -> None:
    """Write a sheet with a row per image, to fill in: xlsx if `path` ends so, or else CSV."""
    if path.exists():
        raise UserError(f"{path}: exists already. Choose another name for the starter sheet.")
    sheet = pd.DataFrame({"image": list(names), **dict.fromkeys(_STARTER_COLUMNS)})
    if path.suffix.lower() != ".xlsx":
        write_table(sheet, path)
        return
    with atomic_path(path) as partial, pd.ExcelWriter(partial, engine="openpyxl") as workbook:
        sheet.to_excel(workbook, sheet_name="samples", index=False)
        page = workbook.sheets["samples"]
        page.freeze_panes = "B2"
        page.column_dimensions["A"].width = sheet["image"].str.len().max() + 4
        for cell in page["A"]:
            cell.data_type = "s"  # a name that starts with = is no formula


def _by_image(frame: pd.DataFrame, rows: Mapping[str, int]) -> pd.DataFrame:
    frame = frame.loc[list(rows.values())].drop(columns="image").reset_index(drop=True)
    frame.insert(0, "image", list(rows))
    return frame


def _row_of_each_image(table: Table, images: Mapping[str, Path]) -> dict[str, int]:
    finder = _ImageFinder(images, table.path.absolute().parent)
    written = table.cells["image"]
    table.check(written == "", "the image is blank.")
    rows: dict[str, int] = {}
    unmatched = []
    for row, text in written.items():
        try:
            names = finder.find(text)
        except ValueError as error:
            table.refuse([row], str(error))
        if not names:
            unmatched.append(row)
        for name in names:
            if rows.setdefault(name, row) != row:
                table.refuse([rows[name], row], f"{name} is in two rows.")
    if unmatched:
        table.refuse(unmatched, f"no image matches {first_few(written[unmatched], 3)}.")
    return rows


class _ImageFinder:
    """The images that a path, folder or glob stands for."""

    def __init__(self, images: Mapping[str, Path], sheet_folder: Path) -> None:
        self.sheet_folder = sheet_folder
        # Each maps a way to write a file or folder to the places so written, and their images.
        self.exact: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.loose: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, path in images.items():
            below = PurePosixPath(unicodedata.normalize("NFC", name))
            for written in map(str, [below, *below.parents]):
                self.exact[written][written].append(name)
            full = PurePosixPath(posixpath.normpath(folded(path.absolute().as_posix())))
            folders = list(full.parents)[: len(below.parts)]
            for place, spelt in [(full, full.with_suffix("")), *((p, p) for p in [full, *folders])]:
                for start in range(len(spelt.parts)):
                    ending = posixpath.join(*spelt.parts[start:])
                    self.loose[ending][str(place)].append(name)

    def find(self, text: str) -> list[str]:
        pattern = posixpath.normpath(text.replace("\\", "/"))
        beside_sheet = posixpath.normpath(posixpath.join(self.sheet_folder.as_posix(), pattern))
        tries = [(self.exact, pattern)]
        tries += [(self.loose, folded(beside_sheet)), (self.loose, folded(pattern))]
        if PureWindowsPath(pattern).root:  # perhaps written on another computer
            parts = pattern.split("/")
            tries += [(self.exact, "/".join(parts[start:])) for start in range(1, len(parts))]
        for index, key in tries:
            if places := index.get(key):
                if len(places) > 1:
                    examples = first_few((names[0] for names in places.values()), 3)
                    raise ValueError(f"{text} is ambiguous ({examples}). Give more of its path.")
                return next(iter(places.values()))
        for index, key in tries if set(pattern) & set("*?[") else ():
            # Only ** reaches across folders.
            keys = fnmatch.filter(index, key.replace("**/", "*"))
            keys = [found for found in keys if "**" in key or found.count("/") == key.count("/")]
            if keys := [found for found in keys if found != "."]:
                return sorted(
                    {n for found in keys for names in index[found].values() for n in names}
                )
        return []
