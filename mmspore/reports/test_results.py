"""The tables and pictures that `test` leaves beside its metrics."""

import json
import logging
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib import pyplot

from mmspore.assay.agreement import compare_with_manual
from mmspore.engine.analysis.heatmaps import activation_heatmaps
from mmspore.engine.runner.test_run import Scored
from mmspore.evaluation.detection_scores import LEAST_SCORE
from mmspore.io.files import write_bytes, write_json
from mmspore.io.images import read_image, write_image
from mmspore.io.labels import read_labels
from mmspore.io.labels.coco_results import write_coco_results
from mmspore.io.labels.sheets import sheet_of_labelled
from mmspore.io.tables.cells import write_table
from mmspore.records import Field, Objects
from mmspore.visualization import score_plots
from mmspore.visualization.svg import figure_svg

log = logging.getLogger(__name__)
Pictures = Iterator[tuple[str, np.ndarray]]


def write_details(scored: Scored, folder: Path, samples: str | Path | None) -> dict[str, Any]:
    """A detector's tables and plots. Returns what they add to metrics.json."""
    details = scored.details
    if details is None:
        return {}
    title = f"{scored.metrics['data']}, {scored.metrics['split']} split"
    figures = dict(
        pr_curves=score_plots.plot_precision_recall(details.curves, title),
        confusion_matrix=score_plots.plot_confusion(details.confusion, scored.spec.classes, title),
        counts=score_plots.plot_against_labels(details.images, title),
    )
    for name, figure in figures.items():
        write_bytes(folder / f"{name}.svg", figure_svg(figure).encode())
    write_table(details.images, folder / "counts.csv")
    write_table(details.classes.reset_index(names="class"), folder / "classes.csv")
    added = dict(
        classes=details.classes.to_dict("index"), confusion_matrix=details.confusion.tolist()
    )
    (folder / "doses.csv").unlink(missing_ok=True)
    if samples:
        doses = _by_dose(scored, details.images, Path(samples))
        write_table(doses, folder / "doses.csv")
        added["doses"] = doses.to_dict("records")
    return added


def _by_dose(scored: Scored, images: pd.DataFrame, samples: Path) -> pd.DataFrame:
    sheet = sheet_of_labelled(samples, read_labels(scored.folder), images["image"])
    groups = [name for name in ("isolate", "compound", "dose", "time") if name in sheet]
    manual, machine = (
        images.rename(columns={f"{side}_count": "spores", f"{side}_germinated": "germinated"})
        for side in ("labelled", "predicted")
    )
    return compare_with_manual(machine.merge(sheet[["image", *groups]]), manual, groups).treatments


def write_predictions(scored: Scored, coco: str | Path | None, pickled: str | Path | None) -> None:
    if coco:
        write_coco_results(scored.ranked, scored.folder, Path(coco), LEAST_SCORE)
    if pickled:
        samples = [_as_sample(index, *pair) for index, pair in enumerate(scored.ranked)]
        write_bytes(Path(pickled), pickle.dumps(samples))


def _as_sample(index: int, field: Field, found: Objects) -> dict[str, Any]:
    """As MMDetection's `test.py --out` keeps an image."""
    arrays = dict(bboxes=found.boxes, scores=found.scores, keypoints=found.keypoints)
    instances = {k: torch.tensor(v).float() for k, v in arrays.items() if v is not None}
    return dict(
        img_id=index,
        img_path=str(field.path),
        ori_shape=(field.height, field.width),
        pred_instances=dict(instances, labels=torch.tensor(found.labels)),
    )


def as_json(metrics: dict[str, Any]) -> dict[str, Any]:
    """Plain numbers, with null for what could not be measured."""
    return json.loads(json.dumps(metrics, default=float), parse_constant=lambda _: None)


def write_metrics(metrics: dict[str, Any], path: Path, copy: str | Path | None) -> None:
    for target in filter(None, (path, copy)):
        write_json(Path(target), metrics)
    intervals = {
        key: " (95%: {:.3f} to {:.3f})".format(*bounds)
        for key, bounds in metrics.get("intervals", {}).items()
        if bounds
    }
    figures = [
        f"{key} {value:.3f}{intervals.get(key, '')}"
        for key, value in metrics.items()
        if isinstance(value, float)
    ]
    log.info(
        "%s of %s: %s",
        "The whole" if metrics["split"] == "all" else f"The {metrics['split']} split",
        metrics.get("data", "the config"),
        ", ".join(figures),
    )
    log.info("Wrote %s", path)


def draw_fields(scored: Scored, interval: int, heatmaps: bool) -> Pictures:
    """Predictions over labels for one image in `interval`, and a heatmap for each class."""
    for labelled, predicted in scored.pairs[:: max(interval, 1)]:
        image = read_image(labelled.image)
        yield labelled.name, score_plots.draw_against_labels(image, labelled, predicted)
        if heatmaps:
            for label, heat in enumerate(activation_heatmaps(scored.model, scored.spec, image)):
                name = "".join(filter(str.isalnum, scored.spec.classes[label])) or label
                yield f"{labelled.name}.heatmap-{name}", score_plots.draw_heatmap(image, heat)


def save_pictures(pictures: Pictures, folder: Path, seconds: float | None = None) -> None:
    """With `seconds`, a window also shows each for that long."""
    for name, picture in pictures:
        if seconds is not None:
            pyplot.clf()
            pyplot.imshow(picture)
            pyplot.title(name, parse_math=False)
            pyplot.pause(seconds)
        write_image(folder / f"{name}.jpg", picture)
    log.info("The pictures are in %s", folder)
