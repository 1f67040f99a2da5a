import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from mmspore.apis.export import export
from mmspore.apis.train import train
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.errors import UserError
from mmspore.inference.runtime import OnnxRuntime
from mmspore.io.images import read_image

MARKS = "import os\nos.mkdir('ran')\n"


def edited(trained, change):
    content = torch.load(trained, weights_only=True)
    change(content["config"])
    torch.save(content, "edited.pth")
    return "edited.pth"


def test_a_pickle_that_runs_code_is_refused():
    class Marks:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"state_dict": Marks()}, "bad.pth")
    with pytest.raises(UserError):
        open_runtime("bad.pth")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "neck",
    [
        dict(type="os.mkdir", path="ran"),
        dict(type="marks"),
        dict(type="FPN", _scope_="marks"),
        dict(type="FPN", setting="__import__('os').mkdir('ran')"),
    ],
)
def test_a_config_that_runs_code_is_refused(trained, neck, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("marks.py").write_text(MARKS)
    with pytest.raises(UserError):
        open_runtime(edited(trained, lambda config: config["model"].update(neck=neck)))
    assert not Path("ran").exists()


def test_only_the_user_imports_custom_modules(trained, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_neck.py").write_text(
        "from mmspore.models.necks.top_down import TopDownNeck\n"
        "from mmspore.registry import MODELS\n"
        "MODELS.register_module('MyNeck', module=TopDownNeck)\n"
    )

    def use_my_neck(config):
        config["custom_imports"] = dict(imports=["my_neck"])
        config["model"]["neck"]["type"] = "mmspore.MyNeck"

    path = edited(trained, use_my_neck)
    with pytest.raises(UserError, match="name its module with --import"):
        open_runtime(path)
    assert open_runtime(path, ["my_neck.py"]).spec.task == "detection"


@pytest.mark.parametrize("half", [False, True])
def test_an_export_gives_pytorchs_boxes_at_any_size(trained, fields, half):
    exported, original = OnnxRuntime(export(trained, "m.onnx", half=half)), open_runtime(trained)
    assert exported.spec == original.spec
    batch = read_image(fields / "fusarium_00000.jpg")[None, :176, :240].copy()
    np.testing.assert_allclose(
        exported(batch)["places"], original(batch)["places"], atol=0.1 if half else 1e-3
    )


def test_a_shared_checkpoint_names_no_folder(trained, fields):
    shared = export(trained.with_name("last.pth"), "shared.pth", half=True)
    assert str(fields.parent).encode() in trained.read_bytes()
    assert str(fields.parent).encode() not in shared.read_bytes()
    assert open_runtime(shared).spec.classes == ("Ag", "Ng")


def test_exported_models_measure_without_torch(trained, fields):
    keypoints = train(
        "compact_keypoints.py", data=fields, steps=1, cfg_options={"train_dataloader.batch_size": 2}
    )
    export(trained, "detector.onnx"), export(keypoints, "keypoints.onnx")
    program = (
        "import sys; from mmspore.apis.germination import germination\n"
        "models = dict(model='detector.onnx', keypoints='keypoints.onnx', score=0.01)\n"
        f"result = germination([{str(fields)!r}], 'out', **models)\n"
        "assert result.spores.degree.notna().any() and not {'torch', 'mmengine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
