"""The images' wells, laid out as on their plates."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from mmspore.assay.controls import is_control
from mmspore.assay.grouping import Grouping
from mmspore.io.tables.roles import role_key
from mmspore.io.tables.wells import ROW_LETTERS, Position, plate_positions, plate_shape, well_name


@dataclass(frozen=True)
class Well:
    treatment: str
    dose: float | None
    is_control: bool
    spores: int
    # The rate, or the count where there is no rate. None if nothing was counted.
    value: float | None
    colour: str
    is_dark: bool


@dataclass(frozen=True)
class Plate:
    name: str
    rows: str
    columns: int
    wells: Mapping[str, Well]


def lay_out_plates(grouping: Grouping, images: pd.DataFrame) -> list[Plate]:
    """One for each plate, and each time that it was imaged; none if the images are not of wells."""
    sheet = grouping.sheet
    if not (positions := _positions(sheet)):
        return []
    plates, wells = (
        pd.Series(each) for each in zip(*map(positions.get, sheet["image"]), strict=True)
    )
    # A well that has several treatments, as at several times, is drawn once for each.
    for column in grouping.treatment:
        if sheet[column].groupby([plates, wells]).nunique().max() > 1:
            label = sheet[column].map(lambda v: f"{v:g}" if isinstance(v, float) else v)
            plates = (plates + f", {column} " + label).str.removeprefix(", ")
    titles = grouping.titles(sheet)
    counts = images.set_index("image").loc[sheet["image"], ["spores", "germinated"]]
    counts = counts.reset_index(drop=True).astype(float).groupby([plates, wells], sort=False)
    sums, untreated = counts.sum(min_count=1), is_control(sheet)
    has_rate = sums["germinated"].notna().any()
    values = 100 * sums["germinated"] / sums["spores"] if has_rate else sums["spores"]
    shares = values / (100 if has_rate else max(values.max(), 1))
    laid_out: dict[str, dict[str, Well]] = {}
    for key, (row, *_) in counts.groups.items():
        plate, well = key
        is_counted = pd.notna(values[key])
        laid_out.setdefault(plate, {})[well] = Well(
            titles[row],
            sheet["dose"][row] if "dose" in sheet else None,
            bool(untreated[row]),
            int(sums["spores"][key]) if is_counted else 0,
            values[key] if is_counted else None,
            to_hex(colormaps["Oranges"](0.05 + 0.85 * shares[key])) if is_counted else "#fff",
            shares[key] > 0.7,
        )
    height, width = plate_shape(wells)
    return [Plate(name, ROW_LETTERS[:height], width, laid_out[name]) for name in plates.unique()]


def _positions(sheet: pd.DataFrame) -> dict[str, Position]:
    if "well" not in sheet:
        return plate_positions(sheet["image"])
    wells = sheet["well"].map(well_name)
    if wells.isna().any():
        return {}
    plates = next((sheet[c] for c in sheet if role_key(c) == "plate"), None)
    if plates is None:
        named = plate_positions(sheet["image"])
        plates = [named[name].plate if named else "" for name in sheet["image"]]
    return dict(zip(sheet["image"], map(Position, plates, wells), strict=True))
