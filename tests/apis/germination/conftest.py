"""Small fields with exact truth, and a stand-in for the networks that reads it back."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mmspore.cli.main import main
from mmspore.inference.spec import ModelSpec
from mmspore.io.images import write_image
from mmspore.io.labels.labelme import write_labelme
from mmspore.pipeline.model_choice import ModelChoice
from mmspore.records import Field, ImageRef, Objects, Tubes

WIDTH, HEIGHT = 480, 360


class Lab:
    """A folder of images. Each shows its number in its first pixel, which the model looks up."""

    def __init__(self, folder, capsys):
        self.folder, self.images, self.out = folder, folder / "images", folder / "out"
        self.weights = folder / "model.onnx"
        self.weights.write_bytes(b"first weights")
        self.truth, self.loads, self.calls, self.stop_after = [], 0, 0, None
        self.detector = ModelSpec("detection", ("Ag", "Ng"), ("Ag",), (64, 64), trained_on="rods")
        self.keypoints = replace(self.detector, task="keypoints")
        self._capsys, self.doubts = capsys, 0

    def add(self, name, germinated, total=10, tube=0.5, body=20, labels=False, classes=None):
        """Level spores on a grid; the first `germinated` have a tube of `tube` bodies."""
        index = np.arange(total)
        x, y = 10.0 + index % 3 * 150, 8.0 + index // 3 * 8
        tip = x + body * (1 + tube * (index < germinated))
        points = np.stack([x, y, x + body, y, x, y, tip, y], axis=1).reshape(-1, 4, 2)
        boxes = np.stack([x, y - 3, x + body, y + 3], axis=1)
        objects = Objects(boxes, index >= germinated, keypoints=points)
        image = np.full((HEIGHT, WIDTH, 3), 200, np.uint8)
        image[0, 0] = len(self.truth)
        self.truth.append(objects)
        path = self.images / name
        write_image(path, image)
        if labels:
            field = Field(name, ImageRef(path), WIDTH, HEIGHT, classes or ("Ag", "Ng"), objects)
            write_labelme(field, path.with_suffix(".json"))

    def add_assay(self, compound="Azole", labels=False):
        """Two replicates of two fields at five doses. The EC50 is 1 and the control 80%."""
        rows = []
        for dose, germinated in {0: 40, 0.25: 32, 1: 20, 4: 8, 9: 4}.items():
            for replicate, offset in ((1, -1), (2, 1)):
                for field in "ab":
                    name = f"dose{dose}/r{replicate}{field}.png"
                    self.add(name, germinated + offset, 50, labels=labels)
                    rows.append((name, compound if dose else "", dose, "ppm", replicate))
        return self.sheet(rows, "image compound dose unit replicate")

    def sheet(self, rows, columns, name="samples.csv"):
        pd.DataFrame(rows, columns=columns.split()).to_csv(self.folder / name, index=False)
        return self.folder / name

    def load(self):
        self.loads += 1
        models = dict(detector=self.detector, keypoints=self.keypoints)
        return SimpleNamespace(**models, score_threshold=0.3, find=self.find, locate=self.locate)

    def find(self, image, expected):
        if self.stop_after is not None and self.calls >= self.stop_after:
            raise KeyboardInterrupt
        self.calls += 1
        objects = self.truth[image[0, 0, 0]]
        classes = len(self.detector.classes)
        labels = objects.labels.clip(max=classes - 1)
        scores = np.where(np.eye(classes)[labels], 0.9, np.linspace(0, 0.8, len(labels))[:, None])
        return Objects(objects.boxes, labels, scores), dict(
            sure=len(labels), candidates=len(labels) + self.doubts
        )

    def locate(self, image, found, germinated):
        objects = self.truth[image[0, 0, 0]]
        points = np.where(objects.labels[:, None, None] == 0, objects.keypoints, np.nan)
        untraced = Tubes.pack([()] * len(found))  # The images are blank.
        return replace(found, keypoints=points, tubes=untraced) if self.keypoints else found

    def command(self, *arguments):
        """Run `germination`, and keep what it printed."""
        status = main(["germination", *map(str, arguments)])
        self.printed = "".join(self._capsys.readouterr())
        return status

    def measure(self, *options):
        models = ["--model", self.weights] + ["--keypoints", self.weights] * bool(self.keypoints)
        return self.command(self.images, *models, "--out", self.out, *options)

    def tables(self, *options):
        return self.measure("--tables-only", *options)

    def read(self, table, folder=None):
        return pd.read_csv((folder or self.out) / f"{table}.csv")

    def files(self):
        paths = (path.relative_to(self.out) for path in self.out.rglob("*") if path.is_file())
        return {path.as_posix() for path in paths if path.parts[0] != ".mmspore"}

    def correct(self, file):
        """Delete the first spore of a label file, as a person would in Labelme."""
        path = self.out / "labels" / file
        content = json.loads(path.read_bytes())
        content["shapes"] = [shape for shape in content["shapes"] if shape["group_id"] != 1]
        path.write_text(json.dumps(content, indent=2))
        return path


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    lab = Lab(tmp_path, capsys)
    monkeypatch.setattr(ModelChoice, "load", lambda choice: lab.load())
    monkeypatch.setattr("mmspore.pipeline.manual.training_images_of", lambda weights: ())
    return lab
