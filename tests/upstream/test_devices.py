import pytest
import torch
from mmengine.device import get_device, utils

from mmspore.upstream.devices import half_precision, has_gpu

BUILT = ["sm_75", "sm_80", "sm_90", "sm_100"]


@pytest.fixture
def card(monkeypatch):
    def fit(capability, name="a card", built=BUILT):
        monkeypatch.setattr(utils, "DEVICE", "cuda")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: name)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
        has_gpu.cache_clear()

    yield fit
    has_gpu.cache_clear()


@pytest.mark.parametrize(
    ("capability", "built", "runs"),
    [
        ((6, 1), BUILT, False),
        ((7, 0), BUILT, False),
        ((8, 9), BUILT, True),
        ((12, 0), BUILT, False),
        ((12, 0), [*BUILT, "compute_100"], True),
        ((9, 0), ["gfx90a"], True),
    ],
)
def test_a_card_without_kernels_yields_to_the_cpu(card, capability, built, runs):
    card(capability, built=built)
    assert (has_gpu(), get_device()) == (runs, "cuda" if runs else "cpu")


@pytest.mark.parametrize(
    ("capability", "name", "amp", "expected"),
    [
        ((9, 0), "NVIDIA H100", None, torch.bfloat16),
        ((9, 0), "NVIDIA H100", False, None),
        ((7, 5), "Tesla T4", None, torch.float16),
        ((7, 5), "NVIDIA GeForce GTX 1660 Ti", None, None),
        ((7, 5), "Quadro T1000", None, None),
        ((6, 1), "NVIDIA GeForce GTX 1080", None, None),
    ],
)
def test_precision_follows_the_card(card, capability, name, amp, expected):
    card(capability, name, ["sm_60", *BUILT])
    assert half_precision(amp) is expected


@pytest.mark.parametrize(
    ("native", "amp", "pays", "expected"),
    [
        (True, None, True, torch.bfloat16),
        (True, True, False, torch.bfloat16),
        (True, False, True, None),
        (True, None, False, None),
        (False, None, True, None),
    ],
)
def test_a_cpu_uses_bfloat16_where_it_is_native(card, native, amp, pays, expected, monkeypatch):
    card(None)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict(avx512_bf16=native), False)
    assert half_precision(amp, pays) is expected
