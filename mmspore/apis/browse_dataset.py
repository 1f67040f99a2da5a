"""Looking at labelled images, and at what training makes of them."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from mmspore.errors import UserError
from mmspore.pipeline.model_choice import check_settings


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

    from mmspore.engine.analysis.samples import labelled_pictures
    from mmspore.engine.config.data_setup import set_data
    from mmspore.engine.config.files import read_config
    from mmspore.reports.test_results import save_pictures

    cfg = read_config(config, cfg_options, imports=imports)
    set_data(
        cfg, data, germinated=germinated, diameter=diameter, group_by=group_by, samples=samples
    )
    pictures = labelled_pictures(cfg, phase, transformed=phase == "train" and mode == "transformed")
    folder = Path(output_dir or Path(cfg.work_dir, f"browse_{phase}"))
    save_pictures(islice(pictures, max_item_per_dataset), folder, show_interval if show else None)
    return folder
