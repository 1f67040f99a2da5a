import cv2
import numpy as np
import pytest
import torch
from mmengine import MessageHub
from torch.utils.flop_counter import FlopCounterMode

from mmspore.engine.config.files import read_config
from mmspore.models.data_preprocessors.geometric import BatchAffine, BatchFlip, BatchTwins
from mmspore.models.data_preprocessors.photometric import BatchHSV, BatchLighting
from mmspore.models.heads.centre import CentreHead
from mmspore.models.heads.pair import PairHead
from mmspore.models.targets import BoxTargets
from mmspore.records import OTHER_END
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope


def minimise(loss_of, *values):
    optimiser = torch.optim.Adam(values, 0.1)
    for step in range(300):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
        optimiser.zero_grad()
        sum(loss_of().values()).backward()
        optimiser.step()


def test_the_detector_stays_within_its_multiply_adds():
    with task_scope("detection"):
        model = MODELS.build(read_config("compact_detector.py").model).eval()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model(torch.zeros(1, 3, 640, 640), mode="predict")
    assert 0.5e9 < counter.get_total_flops() / 2 < 1.21e9


def test_the_centre_heads_least_loss_decodes_to_its_targets():
    head = CentreHead(2, 1)
    boxes = torch.tensor([[[10, 13, 40, 29], [40, 32, 56, 64], [0, 0, 50, 50.0]]])
    targets = BoxTargets(boxes, torch.tensor([[1, 0, 0]]), torch.tensor([[True, True, False]]))
    outputs = tuple(torch.zeros(1, size, 10, 9, requires_grad=True) for size in (1, 2, 4))
    minimise(lambda: head.loss(outputs, targets), *outputs)
    (found,), (scores,) = head.decode(outputs)
    for label, expected in ((1, boxes[0, 0]), (0, boxes[0, 1])):
        own = found[scores[:, label] > 0.6]
        assert len(own)
        assert (own - expected).abs().max() < 0.5


def test_twins_are_penalised_only_for_calls_that_differ(random_targets):
    torch.manual_seed(0)
    head, (_, twins) = CentreHead(2, 1), BatchTwins()(torch.zeros(3), random_targets(3, 5, 80, 80))
    outputs = [torch.randn(3, size, 10, 10).repeat(2, 1, 1, 1) for size in (1, 2, 4)]
    assert head.loss(outputs, twins)["loss_twins"] == 0
    outputs[1][3:] = outputs[1][3:].flip(1)
    assert head.loss(outputs, twins)["loss_twins"] > 0.1
    twins.valid[3:] = False
    assert head.loss(outputs, twins)["loss_twins"] == 0


@pytest.mark.parametrize(
    ("augment", "paired"),
    [(BatchFlip(), True), (BatchAffine(shift=0.1), True), (BatchAffine(mosaic_until=1), False)],
)
def test_only_a_mosaic_parts_twins(random_targets, augment, paired):
    MessageHub.get_instance("before training")
    images, targets = augment(
        *BatchTwins()(torch.zeros(2, 3, 80, 80), random_targets(2, 5, 80, 80))
    )
    outputs = [torch.zeros(len(images), size, 10, 10) for size in (1, 2, 4)]
    assert ("loss_twins" in CentreHead(2, 1).loss(outputs, targets)) == paired


def test_the_pair_head_pairs_tails_with_their_heads_in_either_order():
    head = PairHead(6)
    head.points = torch.nn.Identity()
    points = torch.tensor([[[20.5, 30], [41, 35.2], [6, 13], [41, 35.2]]])
    maps, weights = torch.zeros(1, 6, 16, 16, requires_grad=True), torch.ones(1, 4)
    minimise(lambda: head.keypoint_loss([maps], points, weights), maps)
    located = head.locate([maps])[0]
    assert (
        min((located[:, order] - points).abs().max() for order in ([0, 1, 2, 3], OTHER_END)) < 0.3
    )
    torch.testing.assert_close(
        head.keypoint_loss([maps], points, weights),
        head.keypoint_loss([maps], points[:, OTHER_END], weights),
    )


@pytest.mark.parametrize(
    "augment",
    [
        BatchFlip(0.5, 0.5, 0.5),
        BatchAffine((0.6, 1.4), 0.1, degrees=180),
        BatchAffine((0.6, 1.4), 0.1, mosaic_until=1),
    ],
)
def test_boxes_follow_their_pixels(augment):
    torch.manual_seed(0)
    MessageHub.get_instance("before training")
    rows, columns = torch.meshgrid(torch.arange(96) + 0.5, torch.arange(96) + 0.5, indexing="ij")
    ellipse = ((columns - 40) / 16) ** 2 + ((rows - 54) / 8) ** 2 < 1
    images = ellipse.float().expand(16, 3, 96, 96)
    boxes = torch.tensor([24, 46, 56, 62.0]).expand(16, 1, 4)
    images, targets = augment(
        images, BoxTargets(boxes, torch.zeros(16, 1), torch.ones(16, 1).bool())
    )
    checked = 0
    for image, moved, valid in zip(images, targets.boxes, targets.valid, strict=True):
        stats = cv2.connectedComponentsWithStats((image[0] > 0.5).byte().numpy())[2][1:]
        seen = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        for box in moved[valid & (moved.amin(1) > 0) & (moved.amax(1) < 96)].numpy():
            assert np.abs(seen - box).max(axis=1).min() < 1.5
            checked += 1
    assert checked >= 10


def test_hsv_scales_each_channel_as_opencv_measures_it():
    torch.manual_seed(0)
    images = 0.3 + 0.2 * torch.rand(1, 3, 8, 8)
    changed, _ = BatchHSV((0, 0.5, 0.4))(images, None)
    before, after = (
        cv2.cvtColor(each[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2HSV)
        for each in (images, changed)
    )
    ratios = (after / before).reshape(-1, 3)
    np.testing.assert_allclose(ratios, np.broadcast_to([1, *ratios[0, 1:]], (64, 3)), rtol=1e-2)
    assert abs(ratios[0, 1] - 1) > 0.02


def test_lighting_with_no_ranges_changes_nothing():
    images = torch.rand(2, 3, 8, 6)
    torch.testing.assert_close(BatchLighting()(images, None)[0], images)
