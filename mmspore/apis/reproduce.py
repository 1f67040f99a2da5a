"""Training, scoring and writing the tables that table configs describe."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmspore.errors import UserError
from mmspore.reproduction.catalogue import checked_budget, find_tables, list_tables

if TYPE_CHECKING:
    from mmspore.reproduction.tables import Reproduced

__all__ = ["list_tables", "reproduce"]


def reproduce(
    tables: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    data: str | Path | None = None,
    samples: str | Path | None = None,
    budget: str | int | None = None,
    seeds: int = 1,
    folds: int | None = None,
    germinated: Sequence[str] = (),
    diameter: float | None = None,
    group_by: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> "dict[str, Reproduced]":
    """Train what is missing in `out`, and write each table. Returns them by name.

    A table is a name from `list_tables`, a paper's name, `all`, or a table config's path. `budget`
    is `smoke`, `paper` or steps a row. A row that fails is reported in its table's `failures`,
    and stops nothing else.
    """
    from mmspore.pipeline.model_choice import check_settings

    paths = find_tables([tables] if isinstance(tables, str | Path) else tables)
    check_settings(None, diameter)
    if seeds < 1:
        raise UserError(f"--seeds {seeds}: give the number of runs a row, 1 or more")
    if folds is not None and folds < 2:
        raise UserError(f"--folds {folds}: give the number of parts to test on in turn, 2 or more")
    for option, path in dict(data=data, samples=samples).items():
        if path is not None and not (str(path) and Path(path).exists()):
            raise UserError(f"--{option} {path}: no such folder or file")
    out = Path(out).resolve()
    if data and out.is_relative_to(Path(data).resolve()):
        raise UserError(f"--out {out}: lies inside --data, where its pictures would pass for data")
    given = dict(
        path=data and str(Path(data).resolve()),
        samples=samples and str(Path(samples).resolve()),
        germinated=list(germinated),
        diameter=diameter,
        group_by=group_by,
    )
    given = {key: value for key, value in given.items() if value}
    budget = None if budget is None else checked_budget(budget, "--budget")

    from mmspore.reproduction.plans import Settings
    from mmspore.reproduction.tables import write_tables

    settings = Settings(out, given, seeds, cfg_options or {}, imports, folds)
    return write_tables(paths, budget, settings)
