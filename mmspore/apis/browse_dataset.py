"""Looking at labelled images, and at what training makes of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mmspore.errors import UserError
from mmspore.io.images import read_image
from mmspore.pipeline.model_choice import check_settings
from mmspore.records import Field


def browse_dataset(
    config: str | Path,
    *,
    data: str | Path | None = None,
    phase: str = "train",
    mode: str = "transformed",
    max_item_per_dataset: int = 50,
    output_dir: str | Path | None = None,
    show: bool = False,
    show_interval: float = 2,
    germinated: Sequence[str] = (),
    diameter: float | None = None,
    group_by: str | None = None,
    samples: str | Path | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> Path:
    """Draw labels over samples, and return their folder. Arguments are named as the options are.

    Only training samples are transformed. The rest, and all under `mode="original"`, are whole
    images as they were labelled.
    """
    check_settings(None, diameter)
    if max_item_per_dataset < 1:
        raise UserError(f"--max-item-per-dataset {max_item_per_dataset}: must be above 0")

    from mmspore.engine.analysis.samples import training_samples
    from mmspore.engine.config.data_setup import (
        apply_data,
        describe_model,
        open_training_data,
        set_data,
    )
    from mmspore.engine.config.files import read_config
    from mmspore.reports.scores import save_pictures, shown
    from mmspore.visualization.score_plots import draw_against_labels

    cfg = read_config(config, cfg_options, imports=imports)
    set_data(
        cfg, data, germinated=germinated, diameter=diameter, group_by=group_by, samples=samples
    )
    if "measuring" not in cfg:
        raise UserError(f"{config} keeps its stock data sets; name your labels with --data")
    source = open_training_data(cfg)
    fields = source.fields(phase, source.classes)
    if not fields:
        raise UserError(f"{source.name} has no {phase} split, only {', '.join(source.splits)}")

    labelled: Iterator[tuple[np.ndarray, Field]]
    if phase == "train" and mode == "transformed":
        spec = describe_model(cfg, source, source.classes, phase)
        apply_data(cfg, source, spec, train=phase)
        labelled = (
            (image, replace(fields[0], name=f"sample_{number:03}", objects=objects))
            for number, (image, objects) in enumerate(training_samples(cfg, spec))
        )
    else:
        labelled = ((read_image(field.image), field) for field in fields)
    pictures: Iterator[tuple[str, np.ndarray]] = (
        (field.name, draw_against_labels(image, field, field))
        for image, field in islice(labelled, max_item_per_dataset)
    )
    folder = Path(output_dir or Path(cfg.work_dir, f"browse_{phase}"))
    save_pictures(shown(pictures, show_interval) if show else pictures, folder)
    return folder
