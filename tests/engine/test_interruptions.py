"""Runs that are killed, run out of disk or use workers end with an undisturbed run's weights."""

import multiprocessing
from pathlib import Path

import pytest
import torch

from mmspore.apis.train import train
from mmspore.cli.main import main
from mmspore.datasets.base import FieldDataset
from mmspore.engine.checkpoint.files import read_checkpoint
from mmspore.engine.runner.runner import SporeRunner

KILLER = """
import os
import signal
from pathlib import Path

from mmengine import HOOKS
from mmengine.hooks import Hook


def die():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


@HOOKS.register_module()
class Killer(Hook):
    def __init__(self, moment, step):
        self.moment, self.step = moment, step

    def before_run(self, runner):
        replace = Path.replace

        def reached(moment):
            return moment == self.moment and runner.iter >= self.step

        def replace_or_die(partial, path):
            if reached(f"writing {path.name}"):
                os.truncate(partial, 1000)
                die()
            replace(partial, path)
            if reached(f"after {path.name}"):
                die()

        Path.replace = replace_or_die
        self.after_train_iter = lambda *_, **__: reached("training") and die()
        self.after_val_iter = lambda *_, **__: reached("validating") and die()
"""
# Of 12 steps, with an update after every second and a validation after every sixth.
MOMENTS = [
    ("writing last.pth", 0),
    ("after best.pth", 6),
    ("training", 8),
    ("validating", 12),
    ("writing last.pth", 12),
]


def assert_same_run(folder, undisturbed):
    for name in ("best.pth", "last.pth"):
        ours, theirs = (read_checkpoint(Path(each, name)) for each in (folder, undisturbed))
        torch.testing.assert_close(ours.weights, theirs.weights, rtol=0, atol=0)
        assert ours.spec.metrics == theirs.spec.metrics
    for part in ("loop", "schedulers", "best_score"):
        assert ours.resume[part] == theirs.resume[part]
    assert not list(Path(folder).glob(".partial*"))


@pytest.mark.slow
def test_a_run_killed_again_and_again_ends_where_an_undisturbed_one_does(tiny, fields):
    options = {
        "optim_wrapper.accumulative_counts": 2,
        "custom_hooks": [dict(type="EMAHook", momentum=0.2)],
    }
    train(tiny, data=fields, work_dir="whole", cfg_options=options)

    # A fork server imports PyTorch once for all the runs.
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    context.set_forkserver_preload(["mmspore.engine.runner.training_run"])
    Path("killer.py").write_text(KILLER)
    for moment, step in MOMENTS:
        killer = {"default_hooks.killer": dict(type="Killer", moment=moment, step=step)}
        arguments = dict(data=fields, work_dir="run", resume=True, imports=["killer.py"])
        process = context.Process(
            target=train, args=[tiny], kwargs=dict(arguments, cfg_options=options | killer)
        )
        process.start()
        process.join(300)
        assert process.exitcode in (-9, 15), moment
        assert all(read_checkpoint(path).spec for path in Path("run").glob("[!.]*.pth"))

    assert read_checkpoint("run/last.pth").resume["loop"]["_iter"] >= 6
    train(tiny, work_dir="run", resume=True, cfg_options=options)  # --data is remembered
    assert_same_run("run", "whole")


@pytest.mark.parametrize("room", [0, 500_000])  # too little for the logs, or for a checkpoint
def test_a_full_disk_is_named_and_leaves_checkpoints_whole(
    tiny, fields, trained, room, monkeypatch, capsys
):
    resource = pytest.importorskip("resource")
    limits, save, kept = resource.getrlimit(resource.RLIMIT_FSIZE), SporeRunner.save, {}

    def save_then_fill(runner, name, **arguments):
        save(runner, name, **arguments)
        if name == "last.pth" and runner.best_score is not None:
            kept.update({path: path.read_bytes() for path in Path("run").glob("*.pth")})
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    command = ["train", str(tiny), "--data", str(fields), "--work-dir", "run"]
    with monkeypatch.context() as patch:
        patch.setattr(SporeRunner, "save", save_then_fill)
        try:
            status = main(command)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (error,) = capsys.readouterr().err.splitlines()
    assert (status, "File too large" in error) == (2, True)
    assert len(kept) == 2
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert main([*command, "--resume"]) == 0
    assert_same_run("run", trained.parent)


def test_a_spawned_worker_fills_the_shared_cache_and_changes_nothing(
    tiny, fields, trained, monkeypatch
):
    datasets, share = [], FieldDataset.share_caches
    monkeypatch.setattr(FieldDataset, "share_caches", lambda *a: datasets.append(a[0]) or share(*a))
    options = {"train_dataloader": dict(num_workers=1, multiprocessing_context="spawn")}
    before = multiprocessing.active_children()
    train(tiny, data=fields, work_dir="run", cfg_options=options)
    assert_same_run("run", trained.parent)
    assert multiprocessing.active_children() == before
    (dataset,) = datasets
    cache = dataset.pipeline.transforms[0].cache
    assert all(cache.get(field.image, load=None).ndim == 3 for field in dataset.fields)
