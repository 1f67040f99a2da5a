"""Running the plans, and writing each table as soon as its rows are done."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from mmspore.errors import UserError

from . import figures
from .comparisons import measured_lines, score_lines
from .definitions import DATA_KINDS
from .effects import find_base, find_effects
from .formats import COSTS, SMOKE, Sheet
from .inventories import inventory
from .lines import Line, add_published, counted
from .outcomes import Dispatcher, drop_smoke_weights
from .plans import SMOKE_STEPS, Plan, Planner, Settings
from .treatments import Treatments, find_treatments
from .workers import Workers, find_devices

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Reproduced:
    # What the CSV file holds.
    frame: pd.DataFrame
    # The Markdown, LaTeX and CSV files, then the figures.
    files: list[Path]
    # The reason, by the name of each row that failed.
    failures: dict[str, str]
    # What NAME.effects.csv holds; empty without several seeds or folds.
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)


def write_tables(
    paths: Mapping[Path, bool], budget: int | str | None, settings: Settings
) -> dict[str, Reproduced]:
    planner = Planner(settings)
    plans = planner.outlines(paths, budget)
    written: dict[str, Reproduced] = {}
    devices = find_devices()
    if devices == [None] and any(plan.budget == "paper" and plan.table.rows for plan in plans):
        log.warning("Without a GPU, the papers' schedules take weeks. See --budget.")
    with Workers(devices) as workers:
        dispatcher = Dispatcher(planner, workers)
        ready: dict[Plan, Treatments | None] = {}
        for plan in plans:
            try:
                ready[plan] = _prepare(plan, planner, dispatcher)
            except UserError as error:  # such as labels that cannot be blended
                if len(plans) == 1:
                    raise
                log.error("%s cannot be made: %s", plan.table.name, error)
                written[plan.table.name] = Reproduced(pd.DataFrame(), [], {"all rows": str(error)})
        runs = [run for plan in ready for run in plan.all_runs]
        log.info("%d of %d runs are done already", sum(r.done for r in {*runs}), len({*runs}))
        dispatcher.start(runs)
        # Measuring queues behind all training, and would hold up the tables after it.
        for plan in sorted(ready, key=lambda plan: ready[plan] is not None):
            written[plan.table.name] = _write(plan, ready[plan], dispatcher, settings)
    for plan in ready:
        drop_smoke_weights(plan)
    return {plan.table.name: written[plan.table.name] for plan in plans}


def _prepare(plan: Plan, planner: Planner, dispatcher: Dispatcher) -> Treatments | None:
    if plan.dataset.blending:
        log.info("%s: %s", plan.table.name, plan.dataset.describe(as_trained=True))
    if plan.table.kind in DATA_KINDS:
        return None
    planner.add_runs(plan)
    if plan.table.kind == "scores":
        return None
    treatments = find_treatments(plan)
    dispatcher.want_weights(plan, treatments)
    return treatments


def _write(
    plan: Plan, treatments: Treatments | None, dispatcher: Dispatcher, settings: Settings
) -> Reproduced:
    table, columns, effects, base = plan.table, plan.table.columns, pd.DataFrame(), ""
    if treatments:
        outcomes = dispatcher.measurements(plan, treatments)
        lines, notes = measured_lines(plan, outcomes, treatments), treatments.notes
        drawn = figures.treatment_figures(plan, outcomes, treatments, lines)
    elif table.kind == "scores":
        outcomes = dispatcher.scores(plan)
        lines, notes = score_lines(plan, outcomes)
        drawn = figures.score_figures(plan, outcomes)
        base = table.base or find_base(list(outcomes))
        scores = [column for column in columns if column not in COSTS]
        columns, effects = [*scores, *COSTS], find_effects(lines, scores, base, plan.folds)
    else:
        lines, notes = inventory(plan)
        drawn = figures.data_figures(plan)
    for line in lines:
        untrained = dict(hardware="any, as nothing is trained", pretraining="none")
        line.facts = untrained | line.facts | dict(budget=_budget(plan, settings.seeds))

    of_rows = dict.fromkeys(note for name, note in table.row_notes.items() if name in plan.runs)
    notes = [*notes, *table.notes, *of_rows, *_general_notes(plan, lines, effects, settings)]
    shown = add_published(lines, table.published)
    sheet = Sheet(table.title, plan.smoke, columns, shown, notes, effects, base)
    caveat = f"{lines[0].facts['data']}\n{SMOKE if plan.smoke else lines[0].facts['budget']}"
    pictures = figures.write_figures(drawn, settings.out / "figures" / table.name, caveat)
    files = sheet.write(settings.out / table.name, pictures)
    log.info("\n%s\nWrote %s, with .csv and .tex beside it", sheet.markdown(), files[0])
    failures = {line.labels["model"]: line.failure for line in lines if line.failure}
    return Reproduced(sheet.frame(), files + pictures, failures, effects)


def _budget(plan: Plan, seeds: int) -> str:
    if plan.smoke:
        effort = f"smoke: {SMOKE_STEPS} steps a row on tiny inputs, only to check the wiring"
    elif plan.table.kind in DATA_KINDS:
        return "no training"
    elif plan.budget == "paper":
        effort = "paper: each config's whole schedule"
    else:
        effort = f"{counted(plan.budget, 'step')} a row"
    return f"{effort}; {counted(seeds, 'seed')}" + (f" in {plan.folds} folds" if plan.folds else "")


def _general_notes(
    plan: Plan, lines: Sequence[Line], effects: pd.DataFrame, settings: Settings
) -> list[str]:
    notes = []
    if settings.options and plan.runs:
        changes = ", ".join(f"{key}={value}" for key, value in settings.options.items())
        notes.append(f"Every row was changed by --cfg-options {changes}.")
    repeats = "seeds and folds" if plan.folds else "seeds"
    if any(len(line.seeds) > 1 for line in lines):
        notes.append(f"Figures are the mean ± the standard deviation over {repeats}.")
    if not effects.empty:
        notes.append(
            f"Differences are between runs that share their {repeats}, with 95% intervals"
            + ("." if plan.folds else " that hold for this split of the images.")
        )
    if not effects.empty and "switch" in {*effects["kind"]}:
        notes.append("A switch's effect is the mean over the pairs of rows that differ only in it.")
    if plan.table.kind == "scores":
        notes.append("Multiply-adds are for one test image, or one crop for a keypoint model.")
    if plan.table.published:
        notes.append(
            "In brackets after a score: the paper's figure, on its own images and hardware."
        )
    unknown = [
        column
        for column in plan.table.columns
        if plan.table.kind == "scores"
        and any(line.seeds for line in lines)
        and not any(column in seed for line in lines for seed in line.seeds)
    ]
    return [*notes, f"Not measured for any row: {', '.join(unknown)}."] if unknown else notes
