"""Starting ranks on a machine without CUDA, which mmengine's launchers take for granted."""

import atexit
import multiprocessing
from contextlib import nullcontext
from unittest.mock import patch

import torch
from mmengine import Config
from mmengine.dist import init_dist, is_distributed

from mmspore.errors import UserError

from .devices import has_gpu


def start_ranks(cfg: Config, launcher: str) -> None:
    """Join the process group before the Runner does, and fit `cfg` to it."""
    cfg.launcher = launcher
    if launcher == "none":
        return
    on_cpu = not has_gpu()
    options = dict(cfg.get("env_cfg", {}).get("dist_cfg", {}))
    if on_cpu:
        options["backend"] = "gloo"
        cfg.model_wrapper_cfg = dict(
            type="MMDistributedDataParallel",
            device_ids=None,
            broadcast_buffers=False,
            find_unused_parameters=cfg.get("find_unused_parameters", False),
        )
    if is_distributed():
        return
    multiprocessing.get_start_method()  # settles on the default; mmengine would set spawn
    try:
        with patch("torch.cuda.set_device") if on_cpu else nullcontext():
            init_dist(launcher, **options)
    except KeyError as error:
        raise UserError(
            f"--launcher {launcher}: that launcher did not start this process ({error}).\n"
            "Use tools/dist_train.sh or tools/slurm_train.sh, or their _test twins."
        ) from error
    atexit.register(torch.distributed.destroy_process_group)
