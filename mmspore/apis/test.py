"""Scoring a checkpoint against labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    work_dir: str | Path | None = None,
    out: str | Path | None = None,
    predictions: str | Path | None = None,
    tta: bool = False,
    amp: bool = False,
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
    from mmspore.engine.config import run_options
    from mmspore.engine.config.files import read_config
    from mmspore.engine.config.stock import task_of
    from mmspore.engine.runner import test_run
    from mmspore.pipeline.model_choice import check_settings
    from mmspore.reports import test_results
    from mmspore.upstream.launching import start_ranks

    check_settings(score, diameter)
    cfg = read_config(config, cfg_options, work_dir, imports)
    weights = read_checkpoint(checkpoint, task_of(cfg))
    test_run.use_data_of(cfg, weights, data, group_by=group_by, samples=samples)
    pictures = dict(show=show, show_dir=show_dir, heatmaps=heatmaps)
    run_options.refuse_for_stock_loops(
        cfg, split=split, predictions=predictions, tta=tta, amp=amp, **pictures
    )
    run_options.set_amp(cfg, amp)
    start_ranks(cfg, launcher)
    folder, is_pickle = Path(cfg.work_dir), Path(out or "").suffix in (".pkl", ".pickle")
    pickle, copy = (out, None) if is_pickle else (None, out)

    if "measuring" not in cfg:
        metrics = test_run.score_stock(cfg, weights, pickle)
    else:
        given = dict(score_threshold=score, diameter=diameter, germinated=tuple(germinated) or None)
        overrides = test_run.measuring_edits(cfg, weights, cfg_options or {})
        overrides |= {key: value for key, value in given.items() if value is not None}
        scored = test_run.score_on_fields(cfg, weights, split, overrides, tta, amp)
        metrics = scored.metrics
        if is_main_process():
            metrics |= test_results.write_details(scored, folder, samples)
            test_results.write_predictions(scored, predictions, pickle)
            if any(pictures.values()):
                drawn = test_results.draw_fields(scored, interval, heatmaps)
                test_results.save_pictures(
                    drawn, Path(show_dir or folder / "pictures"), wait_time if show else None
                )
    metrics = test_results.as_json(metrics)
    if is_main_process():
        test_results.write_metrics(metrics, folder / "metrics.json", copy)
    return metrics
