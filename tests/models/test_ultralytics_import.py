import os
import sys
from types import ModuleType

import pytest
import torch
from mmengine import Config

from mmspore.errors import UserError
from mmspore.models.ultralytics_import import is_ultralytics, read_ultralytics
from mmspore.registry import MODELS


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a file that names an Ultralytics model class, with a module that holds nothing."""

    def write(task="DetectionModel", **content):
        for name in ("ultralytics", "ultralytics.nn", "ultralytics.nn.tasks"):
            monkeypatch.setitem(sys.modules, name, ModuleType(name))
        kind = type(task, (torch.nn.Module,), {"__module__": name})
        setattr(sys.modules[name], task, kind)
        torch.save(dict(model=kind(), **content), tmp_path / "best.pt")
        return tmp_path / "best.pt"

    return write


def test_other_files_are_not_taken_for_ultralytics(tmp_path, save):
    torch.save(dict(state_dict={}), tmp_path / "plain.pt")
    (tmp_path / "cut.pt").write_bytes(save().read_bytes()[:200])
    assert is_ultralytics(save())
    assert not is_ultralytics(tmp_path / "plain.pt")
    assert not is_ultralytics(tmp_path / "cut.pt")


def test_another_task_is_named(save):
    with pytest.raises(UserError, match=r"best\.pt: holds a SegmentationModel"):
        read_ultralytics(save("SegmentationModel"))


def test_another_architecture_is_refused(save):
    with pytest.raises(UserError, match="not a standard YOLOv8 or YOLO11"):
        read_ultralytics(save())


def test_a_file_that_would_run_code_is_refused(save, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    with pytest.raises(UserError, match="would run code"):
        read_ultralytics(save(extra=MakesFolder()))
    assert not (tmp_path / "ran").exists()


def test_a_real_checkpoint_fits_our_yolo_configs(peer_weights, configs):
    config, weights, spec = read_ultralytics(peer_weights)
    assert (spec.classes, spec.germinated) == (("Germinated", "Not germinated"), ("Germinated",))
    assert (spec.input_size, spec.nested) == ((640, 640), False)
    assert config["backbone"]["variant"] == "yolo11n"

    ours = Config.fromfile(configs / "botrytis_yolo11l.py").model
    ours.backbone.variant = ours.neck.variant = ours.bbox_head.variant = "yolo11n"
    assert MODELS.build(ours).state_dict().keys() == weights.keys()
