import pickle
from pathlib import Path

import pytest

from mmspore.apis.simulate import simulate
from mmspore.reproduction import workers

# The compact detector at a size that takes a step in milliseconds, with no download.
TINY = """
_base_ = {base!r}
model = dict(backbone=dict(backbone=dict(pretrained=False)))
crop = dict(type="mmspore.CachedCrop", size=64)
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=[crop]))
data = dict(diameter=32)
"""


@pytest.fixture(scope="session")
def fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "fields"
    simulate("fusarium", folder / "train", images=3, size=(128, 96), diameter=32, spores=3, rate=60)
    for seed, split in enumerate(["val", "test"], 1):
        simulate(
            "fusarium", folder / split, images=2, size=(128, 96), diameter=32, spores=3, seed=seed
        )
    return folder


@pytest.fixture(autouse=True)
def a_study(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(tmp_path)
    base = str(pytestconfig.rootpath / "configs/compact_detector.py")
    Path("tiny.py").write_text(TINY.format(base=base))


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs done. They run in this process, which spares importing MMLab again."""
    names = []

    def run(_, job):
        names.append(job.name)
        job.folder.mkdir(parents=True, exist_ok=True)
        return workers.do(pickle.loads(pickle.dumps(job)))

    monkeypatch.setattr(workers.Workers, "_run", run)
    return names
