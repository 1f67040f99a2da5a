import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from mmengine import Config

from mmspore.apis.analyze_logs import cal_train_time, read_log
from mmspore.apis.get_flops import get_flops
from mmspore.apis.simulate import simulate
from mmspore.cli.main import main
from mmspore.engine.config.files import read_config
from mmspore.io.images import read_image
from mmspore.visualization import score_plots


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "fields"
    simulate("fusarium", folder, images=6, size=(256, 192), spores=4, rate=80)
    return str(folder)


def write_log(run, steps, loss, ending=""):
    rows = [dict(loss=loss, time=step / 10, data_time=0.01, iter=step, step=step) for step in steps]
    rows.append(dict(AP50=1 / loss, step=steps[-1]))
    path = Path("run", run, "vis_data", "scalars.json")
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) + ending)
    return path


def test_a_resumed_log_replaces_the_steps_that_were_lost():
    write_log("1", [1, 2, 3, 4], loss=4, ending='{"loss": 3, "ti')
    write_log("2", [3, 4, 5], loss=2)
    table = read_log("run")
    assert table.dropna(subset="loss").loss.tolist() == [4, 4, 2, 2, 2]
    assert table.dropna(subset="AP50").step.tolist() == [5]
    assert cal_train_time(["run"])["mean"].item() == pytest.approx(np.mean([0.2, 0.4, 0.5]))
    assert cal_train_time(["run"], include_outliers=True)["mean"].item() == pytest.approx(0.3)


def test_curves_are_drawn_with_their_names(capsys):
    log = str(write_log("1", [1, 2], loss=4))
    plot = ["analyze_logs", "plot_curve", log, "--style", "dark", "--out", "curves.svg"]
    assert main([*plot, "--keys", "loss", "AP50", "--legend", "_a$", "b$\\c$"]) == 0
    assert all(name in Path("curves.svg").read_text() for name in ("_a$", "b$\\c$", "AP50"))
    assert main([*plot, "--keys", "mAP"]) == 2
    assert "has no mAP, only loss, time, data_time, AP50" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["py", "json"])
def test_a_printed_config_is_whole(suffix, capsys):
    options = ["--options", "train_dataloader.batch_size=3", "--save-path", f"whole.{suffix}"]
    assert main(["print_config", "botrytis/yolo11n.py", *options]) == 0
    assert "batch_size=3" in capsys.readouterr().out
    saved = Config.fromfile(f"whole.{suffix}")
    assert (saved.model.neck.variant, saved.train_cfg.max_epochs) == ("yolo11n", 50)
    assert Path(read_config(f"whole.{suffix}").work_dir).name == "whole"


def test_flops_are_those_published_for_yolov8s():
    # 11.2 M and 28.6 GFLOPs with 80 classes at 640 px; a quarter of the side is a sixteenth.
    options = {"model.bbox_head.num_classes": 80}
    cost = get_flops("fusarium/yolov8s.py", input_shape=[160], cfg_options=options)
    assert cost.parameters == pytest.approx(11.2e6, rel=0.01)
    assert 2 * 16 * cost.multiply_adds == pytest.approx(28.6e9, rel=0.01)


def test_flops_of_a_tiled_model_follow_the_images(fields):
    tile = get_flops("compact_detector.py", input_shape=[128, 128]).multiply_adds
    image = get_flops("compact_detector.py", data=fields, num_images=2).multiply_adds
    assert 0.5 * tile < image < 2 * tile  # bodies of 64 px halve a field of 256 × 192


@pytest.mark.parametrize(
    "config",
    ["botrytis/yolo11n.py", "botrytis/retinanet.py", "compact_keypoints.py", "uniformer_cgs.py"],
)
def test_browsing_draws_labelled_samples_at_the_input_size(config, fields, monkeypatch):
    drawn, draw = [], score_plots.draw_against_labels
    monkeypatch.setattr(score_plots, "draw_against_labels", lambda *a: drawn.append(a) or draw(*a))
    options = ["measuring.input_size=(96,128)", "train_dataloader.batch_size=2"]
    browse = ["browse_dataset", config, "--data", fields, "--output-dir", "seen", "--not-show"]
    assert main([*browse, "--max-item-per-dataset", "3", "--cfg-options", *options]) == 0
    assert [read_image(path).shape for path in Path("seen").iterdir()] == [(96, 128, 3)] * 3
    for image, field, _ in drawn:
        assert 40 < image.mean() < 250
        assert len(field.objects)
        assert (field.objects.boxes <= [128, 96, 128, 96]).all()


def test_every_script_in_mmlabs_folders_runs_its_command(pytestconfig, monkeypatch, capsys):
    tools = pytestconfig.rootpath / "tools"
    scripts = [*tools.glob("analysis_tools/*.py"), *tools.glob("misc/*.py")]
    assert len(scripts) == 6
    for script in scripts:
        monkeypatch.setattr(sys, "path", [str(script.parent), *sys.path])
        monkeypatch.setattr(sys, "argv", [str(script), "--help"])
        with pytest.raises(SystemExit):
            runpy.run_path(str(script), run_name="__main__")
        assert f"usage: mmspore {script.stem}" in capsys.readouterr().out


def test_custom_imports_are_found_beside_the_config(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("study").mkdir()
    Path("study/beside_config.py").write_text("")
    Path("study/config.py").write_text('custom_imports = dict(imports=["beside_config"])')
    assert main(["print_config", "study/config.py"]) == 0
    assert "beside_config" in sys.modules
