"""Sample sheets, which say what each image shows, and hand counts of images."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError

from .cells import Table, first_few, refuse_faults
from .counts import read_spore_counts
from .design import read_design, with_treatment_as_compound
from .grids import read_grids
from .image_names import ImageFinder
from .layout import read_table
from .plate_maps import read_plate_maps
from .roles import COUNT_COLUMNS, EMPTY_WELL, IMAGE_COLUMN, SHEET_COLUMNS, folded, role_key
from .spellings import name_parts
from .wells import find_wells, well_name

log = logging.getLogger(__name__)


def read_sheet(
    path: Path, images: Mapping[str, Path], optional: Collection[str] = ()
) -> pd.DataFrame:
    """One row per image, in the order of `images`, after checking the sheet against them.

    `dose`, `time` and `um_per_px` are floats, and only `um_per_px` may be NaN. Other columns
    are text, empty where blank. A column that the sheet lacks or leaves empty is absent.
    Images named in `optional` need no row, and are left out if they have none. So are the images
    of wells that the sheet calls empty.
    """
    grids = read_grids(path)
    table = read_plate_maps(path, grids)
    table = table or read_table(path, ["image", "well"], SHEET_COLUMNS, grids=grids)
    table = with_treatment_as_compound(table)
    if set(table.cells) <= {"image", "well"}:
        raise UserError(f"{path}: says nothing about the images. Fill it in, and save it.")
    by_well = "well" in table.cells and (
        "image" not in table.cells or table.cells["image"].duplicated().any()
    )
    rows = _rows_by_well(table, images) if by_well else _rows_by_name(table, images)
    if missing := [name for name in images if name not in rows and name not in optional]:
        advice = f" Write '{EMPTY_WELL}' in a well to leave it out." if by_well else ""
        table.faults.append(f"no {table.row_word} for {first_few(missing)}.{advice}")
    if by_well:
        cells = table.cells.loc[sorted(set(rows.values()))]
        cells = cells[~(cells.map(folded) == EMPTY_WELL).any(axis=1)]
        if cells.empty:
            refuse_faults(path, table.faults or ["every well with an image is called empty."])
        cells = cells.loc[:, (cells != "").any()].assign(well=cells["well"].map(well_name))
        table = replace(table, cells=cells, units=table.units.loc[cells.index])
    sheet = read_design(table, ["um_per_px"])
    refuse_faults(path, table.faults)
    if "well" in sheet and "replicate" not in sheet and sheet["well"].all():
        plates = sheet[[column for column in sheet if role_key(column) == "plate"]]
        sheet["replicate"] = plates.join(sheet["well"]).agg(" ".join, axis=1)
    return _by_image(sheet, {name: rows[name] for name in images if rows.get(name) in sheet.index})


def read_hand_counts(path: Path, images: Mapping[str, Path]) -> pd.DataFrame:
    """`image, spores`, with `germinated` and `degree` if given, for the scored images."""
    known = {**IMAGE_COLUMN, **COUNT_COLUMNS, "degree": ()}
    table = read_table(path, ["image"], known, ["degree", *COUNT_COLUMNS])
    table = replace(table, cells=table.cells.filter(list(known)))
    counts = read_spore_counts(table, ["degree"])
    rows = _rows_by_name(table, images)
    shared = pd.Series(list(rows.values()), list(rows.values())).duplicated()
    table.check(shared, "names several images. Give each image's counts in a row of its own.")
    refuse_faults(path, table.faults)
    scored = {name: row for name, row in rows.items() if row in counts.index}
    return _by_image(counts, scored).rename(columns={"total": "spores"})


def _by_image(frame: pd.DataFrame, rows: Mapping[str, int]) -> pd.DataFrame:
    frame = frame.loc[list(rows.values())].drop(columns="image", errors="ignore")
    frame.insert(0, "image", list(rows))
    return frame.reset_index(drop=True)


def _named_images(table: Table, images: Mapping[str, Path]) -> dict[int, list[str]]:
    """The images that each row's `image` cell stands for."""
    finder = ImageFinder(images, table.path.absolute().parent)
    written = table.cells["image"]
    table.check(written == "", "the image is blank.")
    found: dict[str, list[str]] = {"": []}
    for text, rows in written[written != ""].groupby(written, sort=False).groups.items():
        try:
            found[text] = finder.find(text)
        except ValueError as error:
            table.blame(rows, str(error))
    unmatched = written.isin([text for text, names in found.items() if text and not names])
    table.check(unmatched, f"no image matches {first_few(written[unmatched].unique(), 3)}.")
    return {row: found.get(text, []) for row, text in written.items()}


def _rows_by_name(table: Table, images: Mapping[str, Path]) -> dict[str, int]:
    return _row_of_each_image(table, _named_images(table, images))


def _row_of_each_image(table: Table, named: Mapping[int, Iterable[str]]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, names in named.items():
        for name in names:
            if rows.setdefault(name, row) != row:
                table.blame([rows[name], row], f"{name} is in two rows.")
                refuse_faults(table.path, table.faults)  # or each of its images would be listed
    return rows


def _rows_by_well(table: Table, images: Mapping[str, Path]) -> dict[str, int]:
    """Match by well, and by the row's `image` or else its `plate` where there are several."""
    cells = table.cells
    wells = cells["well"].map(well_name)
    table.check(wells.isna(), "the well must be a letter from A to P and a number, as in B3.")
    try:
        positions = find_wells(images)
    except ValueError as error:
        raise UserError(f"{table.path}: {error} Write 'Well' before it in the names.") from error
    if not positions:
        raise UserError(
            f"{table.path}: it lists wells, but no image has one in its name, as B03_s2.tif has."
        )
    in_well = defaultdict(list)
    for name, position in positions.items():
        in_well[position.well].append(name)
    named = {row: in_well[well] for row, well in wells.dropna().items()}
    if "image" in cells:
        lists = _named_images(table, images)
        sets = {text: set(lists[row]) for row, text in cells["image"].drop_duplicates().items()}
        named = {
            row: [n for n in each if n in sets[cells["image"][row]]] for row, each in named.items()
        }
    else:
        plates = next((cells[c] for c in cells if role_key(c) == "plate"), None)
        plates = pd.Series("", cells.index) if plates is None else plates
        names = list(plates.unique())
        # Where no well is on two plates, the well alone says which row an image has.
        starts = {position.plate for position in positions.values()}
        is_plain = len(starts) == 1 and not wells.duplicated().any()
        plate_of = {} if is_plain else _match_plates(table, starts, names)
        named = {
            row: [
                name for name in each if is_plain or plate_of[positions[name].plate] == plates[row]
            ]
            for row, each in named.items()
        }
    filled = (cells.map(folded) != EMPTY_WELL).all(axis=1)
    if unseen := [row for row, names in named.items() if not names and filled[row]]:
        log.warning("%s, %s: there is no image.", table.path, table.where(unseen))
    return _row_of_each_image(table, named)


def _match_plates(table: Table, starts: Collection[str], plates: list[str]) -> dict[str, str]:
    """For each start of the images' names, the sheet's plate that it mentions."""
    if len(starts) == 1 and len(plates) == 1:
        return dict.fromkeys(starts, plates[0])
    labels = {plate: name_parts(folded(plate).removeprefix("plate")) for plate in plates}
    matched: dict[str, str] = {}
    for start in starts:
        parts = name_parts(start)
        for before in [("plate",), ("p",), ()]:  # "1" is in day2/plate1 rather than in day1/plate2
            wanted = {plate: (*before, *label) for plate, label in labels.items() if label}
            found = [
                plate
                for plate, own in wanted.items()
                if any(parts[at : at + len(own)] == own for at in range(len(parts)))
            ]
            if found := [plate for plate in found if name_parts(plate) == parts] or found:
                break
        if len(found) != 1 or found[0] in matched.values():
            raise UserError(
                f"{table.path}: cannot tell which plate each image is of. Their names start with "
                f"{first_few(sorted(filter(None, starts))) or 'the well'}, and the sheet's plates "
                f"are {first_few(filter(None, plates)) or 'not named'}.\n"
                "Give each well a 'plate' as the names spell it, or an 'image' such as its folder."
            )
        matched[start] = found[0]
    return matched
