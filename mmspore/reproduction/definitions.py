"""What a table config says."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from mmspore.engine.config.files import load_config
from mmspore.errors import UserError
from mmspore.io.config_files import find_config

ROW_KINDS = ("scores", "germination", "latency")
DATA_KINDS = ("groups", "subsets", "boxes", "realism")
_FIGURES = {
    "scores": ("overlays", "heatmaps", "history", "confusion", "against_labels"),
    "germination": ("treatments", "treatment_overlays", "bright_and_dark"),
    "subsets": ("blend_panel",),
}


@dataclass(frozen=True)
class Row:
    name: str
    config: Path
    # The keypoint model that follows this detector, in a germination or latency table.
    keypoints: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TableConfig:
    """docs/extending.md describes each key."""

    path: Path
    title: str
    kind: str = "scores"
    rows: Sequence[Row] = ()
    columns: Sequence[str] = ("AP50", "AP50_95")
    classes: Sequence[str] | str = ()
    score_class: str | None = None
    data: Mapping[str, Any] | None = None
    blend: Mapping[str, Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    budget: int | str = "paper"
    published: Sequence[Mapping[str, str]] = ()
    stand_in_rate: str | None = None
    figures: Sequence[str] = ()
    notes: Sequence[str] = ()
    row_notes: Mapping[str, str] = field(default_factory=dict)
    base: str | None = None
    subject: str | None = None
    needs: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.path.stem


def read_table_config(path: Path, imports: Sequence[str] = ()) -> TableConfig:
    content = load_config(path, None, imports).to_dict()
    given = {key.name: content[key.name] for key in fields(TableConfig) if key.name in content}
    for key in {"columns", "figures", "notes", "needs"} & given.keys():
        given[key] = [given[key]] if isinstance(given[key], str) else given[key] or ()
    given |= dict(
        path=path,
        title=str(given.get("title") or path.stem),
        rows=_rows(given.get("rows") or {}, path),
        published=_records(given.get("published") or "", path),
    )
    table = TableConfig(**given)
    if table.kind not in (kinds := ROW_KINDS + DATA_KINDS):
        raise UserError(f"{path}: kind {table.kind!r} is not one of {', '.join(kinds)}")
    if table.kind in ROW_KINDS and not table.rows:
        raise UserError(f'{path}: has no rows. List configs, as in rows = ["compact_detector.py"]')
    if table.kind == "scores" and any(row.keypoints for row in table.rows):
        raise UserError(f"{path}: a table of scores takes a keypoint model as a row of its own")
    if table.base and table.base not in [row.name for row in table.rows]:
        raise UserError(f"{path}: base {table.base!r} is not one of its rows")
    if table.kind == "realism" and not table.blend:
        raise UserError(f"{path}: a realism table needs `blend`, such as dict(images=500)")
    offered = _FIGURES.get(table.kind, ())
    if unknown := [name for name in table.figures if name not in offered]:
        raise UserError(
            f"{path}: no figure {unknown[0]!r}; a {table.kind} table has "
            f"{', '.join(offered) or 'none'}"
        )
    return table


def _rows(listed: Mapping[str, Any] | Sequence[Any], table: Path) -> list[Row]:
    """`listed` maps names to rows, or is a list of rows that are named after their files."""

    def locate(config: str) -> Path:
        beside = table.parent / config
        return (beside if beside.is_file() else find_config(config)).resolve()

    if isinstance(listed, str):
        listed = [listed]
    named = listed.items() if isinstance(listed, Mapping) else [(None, each) for each in listed]
    rows: list[Row] = []
    for name, given in named:
        if given is None:  # takes out a row of the base
            continue
        try:
            given = dict(config=given) if isinstance(given, str) else dict(given)
            given |= {key: locate(given[key]) for key in given.keys() & {"config", "keypoints"}}
            own_name = given.pop("name", None) or given["config"].stem
            rows.append(Row(str(own_name if name is None else name), **given))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{table}: row {name or len(rows) + 1} must be a config's path, or a dict with "
                "`config` and perhaps `name`, `keypoints` and `options`"
            ) from error
        except UserError as error:
            raise UserError(f"{table}: {error}") from error
        if rows[-1].name in [row.name for row in rows[:-1]]:
            raise UserError(f"{table}: two rows are named {rows[-1].name}; give one a `name`")
    return rows


def _records(text: str, table: Path) -> list[dict[str, str]]:
    if isinstance(text, str):
        lines = [line.strip() for line in text.strip().splitlines()]
        records = list(csv.DictReader(lines, skipinitialspace=True, restval=""))
        if not any(None in record for record in records):
            return records
    raise UserError(f"{table}: `published` must be CSV text, with a heading for every column")
