import shutil
from pathlib import Path

import pytest

from mmspore.apis.simulate import simulate
from mmspore.apis.train import train

# The compact detector at a size that takes a step in milliseconds, with no download.
TINY = """
_base_ = {base!r}
model = dict(backbone=dict(backbone=dict(pretrained=False)))
crop = dict(type="mmspore.CachedCrop", size=64)
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=[crop]))
train_cfg = dict(max_iters=12, val_interval=6)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=3),
    dict(type="CosineAnnealingLR", by_epoch=False, begin=3),
]
"""


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "fields"
    simulate("fusarium", folder, images=10, size=(256, 192), spores=5, rate=60)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, pytestconfig):
    path = tmp_path_factory.mktemp("configs") / "tiny.py"
    path.write_text(TINY.format(base=str(pytestconfig.rootpath / "configs/compact_detector.py")))
    return path


@pytest.fixture(scope="session")
def trained(tiny, fields, tmp_path_factory):
    """best.pth of an undisturbed run, with last.pth beside it."""
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return train(tiny, data=fields, work_dir=folder)


@pytest.fixture(scope="session")
def tuned(tiny, fields, tmp_path_factory):
    """A run that finds spores, as it starts from a shipped model. It has its own `nms_iou`."""
    folder = tmp_path_factory.mktemp("tuned")
    options = {"optim_wrapper.optimizer.lr": 0, "measuring.nms_iou": 0.45}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return train(
            tiny, data=fields, work_dir=folder, load_from="fusarium", steps=1, cfg_options=options
        )


@pytest.fixture
def relabelled(fields):
    def copy(old, new):
        folder = Path(shutil.copytree(fields, "relabelled"))
        for path in folder.glob("fusarium*.json"):
            path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))
        return folder

    return copy
