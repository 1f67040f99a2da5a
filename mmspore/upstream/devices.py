"""What this machine's processors can run. PyTorch reports any card that its driver sees."""

import logging
import re
from collections.abc import Mapping
from functools import cache

import torch
from mmengine.device import utils as mmengine_device

log = logging.getLogger(__name__)

# Turing cards without tensor cores, on which float16 gains nothing and cuDNN can give NaN.
_POOR_AT_FLOAT16 = re.compile(r"GTX 16|\bT\d{3,4}\b|\bMX ?\d")


@cache
def has_gpu() -> bool:
    """Whether there is a CUDA card that the installed PyTorch has kernels for."""
    if not torch.cuda.is_available():
        return False
    card = torch.cuda.get_device_capability()
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # A binary serves the later cards of its own generation, and PTX serves any later card.
    if not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    ):
        return True
    name = torch.cuda.get_device_name()
    log.warning("This build of PyTorch cannot run on the %s, so the CPU is used.", name)
    mmengine_device.DEVICE = "cpu"
    return False


def cpu_has_bfloat16() -> bool:
    """Where a CPU only emulates it, it is slower than float32."""
    abilities: Mapping = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(abilities.get("avx512_bf16"))


def half_precision(amp: bool | None, cpu_amp: bool = False) -> torch.dtype | None:
    """The type that this device has hardware for. bfloat16 needs no loss scaling."""
    if amp is False:
        return None
    if not has_gpu():
        return torch.bfloat16 if (amp or cpu_amp) and cpu_has_bfloat16() else None
    generation = torch.cuda.get_device_capability()[0]
    if generation >= 8:
        return torch.bfloat16
    suited = generation == 7 and not _POOR_AT_FLOAT16.search(torch.cuda.get_device_name())
    return torch.float16 if amp or suited else None
