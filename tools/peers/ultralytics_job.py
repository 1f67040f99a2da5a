"""One job for Ultralytics, given as JSON. `benchmark` runs this in the peer's own Python.

Ultralytics is AGPL, and no part of mmspore: neither imports the other.
"""

import csv
import json
import os
import socket
import sys
import time
from pathlib import Path


def version(out):
    import ultralytics

    Path(out).write_text(ultralytics.__version__)


def untrained(design, classes, out):
    import torch
    from ultralytics.nn.tasks import DetectionModel, SegmentationModel

    task, kind = ("segment", SegmentationModel) if "-seg" in design else ("detect", DetectionModel)
    model = kind(f"{design}.yaml", nc=len(classes), verbose=False)
    model.names = dict(enumerate(classes))
    torch.save(dict(model=model.eval(), train_args=dict(task=task)), out)


def export(weights, options):
    from ultralytics import YOLO

    YOLO(weights).export(**options)


def predict(weights, task, images, out, options):
    from ultralytics import YOLO

    results = YOLO(weights, task=task).predict(images, stream=True, verbose=False, **options)
    rows = (
        [Path(result.path).name, result.names[int(label)], *values]
        for result in results
        for *values, label in result.boxes.data.tolist()
    )
    write_boxes(rows, out)


def validate(weights, images, size, out):
    """The boxes that its own validation ranks: every class of each, down to a low score."""
    from ultralytics import YOLO

    model, rows = YOLO(weights), []
    Path("data.yaml").write_text(
        json.dumps(dict(train=images, val=images, names=[*model.names.values()]))
    )
    folder = dict(project=str(Path.cwd()), name="run")
    model.val(data="data.yaml", save_txt=True, save_conf=True, plots=False, **folder)
    for file in Path("run/labels").glob("*.txt"):
        for text in file.read_text().splitlines():
            label, x, y, width, height, score = map(float, text.split())
            corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            box = [share * side for share, side in zip(corners, 2 * size, strict=True)]
            rows.append([f"{file.stem}.bmp", model.names[int(label)], *box, score])
    write_boxes(rows, out)


def write_boxes(rows, out):
    with Path(out).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "class", "x0", "y0", "x1", "y1", "score"])
        table.writerows(rows)


def train(design, data, options, threads=None, steps=None):
    """Train in ./run. With `steps`, stop there and write how long each took."""
    import torch
    from ultralytics import YOLO

    model, seconds, last = YOLO(f"{design}.yaml"), [], [0.0]

    def start_epoch(trainer):
        if threads:
            torch.set_num_threads(threads)
        last[0] = time.perf_counter()

    def end_step(trainer):
        seconds.append(time.perf_counter() - last[0])
        last[0] += seconds[-1]
        if len(seconds) == steps:
            Path("run/steps.json").write_text(json.dumps(seconds))
            sys.exit()

    model.add_callback("on_train_epoch_start", start_epoch)
    model.add_callback("on_train_batch_end", end_step)
    folder = dict(project=str(Path.cwd()), name="run", exist_ok=True)
    model.train(data=data, plots=False, **folder, **options)


def refuse(*arguments, **options):
    raise OSError("the benchmark runs offline")


if __name__ == "__main__":
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")
    socket.getaddrinfo = socket.gethostbyname = refuse
    jobs = {job.__name__: job for job in (version, untrained, export, predict, validate, train)}
    jobs[sys.argv[1]](**json.loads(sys.argv[2]))
