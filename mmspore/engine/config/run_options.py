"""Writing the options of `train` into its config, which then describes the whole run."""

from importlib.util import find_spec
from pathlib import Path

from mmengine import Config

from mmspore.errors import UserError
from mmspore.upstream.devices import half_precision


def set_start(
    cfg: Config, seed: int | None, load_from: str | Path | None, resume: bool | str | Path
) -> None:
    given = {} if seed is None else dict(seed=seed)
    cfg.randomness = dict(seed=0) | cfg.get("randomness", {}) | given
    if load_from:
        cfg.load_from = str(load_from)
    if resume:
        cfg.resume = resume is True or str(resume)


def set_amp(cfg: Config, amp: bool | None) -> None:
    if amp is not None:
        cfg.amp = amp
    if cfg.get("amp") and not half_precision(True):
        raise UserError("--amp needs a CUDA GPU, or a CPU with AVX-512 BF16, and found neither")


def scale_learning_rate(cfg: Config) -> None:
    """A config that names no `base_batch_size` is taken to be tuned as its file stands."""
    if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
        tuned = Config.fromfile(cfg.filename)
        batches = tuned.optim_wrapper.get("accumulative_counts", 1) if "measuring" in cfg else 1
        cfg.auto_scale_lr = dict(base_batch_size=tuned.train_dataloader.batch_size * batches)
    cfg.auto_scale_lr.enable = True


def add_tensorboard(cfg: Config) -> None:
    if not find_spec("tensorboard"):
        raise UserError("--tensorboard needs it installed: pip install tensorboard")
    visualizer = cfg.setdefault("visualizer", dict(type="Visualizer"))
    backends = visualizer.get("vis_backends") or [dict(type="LocalVisBackend")]
    if (backend := dict(type="TensorboardVisBackend")) not in backends:
        cfg.visualizer.vis_backends = [*backends, backend]


def add_pictures(
    cfg: Config, folder: str | Path | None, interval: int, wait_time: float | None
) -> None:
    cfg.default_hooks.visualization = dict(
        type="mmspore.PictureHook",
        folder=folder and str(folder),
        interval=interval,
        wait_time=wait_time,
    )


def refuse_for_stock_loops(cfg: Config, **options: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in options.items() if value]
    if given and "measuring" not in cfg:
        raise UserError(f"{cfg.filename} keeps its stock loops; {given[0]} needs --data")
