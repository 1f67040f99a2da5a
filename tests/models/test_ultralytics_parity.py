"""Our YOLO beside Ultralytics' own, which is an optional install for these checks only."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchvision.ops import box_convert

from mmspore.apis.test import test as score
from mmspore.engine.checkpoint.models import open_runtime
from mmspore.errors import UserError
from mmspore.inference.merging import merge
from mmspore.io.images import read_image
from mmspore.io.labels import read_labels
from mmspore.models.targets import BoxTargets
from mmspore.records.geometry import box_sizes, clip_boxes

pytestmark = pytest.mark.slow


@pytest.fixture
def peer(tmp_path, monkeypatch):
    """Opens a model offline, with anything that it writes kept in a temporary folder."""
    settings = dict(YOLO_CONFIG_DIR=str(tmp_path), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("ultralytics").YOLO


@pytest.fixture(scope="module")
def pollen(real_data):
    return read_labels(real_data / "maize-pollen").splits["val"]


def test_boxes_and_scores_on_the_pollen_validation_images(peer, peer_weights, pollen):
    theirs, ours = peer(peer_weights), open_runtime(peer_weights)
    expected, found = [], []
    for field in pollen:
        image = read_image(field.path)
        (result,) = theirs.predict(image[..., ::-1], conf=0.25, iou=0.7, verbose=False)
        expected.append(result.boxes.data.numpy())
        (boxes,), (scores,) = ours(image[None]).values()
        likely = scores.max(1) > 0.25
        kept = merge(boxes[likely], scores[likely], iou=0.7, nested=True)
        found.append(np.column_stack([clip_boxes(kept.boxes, 640, 640), kept.scores, kept.labels]))
    assert list(map(len, found)) == list(map(len, expected))
    gaps = np.abs(np.concatenate(found) - np.concatenate(expected))
    print(f"{len(gaps)} boxes; largest gaps {gaps[:, :4].max():.2g} px, {gaps[:, 4].max():.2g}")
    assert (gaps <= [0.5, 0.5, 0.5, 0.5, 0.01, 0]).all()


def test_ap50_with_the_border_that_their_validation_adds(
    peer_weights, real_data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = dict(data=real_data / "maize-pollen", cfg_options={"measuring.border": 16})
    ap50 = score("botrytis/yolo11n.py", peer_weights, **options)["AP50"]
    print(f"AP50 {ap50:.3f}")
    assert ap50 == pytest.approx(0.867, abs=0.01)


def test_loss_on_one_batch(peer, peer_weights, pollen):
    fields = pollen[:8]
    images = torch.tensor(np.stack([read_image(f.path) for f in fields])).permute(0, 3, 1, 2) / 255
    objects = [f.objects[box_sizes(f.objects.boxes).min(1) >= 16] for f in fields]
    boxes, labels, valid = (
        torch.nn.utils.rnn.pad_sequence(parts, batch_first=True)
        for parts in (
            [torch.tensor(one.boxes).float() for one in objects],
            [torch.tensor(one.labels).long() for one in objects],
            [torch.ones(len(one), dtype=torch.bool) for one in objects],
        )
    )
    opened = peer(peer_weights)
    theirs = opened.model.float().eval()
    theirs.args = SimpleNamespace(**opened.ckpt["train_args"])
    batch = dict(
        img=images,
        batch_idx=valid.nonzero()[:, 0].float(),
        cls=labels[valid, None].float(),
        bboxes=box_convert(boxes[valid], "xyxy", "cxcywh") / 640,
    )
    with torch.no_grad():
        expected = theirs.loss(batch)[0].tolist()
        losses = open_runtime(peer_weights).model(images, BoxTargets(boxes, labels, valid), "loss")
    found = [float(losses[name]) for name in ("loss_bbox", "loss_cls", "loss_dfl")]
    print(f"box, class and DFL losses: ours {found}, theirs {expected}")
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("design", ["yolov8n", "yolov8m", "yolov8n-p2", "yolo11s", "yolo11l"])
def test_other_sizes_give_the_same_outputs(design, peer):
    theirs = peer(f"{design}.yaml").model
    images = torch.rand(2, 3, 128, 160)
    with torch.no_grad():
        # Untrained, the network needs real statistics for the input to reach its outputs.
        for module in theirs.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
                module.weight.uniform_(0.3, 0.6)
        theirs.train()(images)
        torch.save(dict(model=None, ema=theirs.eval()), "saved.pt")
        # A deep random network magnifies rounding, so both run in double precision.
        expected = theirs.double()(images.double())[0].mT.float()
        boxes, scores = open_runtime("saved.pt").model.double()(images.double(), mode="predict")
    centred = box_convert(boxes, "xyxy", "cxcywh")
    torch.testing.assert_close(centred, expected[..., :4], atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, expected[..., 4:], atol=1e-30, rtol=1e-5)


@pytest.mark.parametrize(
    "design", ["yolov8n-seg", "yolov8n-p6", "yolov8n-ghost", "yolov5n", "yolo12n", "yolo26n"]
)
def test_other_networks_are_refused(design, peer):
    torch.save(dict(model=peer(f"{design}.yaml").model), "saved.pt")
    with pytest.raises(UserError, match="YOLOv8"):
        open_runtime("saved.pt")


def test_another_activation_is_refused(peer):
    theirs = peer("yolov8n.yaml").model
    theirs.model[3].act = torch.nn.ReLU()
    torch.save(dict(model=theirs), "saved.pt")
    with pytest.raises(UserError, match=r"differs at backbone\.stages\.8\.down\.act"):
        open_runtime("saved.pt")
