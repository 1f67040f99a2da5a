"""The batched assigners against their definitions, written out an image at a time."""

import pytest
import torch
from torchvision.ops import box_iou, complete_box_iou

from mmspore.models.heads.efficientdet import STRIDES, EfficientDetHead
from mmspore.models.heads.yolo import YOLOHead
from mmspore.models.targets import BoxTargets
from mmspore.models.task_modules.anchors import match_anchors
from mmspore.models.task_modules.pyramid import Pyramid
from mmspore.models.task_modules.task_aligned import TaskAlignedAssigner


def pyramid_of(height, width, strides=(8, 16, 32)):
    return Pyramid([torch.zeros(1, 1, height // s, width // s) for s in strides], strides)


def inside(pyramid, boxes):
    centres, boxes = pyramid.centres, boxes[..., None, :]
    return ((centres > boxes[..., :2]) & (centres < boxes[..., 2:])).all(-1)


def listed(pairs):
    return torch.stack([pairs.objects, pairs.cells], 1)[pairs.real].tolist()


@pytest.mark.parametrize("room", [None, 5000])
def test_pairs_are_the_cells_inside_each_box(room, random_targets):
    pyramid, targets = pyramid_of(64, 96), random_targets(3, 9, 64, 96)
    targets.boxes[0, 0], targets.valid[0, 0] = torch.tensor([4, 4, 20, 28]), True  # on centres
    image, index, cell = (inside(pyramid, targets.boxes) & targets.valid[..., None]).nonzero().T
    expected = torch.stack([image * 9 + index, image * 126 + cell], 1).tolist()
    assert listed(pyramid.pairs(targets, room=room)) == expected


def test_too_little_room_thins_every_object_alike():
    boxes = torch.tensor([0.0, 0, 96, 64]).expand(2, 5, 4)
    targets = BoxTargets(boxes, torch.zeros(2, 5).long(), torch.ones(2, 5).bool())
    assert pyramid_of(64, 96).pairs(targets, room=630).objects.bincount().tolist() == [63] * 10


def test_a_crowded_field_costs_its_area_not_its_count(random_targets):
    pyramid = pyramid_of(640, 640)
    pairs = pyramid.pairs(random_targets(1, 2000, 640, 640, sides=(8, 16)))
    assert len(pairs.cells) < len(pyramid.centres)


@pytest.mark.parametrize("room", [None, 9000])
@pytest.mark.parametrize("count", [1, 30])
def test_task_aligned_assignment(count, room, random_targets, monkeypatch):
    pyramid, targets = pyramid_of(96, 128), random_targets(4, count, 96, 128)
    pairs = pyramid.pairs(targets, room=room)
    monkeypatch.setattr(pyramid, "pairs", lambda targets: pairs)
    reach = 3 + 25 * torch.rand(4, 252, 4)
    boxes = pyramid.centres.repeat(1, 2) + reach * torch.tensor([-1, -1, 1, 1])
    scores = torch.rand(4, 252, 2)
    owner, soft = TaskAlignedAssigner()(boxes, scores, pyramid, targets)

    assert soft.any()
    for image, (truth, labels, valid) in enumerate(zip(*targets[:3], strict=True)):
        overlap = complete_box_iou(truth, boxes[image]).clamp(min=0)
        overlap *= inside(pyramid, truth) & valid[:, None]
        alignment = scores[image].T[labels] ** 0.5 * overlap**6
        overlap *= alignment >= alignment.topk(10).values[:, -1:]
        overlap *= overlap == overlap.amax(0)
        alignment *= overlap > 0
        scale = (overlap.amax(1) / alignment.amax(1)).nan_to_num()
        expected, index = (alignment * scale[:, None]).max(0)
        torch.testing.assert_close(soft[image], expected, atol=1e-4, rtol=0)
        assert owner[image][expected > 0].tolist() == (image * count + index[expected > 0]).tolist()


def test_anchor_matching(random_targets):
    pyramid, targets = pyramid_of(128, 256, STRIDES), random_targets(3, 8, 128, 256, (3, 120))
    targets.boxes[0, 0], targets.valid[0, 0] = torch.tensor([41, 41, 43.5, 43.5]), True
    sizes = pyramid.strides[:, None] * EfficientDetHead(2).shapes
    owner, positive = (part.flatten(1) for part in match_anchors(sizes, pyramid, targets, 0.5))

    centres = pyramid.centres[:, None]
    anchors = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).view(-1, 4)
    for image, (truth, _, valid) in enumerate(zip(*targets[:3], strict=True)):
        iou = box_iou(truth, anchors) * valid[:, None]
        best, index = iou.max(0)
        assert positive[image][best >= 0.5].all()
        as_best = (positive[image] & ((best < 0.5) | (owner[image] != image * 8 + index))).sum()
        assert as_best <= valid.sum()
        for number in valid.nonzero()[:, 0]:
            own = iou[number, positive[image] & (owner[image] == image * 8 + number)]
            assert own.max() > 0.997 * iou[number].max()
            assert own.min() >= 0.5 or len(own) == 1
    # The speck holds no cell centre, and takes one anchor on the cell that it lies in.
    (speck,) = anchors[positive[0] & (owner[0] == 0)]
    assert ((speck[:2] + speck[2:]) / 2).tolist() == pytest.approx([44, 44])


@pytest.mark.parametrize("family", ["yolo", "efficientdet"])
def test_losses_never_wait_for_the_device(family, random_targets):
    # Tensors on the meta device have no values, so reading one back would raise.
    if family == "yolo":
        head, widths = YOLOHead(2, "yolov8n"), {8: 64, 16: 128, 32: 256}
    else:
        head, widths = EfficientDetHead(2), dict.fromkeys(STRIDES, 64)
    maps = [torch.zeros(2, width, 128 // s, 128 // s, device="meta") for s, width in widths.items()]
    targets = BoxTargets(*(part.to("meta") for part in random_targets(2, 5, 128, 128)[:3]))
    losses = head.to("meta").loss(head(maps), targets)
    assert all(loss.shape == () and loss.requires_grad for loss in losses.values())
