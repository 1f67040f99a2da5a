"""The lines of the tables that compare trained models: with each other, or with labels."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mmspore.assay.agreement import compare_with_manual
from mmspore.engine.config.tree import nested_dicts

from .lines import REPEAT, Line, class_identity, counted
from .outcomes import Outcome
from .plans import Plan
from .treatments import Treatments


def score_lines(plan: Plan, outcomes: Mapping[str, Outcome]) -> tuple[list[Line], list[str]]:
    table, lines, notes = plan.table, [], []
    for name, outcome in outcomes.items():
        dataset = outcome.runs[0].dataset
        own = {class_identity(each): each for each in dataset.training_source.classes}
        classes: list[str | None] = [None]
        if table.score_class:
            classes = [own.get(class_identity(table.score_class))]
            notes.append(
                f"Scores are those of the class {classes[0]}."
                if classes[0]
                else f"The data has no class {table.score_class}, so scores are means over classes."
            )
        elif table.classes:
            wanted = [] if table.classes == "all" else map(class_identity, table.classes)
            classes = [own[key] for key in wanted if key in own] or [*own.values()]
        metrics = [result["metrics"] for result in outcome.results]
        facts = dict(outcome.facts, data=dataset.describe(as_trained=True))
        if plan.folds:
            facts["split"] = f"each of {plan.folds} folds in turn"
        elif metrics:
            facts["split"] = f"{metrics[0]['split']} ({counted(metrics[0]['images'], 'image')})"
        if sigma := _oks_sigma(outcome):
            notes.append(
                f"AP is by OKS (sigma {sigma}), on the labelled boxes of germinated spores, with "
                "the ends in either order."
            )
        for label in classes:
            labels = dict(model=name) | ({"class": label} if table.classes and label else {})
            seeds = [
                _figures(each["metrics"], label) | {REPEAT: each[REPEAT]}
                for each in outcome.results
            ]
            lines.append(Line(labels, seeds, facts, outcome.failure))
    return lines, list(dict.fromkeys(notes))


def _oks_sigma(outcome: Outcome) -> float | None:
    metrics = nested_dicts(outcome.runs[0].cfg.get("val_evaluator"))
    return next((metric["sigma"] for metric in metrics if "sigma" in metric), None)


def _figures(metrics: Mapping[str, Any], label: str | None) -> dict[str, Any]:
    figures: dict[str, Any] = dict(metrics, mAP50=metrics.get("AP50"))
    if label and "classes" in metrics:
        # A class that the split lacks has no scores, and must not show the means over the others.
        of_a_class = dict.fromkeys(next(iter(metrics["classes"].values())))
        figures |= metrics["classes"].get(label, of_a_class)
    if (f1 := figures.get("F1")) is not None:
        figures |= dict(dice=f1, jaccard=f1 / (2 - f1))
    if "total_ms" in figures:
        figures["seconds"] = figures["total_ms"] / 1000
    return figures


def measured_lines(
    plan: Plan, outcomes: Mapping[str, Outcome], treatments: Treatments
) -> list[Line]:
    lines = []
    for name, outcome in outcomes.items():
        split = f"{treatments.split} ({counted(len(treatments.fields), 'image')})"
        facts = dict(outcome.facts, data=treatments.data, split=split)
        if outcome.runs[0].dataset.blending or treatments.data != plan.dataset.describe(False):
            facts["data"] += f"; trained on {outcome.runs[0].dataset.describe(as_trained=True)}"
        if plan.table.kind == "latency" or not outcome.results:
            times = [result["metrics"] for result in outcome.results]
            lines.append(Line(dict(model=name), times, facts, outcome.failure))
            continue
        by_seed = [_by_treatment(result, treatments) for result in outcome.results]
        for seeds in zip(*by_seed, strict=True):
            labels = dict(model=name) | {key: seeds[0][key] for key in treatments.groups}
            lines.append(Line(labels, seeds, facts, outcome.failure))
    return lines


def _by_treatment(result: Mapping[str, Any], treatments: Treatments) -> list[dict[str, Any]]:
    keys = list(treatments.groups)
    manual, machine = (
        pd.DataFrame(result[scorer]).join(treatments.groups).reset_index(names="image")
        for scorer in ("manual", "machine")
    )
    # A model that finds nothing leaves nothing to compare, but the labels' own figures stand.
    labelled = _compare(manual, manual, keys).filter(like="manual")
    return _compare(machine, manual, keys).combine_first(labelled).to_dict("records")


def _compare(machine: pd.DataFrame, manual: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    agreement = compare_with_manual(machine, manual, keys)
    rates = agreement.images.reindex(columns=[*keys, "rate_manual", "rate_machine"]).assign(all=0)
    means = rates.groupby(keys or "all", sort=False)[["rate_manual", "rate_machine"]].mean()
    return agreement.treatments.join(means.add_prefix("mean_").reset_index(drop=True))
