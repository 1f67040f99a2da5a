"""Starting ranks on a machine without CUDA, which mmengine's launchers take for granted."""

import torch
from mmengine import Config
from mmengine.dist import init_dist, is_distributed


def start_ranks(cfg: Config, launcher: str) -> None:
    """Join the process group before the Runner does, and fit `cfg` to it."""
    cfg.launcher = launcher
    if launcher == "none":
        return
    on_cpu = not torch.cuda.is_available()
    if on_cpu:
        cfg.model_wrapper_cfg = dict(
            type="MMDistributedDataParallel",
            device_ids=None,
            broadcast_buffers=False,
            find_unused_parameters=cfg.get("find_unused_parameters", False),
        )
    if is_distributed():
        return
    if on_cpu:
        torch.distributed.init_process_group("gloo")
    else:
        init_dist(launcher, **cfg.get("env_cfg", {}).get("dist_cfg", {}))
