"""Corrections to a run, from `review` and from Labelme, and learning from them."""

import json
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from mmspore.errors import UserError
from mmspore.io.results.folder import read_run
from mmspore.pipeline import learning
from mmspore.pipeline.blind_check import BlindCheck
from mmspore.pipeline.corrections import Corrections
from mmspore.pipeline.stored_runs import open_run
from mmspore.pipeline.tube_edits import with_tube
from mmspore.records import Lines, Objects, Tubes


def corrections(lab):
    run = open_run(lab.out)
    return Corrections(run, run.source.pixels)


def counts(lab):
    assert lab.tables() == 0
    return lab.read("images")[["spores", "germinated"]].values[0].tolist()


def in_labelme(lab, number, label):
    path = lab.out / "labels/a.json"
    content = json.loads(path.read_bytes())
    body = next(shape for shape in content["shapes"] if shape["group_id"] == number)
    body["label"] = label
    path.write_text(json.dumps(content, indent=2))
    return path.read_bytes()


@pytest.fixture
def measured(lab, monkeypatch):
    monkeypatch.setattr("mmspore.apis.germination.write_report", lambda *_: None)
    lab.add("a.png", 4)
    lab.add("b.png", 6)
    lab.measure()
    return lab


def test_undo_goes_back_through_every_change_in_a_later_session(measured):
    change = corrections(measured)
    change.set_class("a.png", 1, 1)
    change.remove("a.png", 2)
    change.remove("a.png", change.add("a.png", np.array([[200.0, 200]]), 0))
    change.add("a.png", np.array([[240.0, 210], [220, 200]]), 0)
    change.set_class("a.png", 3)
    assert counts(measured) == [10, 3]
    edits = read_run(measured.out)["edits"]
    assert [edits[kind] for kind in ("called", "removed", "added", "redrawn")] == [1, 1, 1, 0]
    change = corrections(measured)
    while change.can_undo:
        change.undo()
    assert counts(measured) == [10, 4] and read_run(measured.out)["edits"]["images"] == 0


def test_two_windows_lose_none_of_each_others_edits(measured):
    def remove(change, numbers):
        for number in numbers:
            change.remove("a.png", number)

    work = [(corrections(measured), numbers) for numbers in ([1, 3, 5, 7], [2, 4, 6, 8])]
    threads = [threading.Thread(target=remove, args=each) for each in work]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert counts(measured) == [2, 0]
    with pytest.raises(UserError, match="no longer"):
        corrections(measured).set_class("a.png", 1, 1)


KILLED = """
import os, pathlib, sys
from mmspore.pipeline.corrections import Corrections
from mmspore.pipeline.stored_runs import open_run

def write_half(path, content, write=pathlib.Path.write_bytes):
    if path.parent.name != sys.argv[2]:
        return write(path, content)
    write(path, content[: len(content) // 2])
    os._exit(9)

run = open_run(sys.argv[1])
pathlib.Path.write_bytes = write_half
Corrections(run, run.source.pixels).remove("a.png", 2)
"""


@pytest.mark.parametrize("folder", ["edits", "history"])
def test_a_kill_during_a_save_keeps_the_earlier_edits(measured, folder):
    corrections(measured).remove("a.png", 1)
    assert subprocess.run([sys.executable, "-c", KILLED, measured.out, folder]).returncode == 9
    assert counts(measured) == [9, 3]
    corrections(measured).remove("a.png", 3)
    assert counts(measured) == [8, 2]


def test_a_rerun_follows_each_change_made_in_labelme(measured):
    in_labelme(measured, 1, "Ng")
    in_labelme(measured, 10, "debris")
    assert counts(measured) == [9, 3]
    saved = in_labelme(measured, 1, "Germinated")
    assert counts(measured) == [9, 4]
    assert (measured.out / "labels/a.json").read_bytes() == saved
    in_labelme(measured, 1, "swollen")
    assert measured.tables() == 1 and "swollen" in measured.printed


def test_edits_from_labelme_and_from_review_both_count(measured):
    corrections(measured).remove("a.png", 10)
    saved = in_labelme(measured, 1, "Ng")
    assert counts(measured) == [9, 3]
    corrections(measured).remove("a.png", 2)
    measured.measure()
    assert counts(measured) == [8, 2]
    assert (measured.out / "edits/a.png.labelme").read_bytes() == saved
    measured.command(measured.out, "--from-labels", "--tables-only", "--out", measured.folder / "b")
    assert measured.read("images", measured.folder / "b")["spores"][0] == 8


def test_labelme_overrules_an_edit_that_its_file_showed(measured):
    corrections(measured).set_class("a.png", 1, 1)
    measured.measure()
    in_labelme(measured, 1, "Ag")
    assert counts(measured) == [10, 4]


@pytest.mark.parametrize(("another", "lengths"), [(False, [10, 30]), (True, [15, 10, 30])])
def test_a_drawn_tube_replaces_the_nearest_or_joins_the_others(another, lengths):
    body = Lines.pack([[[40, 40], [50, 35], [60, 40], [50, 45]]])
    tubes = Tubes.pack([[([[60, 40], [75, 40]], -1), ([[40, 40], [30, 40]], -1)]])
    spore = Objects([[40, 35, 60, 45]], [0], contours=body, tubes=tubes)
    from_tip = np.array([[80, 50], [80, 40], [70, 40.2], [62, 40]])
    assert with_tube(spore, from_tip, pytest.fail, another).tubes.lines.lengths.tolist() == lengths


def test_a_blind_check_is_of_the_model_and_changes_no_count(measured):
    corrections(measured).set_class("a.png", 1, 1)
    check = BlindCheck(open_run(measured.out))
    check.draw({"a.png": 10, "b.png": 10})
    assert len({(each.image, *each.box) for each in check.questions()}) == 20
    for index in range(20):
        check.answer(index, "germinated")
    check.draw({"a.png": 10, "b.png": 10})
    summary = check.summary()
    assert (summary["scored"], summary["agreed"], summary["person_rate"]) == (20, 10, 100)
    assert counts(measured) == [10, 3] and len(check.questions()) == 20


@pytest.mark.parametrize("is_better", [True, False])
def test_a_model_is_judged_on_fields_that_it_never_saw(lab, monkeypatch, is_better):
    names = [f"{number}.png" for number in range(5)]
    for number, name in enumerate(names):
        lab.add(name, 2 + number)
    lab.weights.with_suffix(".pth").touch()
    lab.tables()
    change, seen = corrections(lab), set()
    for name in names:
        change.remove(name, 10)
        change.check(name, True)

    def train(start, folder, *_):
        seen.update(json.loads(f.read_bytes())["mmspore"]["name"] for f in folder.rglob("*.json"))
        # It has learnt its own fields by heart, and the others only if it is better.
        lab.truth[:] = [
            objects[:-1] if is_better or name in seen else objects
            for name, objects in zip(names, lab.truth, strict=True)
        ]
        (folder / "best.pth").write_bytes(b"new weights")
        return folder / "best.pth"

    monkeypatch.setattr(learning, "_train", train)
    lesson = learning.learn(open_run(lab.out), 1, lambda *_: None, threading.Event())
    assert (len(seen), lesson.judged_on, lesson.mistakes_before) == (3, 2, 2)
    assert lesson.is_better == lesson.model.exists() == is_better


def test_fields_that_taught_an_earlier_model_never_judge_a_later_one(measured):
    field = open_run(measured.out).field("a.png")
    paths = [measured.folder / f"{number}.png" for number in range(4)]
    fields = [replace(field, name=p.name, image=replace(field.image, path=p)) for p in paths]
    splits = learning.split_checked(fields, {"0.png", "1.png", "3.png"}, "abcd")
    assert [field.name for field in splits["test"]] == ["2.png"]
    with pytest.raises(UserError, match="at least 3"):
        learning.split_checked(fields, set(), "aabb")
