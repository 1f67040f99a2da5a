import gc
import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# For the tests that import ONNX Runtime themselves.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# As on Windows and macOS, so that nothing passes only because a worker was forked.
multiprocessing.set_start_method("spawn", force=True)
# Collecting the tests loads PyTorch and MMLab, whose objects would slow every search for garbage.
gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


class WithoutPyTorch:
    """An import hook that skips whichever test, or file of tests, reaches for PyTorch."""

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("torch", "torchvision", "timm", "mmengine"):
            pytest.skip("needs PyTorch", allow_module_level=True)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no PyTorch")


def pytest_configure(config):
    if config.getoption("quick"):
        sys.meta_path.insert(0, WithoutPyTorch())
        config.option.markexpr = "not slow and not heavy"


def pytest_ignore_collect(collection_path, config):
    # Their own conftest.py needs PyTorch.
    is_of_training = collection_path.name in ("engine", "models", "reproduction")
    return True if config.getoption("quick") and is_of_training else None


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_cache(tmp_path_factory):
    os.environ["MMSPORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = os.environ.get("MMSPORE_DATA")
    if not folder:
        pytest.skip("MMSPORE_DATA does not name the folder of public data sets")
    return Path(folder).resolve()


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The working folder: a copy of simulated fields, small models and results in format 1."""
    shutil.copytree(Path(__file__).with_name("stored") / "format_1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def browser():
    """The chromium on PATH, driven by Playwright."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(browser):
    """A fresh tab the size of a small laptop's. An error in a page's script fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors


@pytest.fixture(scope="session")
def narrow_options():
    """The smoke options, with a UniFormer or a YOLO made narrow and shallow as well."""
    from mmspore.engine.config.smoke import smoke_options
    from mmspore.models.layers.yolo_variants import find_variant

    def narrow(cfg):
        model, options = cfg.model, smoke_options(cfg)
        if model.backbone.type == "mmspore.UniFormer":
            options["model.backbone"] = dict(
                model.backbone, depths=(1, 1, 2, 1), widths=(16, 32, 64, 128), drop_path=0
            )
            options["model.head.deconv_channels"] = (32, 32, 32)
            options |= {
                f"model.{part}.in_channels": 128 for part in ("neck", "head") if model[part]
            }
        elif model.backbone.type == "mmspore.YOLOBackbone":
            size = vars(find_variant(model.backbone.variant)) | dict(depth=0.33, width=0.125)
            for part in ("backbone", "neck", "bbox_head"):
                options[f"model.{part}.variant"] = dict(size, _delete_=True)
        return options

    return narrow
