import math

import pytest
import torch

from mmspore.errors import UserError
from mmspore.models.layers.snake import SnakeBottleneck
from mmspore.models.losses.box_losses import CIoULoss, PIoULoss, complete_iou
from mmspore.models.targets import BoxTargets
from mmspore.registry import MODELS

FUSED = (4, 8, 16, 32)
SNAKE = dict(type="mmspore.SnakeBottleneck")
PARAMETERS = {
    "yolov8n": 3_157_184,
    "yolov8s": 11_166_544,
    "yolov8m": 25_902_624,
    "yolov8l": 43_691_504,
    "yolov8x": 68_229_632,
    "yolo11n": 2_624_064,
    "yolo11s": 9_458_736,
    "yolo11m": 20_114_672,
    "yolo11l": 25_372_144,
    "yolo11x": 56_966_160,
}


def head(**options):
    return MODELS.build(dict(type="mmspore.YOLOHead", variant="yolov8n", num_classes=2, **options))


@pytest.mark.parametrize("variant", PARAMETERS)
def test_parameter_counts(variant, yolo_config, count_parameters):
    assert count_parameters(yolo_config(variant)) == PARAMETERS[variant]


@pytest.mark.parametrize(("variant", "count"), [("yolov8n", 2_927_072), ("yolov8s", 10_638_000)])
def test_parameter_counts_with_stride_4(variant, count, yolo_config, count_parameters):
    assert count_parameters(yolo_config(variant, 4, FUSED)) == count


@pytest.mark.parametrize("version", [8, 11])
def test_a_narrower_size_of_your_own(version, yolo_config):
    model = MODELS.build(yolo_config(dict(version=version, depth=0.33, width=0.0625, cap=1024)))
    images = torch.rand(2, 3, 64, 64)
    assert [level.shape[1] for level in model.neck(model.backbone(images))] == [16, 32, 64]
    assert model(images, mode="predict")[1].shape == (2, 84, 80)


def test_an_unknown_variant_lists_the_known(yolo_config):
    with pytest.raises(UserError, match="yolo11x"):
        MODELS.build(yolo_config("yolov11l"))


def test_strides_must_agree_between_neck_and_head(yolo_config):
    config = yolo_config("yolov8n")
    config["neck"]["strides"] = FUSED
    with pytest.raises(UserError, match="same strides"):
        MODELS.build(config)(torch.rand(2, 3, 64, 64))


def test_a_unit_replaces_only_the_chosen_stages(yolo_config):
    backbone = MODELS.build(yolo_config("yolov8n", unit=SNAKE, unit_strides=[8])["backbone"])
    snakes = [n for n, module in backbone.named_modules() if isinstance(module, SnakeBottleneck)]
    assert snakes == ["stages.8.block.units.0", "stages.8.block.units.1"]


def test_the_neck_takes_a_timm_backbone(yolo_config):
    config = yolo_config("yolo11n", 3)
    config["backbone"] = dict(
        type="mmspore.TimmBackbone", model_name="mobilenetv4_conv_small", out_indices=(2, 3, 4)
    )
    config["neck"]["in_channels"] = (64, 96, 960)
    boxes, scores = MODELS.build(config)(torch.rand(2, 3, 64, 96), mode="predict")
    assert (boxes.shape, scores.shape) == ((2, 126, 4), (2, 126, 3))


def test_decoding_takes_the_expected_distance_from_the_cell_centre():
    distances = torch.full((1, 4, 16, 2, 3), -30.0)
    for side, bins in enumerate([[1], [2, 3], [0], [15]]):
        distances[:, side, bins] = 0
    boxes, _ = head(strides=[8]).decode(([torch.zeros(1, 2, 2, 3)], [distances.flatten(1, 2)]))
    assert boxes[0, 5].tolist() == pytest.approx([20 - 8, 12 - 20, 20, 12 + 120])


def test_the_losses_of_one_cell_worked_by_hand():
    # Even logits predict 7.5 strides each way from (4, 4): a box of side 120.
    outputs = [torch.zeros(1, 2, 1, 1)], [torch.zeros(1, 64, 1, 1)]
    box = torch.tensor([[[-26.0, -26, 34, 34]]])
    targets = BoxTargets(box, torch.tensor([[1]]), torch.tensor([[True]]))
    losses = {k: float(v) for k, v in head(strides=[8]).loss(outputs, targets).items()}
    iou = 60**2 / 120**2
    assert losses == pytest.approx(
        dict(
            loss_cls=0.5 * 2 * math.log(2),
            loss_bbox=7.5 * iou * (1 - iou),
            loss_dfl=1.5 * iou * math.log(16),
        )
    )


@pytest.mark.parametrize("loss", ["mmspore.CIoULoss", "mmspore.PIoULoss", "mmdet.GIoULoss"])
def test_an_empty_batch_trains_only_the_background(loss):
    model = head(loss_bbox=dict(type=loss))
    maps = [torch.rand(2, 8 * stride, 64 // stride, 64 // stride) for stride in (8, 16, 32)]
    nothing = BoxTargets(torch.zeros(2, 1, 4), torch.full((2, 1), -1), torch.zeros(2, 1).bool())
    losses = model.loss(model(maps), nothing)
    sum(losses.values()).backward()
    assert losses["loss_cls"] > 0 == losses["loss_bbox"] == losses["loss_dfl"]
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


def test_box_losses_worked_by_hand():
    box, truth = torch.tensor([[1.0, 0, 5, 4]]), torch.tensor([[0.0, 0, 4, 2]])
    iou = 6 / 18
    aspect = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    ciou = iou - 2 / 41 - aspect**2 / (1 - iou + aspect)
    assert float(complete_iou(box, truth)) == pytest.approx(ciou)
    assert float(CIoULoss(loss_weight=2)(box, truth)) == pytest.approx(2 * (1 - ciou))

    penalty = (2 / 4 + 2 / 2) / 4
    first = 2 - iou - math.exp(-(penalty**2))
    quality = 1.3 * math.exp(-penalty)
    second = 3 * quality * math.exp(-(quality**2)) * first
    assert float(PIoULoss(version=1)(box, truth)) == pytest.approx(first)
    assert float(PIoULoss()(box, truth)) == pytest.approx(second)


@pytest.mark.parametrize(
    "options", [dict(variant="yolo11n"), dict(variant="yolov8n", strides=FUSED, unit=SNAKE)]
)
def test_export_holds_at_a_second_size(options, yolo_config, assert_exports):
    model = MODELS.build(yolo_config(classes=2, **options))
    assert_exports(model, lambda x: model(x, mode="predict"), (1, 3, 64, 64), (3, 3, 96, 160))
