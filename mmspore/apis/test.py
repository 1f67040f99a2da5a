"""Scoring a checkpoint against labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmspore.errors import UserError


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    work_dir: str | Path | None = None,
    out: str | Path | None = None,
    score: float | None = None,
    diameter: float | None = None,
    germinated: Sequence[str] = (),
    group_by: str | None = None,
    samples: str | Path | None = None,
    show_dir: str | Path | None = None,
    show: bool = False,
    wait_time: float = 2,
    interval: int = 1,
    heatmaps: bool = False,
    launcher: str = "none",
    cfg_options: Mapping[str, Any] | None = None,
    imports: Sequence[str] = (),
) -> dict[str, Any]:
    """Score, and return what metrics.json holds. The arguments are the options of `test`.

    Without `data`, a checkpoint is scored on the data that it was trained with.
    """
    from mmengine.dist import is_main_process

    from mmspore.engine.checkpoint.files import read_checkpoint
    from mmspore.engine.config.data_setup import set_data
    from mmspore.engine.config.files import read_config
    from mmspore.engine.runner.test_run import score_on_fields, score_stock
    from mmspore.pipeline.model_choice import check_settings
    from mmspore.reports import test_results
    from mmspore.upstream.launching import start_ranks

    check_settings(score, diameter)
    cfg = read_config(config, cfg_options, work_dir, imports)
    weights = read_checkpoint(checkpoint)
    trained_with = weights.config.get("data", {})
    own_path = trained_with.get("path")
    asked = data or cfg.get("data", {}).get("path") or own_path
    if own_path and Path(asked).resolve() == Path(own_path):
        cfg.data, data = trained_with, own_path  # with its grouping, and so its split
    set_data(cfg, data, group_by=group_by, samples=samples)
    start_ranks(cfg, launcher)
    folder = Path(cfg.work_dir)

    if "measuring" not in cfg:
        if split or show or show_dir or heatmaps:
            raise UserError(f"{config} keeps its stock loops; --split and pictures need --data")
        metrics = score_stock(cfg, weights)
    else:
        given = dict(score_threshold=score, diameter=diameter, germinated=tuple(germinated) or None)
        overrides = {key: value for key, value in given.items() if value is not None}
        for key in cfg_options or {}:
            if (name := key.removeprefix("measuring.")) != key:
                overrides[name] = cfg.measuring[name]
        scored = score_on_fields(cfg, weights, split, overrides)
        metrics = scored.metrics
        if is_main_process():
            metrics |= test_results.write_details(scored, folder, samples)
            if show or show_dir or heatmaps:
                pictures = test_results.draw_fields(scored, interval, heatmaps)
                if show:
                    pictures = test_results.shown(pictures, wait_time)
                test_results.save_pictures(pictures, Path(show_dir or folder / "pictures"))
    metrics = test_results.as_json(metrics)
    if is_main_process():
        test_results.write_metrics(metrics, folder / "metrics.json", out)
    return metrics
