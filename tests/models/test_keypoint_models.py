import math

import pytest
import torch
from mmengine import Config

from mmspore.errors import UserError
from mmspore.models.heads.heatmap import HeatmapHead
from mmspore.models.heads.simcc import SimCCHead
from mmspore.models.losses.gfhl import GFHLoss
from mmspore.models.losses.swap_invariant import SwapInvariantLoss
from mmspore.models.necks.cbam import CBAM
from mmspore.records import OTHER_END
from mmspore.registry import MODELS

SMALL = dict(in_channels=8, input_size=(128, 96), deconv_channels=(8, 8, 8))
GFHL = dict(type="mmspore.GFHLoss")


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def spores(count):
    return 20 + torch.rand(count, 4, 2) * torch.tensor([56, 88])


def with_some_ends_swapped(labels):
    return torch.cat([labels[:2, OTHER_END], labels[2:]])


@pytest.mark.parametrize(
    ("config", "count"),
    [("uniformer_cgs.py", 21_032_256), ("fusarium/uniformer_b_cgs.py", 49_263_552)],
)
def test_uniformer_parameter_counts(config, count, configs, count_parameters):
    assert count_parameters(Config.fromfile(configs / config).model.backbone) == count


def test_cbam_worked_by_hand():
    cbam = CBAM(in_channels=2, reduction=2)
    cbam.channel[0].weight.data = torch.tensor([[1.0, -1]])
    cbam.channel[2].weight.data = torch.tensor([[1.0], [-2]])
    cbam.spatial.weight.data.zero_()
    cbam.spatial.weight.data[0, 0, 3, 3] = 1  # the channel mean here
    cbam.spatial.weight.data[0, 1, 3, 4] = -1  # the channel maximum one to the right
    (result,) = cbam([torch.tensor([[[[-1.0, 3]], [[2, 2]]]])])

    # The means (1, 2) give a hidden value of 0, and the maxima (3, 2) give 1.
    left, right = [-sigmoid(1), 2 * sigmoid(-2)], [3 * sigmoid(1), 2 * sigmoid(-2)]
    gates = sigmoid(sum(left) / 2 - max(right)), sigmoid(sum(right) / 2)
    expected = [left[0] * gates[0], right[0] * gates[1], left[1] * gates[0], right[1] * gates[1]]
    assert result.flatten().tolist() == pytest.approx(expected)


def test_gfhl_worked_by_hand():
    # e = (0.2, 0.5, 0.3) and g = (0.25, 0.05, 0.25).
    logits = torch.tensor([0.2, 0.5, 0.3]).log().expand(1, 2, 3)
    target = torch.tensor([0.0, 1, 0]).expand(1, 2, 3)
    axis = 0.45**2 * 0.04 + 0.55**2 * 0.25 + 0.55**2 * 0.09
    arguments = (logits, logits), (target, target), torch.tensor([[1, 0.5]])
    assert GFHLoss(reduction="none")(*arguments)[0].tolist() == pytest.approx([2 * axis, axis])
    assert float(GFHLoss(reduction="sum")(*arguments)) == pytest.approx(3 * axis)
    assert float(GFHLoss(loss_weight=10)(*arguments)) == pytest.approx(15 * axis)
    linear = 0.45 * 0.04 + 0.55 * 0.25 + 0.55 * 0.09
    assert float(GFHLoss(gamma=1)((logits,), (target,))) == pytest.approx(linear)


def test_gfhl_on_heatmaps_worked_by_hand():
    # Only the first cell errs, by 0.5. Its neighbours give a slope of |(0.3, 0.4)| = 0.5.
    maps, target = torch.tensor([[[[0.5, 0.6], [0.8, 0]]], [[[1, 0.6], [0.8, 0]]]])
    assert float(GFHLoss()(maps[None], target[None])) == pytest.approx((0.5 + 0.5) ** 2 * 0.25)


def test_gfhl_keeps_its_precision_and_finite_gradients():
    logits, target = torch.randn(2, 4, 384).half(), torch.randn(2, 4, 384).softmax(-1)
    assert GFHLoss()((logits,), (target,)) == GFHLoss()((logits.float(),), (target,)) > 0
    flat = torch.zeros(1, 4, 5, 5, requires_grad=True)
    GFHLoss(gamma=1.5)(flat, torch.zeros(1, 4, 5, 5)).backward()
    assert flat.grad.isfinite().all()


@pytest.mark.parametrize("loss", [None, GFHL])
@pytest.mark.parametrize("kind", [SimCCHead, HeatmapHead])
def test_head_losses_ignore_which_end_is_first_but_not_whose_tail_is_whose(kind, loss):
    head, points, weights = kind(loss=loss, **SMALL), spores(4), torch.rand(4, 4)
    output = head.encode(points)
    if kind is SimCCHead:
        output = tuple(axis.clamp(min=1e-12).log() for axis in output)
    head.forward = lambda feats: output

    def cost(labels, weights):
        return float(head.keypoint_loss([torch.zeros(4, 8, 4, 3)], labels, weights)["loss_kpt"])

    near = points + 1
    swapped = cost(*map(with_some_ends_swapped, (near, weights)))
    assert swapped == pytest.approx(cost(near, weights), rel=1e-5)
    assert cost(near[:, [0, 1, 3, 2]], weights) > 10 * swapped > 0


@pytest.mark.parametrize(
    "loss",
    [
        dict(type="mmpose.KLDiscretLoss", beta=10.0, label_softmax=True),
        dict(type="mmpose.KeypointMSELoss", use_target_weight=True),
        dict(type="mmpose.SmoothL1Loss", use_target_weight=True),
    ],
)
def test_a_wrapped_stock_loss_equals_itself_in_the_better_order(loss):
    target, weights = torch.rand(4, 4, 6, 5), torch.ones(4, 4)
    output = (target + 0.05 * torch.randn_like(target)).requires_grad_()
    given = with_some_ends_swapped(target)
    if "KL" in loss["type"]:
        output, target, given = (part[:, :, :2].unbind(2) for part in (output, target, given))
    elif "L1" in loss["type"]:
        output, target, given = (part[:, :, 0, :2] for part in (output, target, given))
        weights = weights[..., None]
    stock, wrapped = MODELS.build(loss), SwapInvariantLoss(loss)(output, given, weights)
    assert wrapped.requires_grad
    assert wrapped == stock(output, target, weights) < stock(output, given, weights)


@pytest.mark.parametrize("kind", [SimCCHead, HeatmapHead])
def test_targets_decode_to_their_keypoints(kind):
    head, points = kind(**SMALL), spores(20)
    output = head.encode(points)
    if kind is SimCCHead:
        assert [axis.shape[-1] for axis in output] == [192, 256]
        torch.testing.assert_close(output[0].sum(-1), torch.ones(20, 4))
        output = tuple(axis.log() for axis in output)
    head.forward = lambda feats: output
    found, scores = head.locate(None)
    torch.testing.assert_close(found, points, atol=0.15, rtol=0)
    assert 0.8 < scores.min() <= scores.max() <= 1


@pytest.mark.parametrize(
    ("decoding", "pixel"), [("argmax", 10), ("window", 10.75), ("expectation", 18.6)]
)
def test_simcc_decodings(decoding, pixel):
    chances = torch.zeros(192)
    chances[[20, 24, 100]] = torch.tensor([0.5, 0.3, 0.2])
    found, score = SimCCHead(decoding=decoding, **SMALL).read_axis(chances.log())
    assert (float(found), float(score)) == pytest.approx((pixel, 0.8))


def test_points_outside_the_crop_do_not_count():
    head, feats, points = SimCCHead(**SMALL), [torch.rand(1, 8, 4, 3)], spores(1)
    unweighted = head.keypoint_loss(feats, points, torch.tensor([[1.0, 1, 0, 0]]))
    points[0, 2:, 0] = torch.tensor([100, torch.nan])
    assert head.keypoint_loss(feats, points, torch.ones(1, 4)) == unweighted


def test_crops_of_another_size_are_refused():
    with pytest.raises(UserError, match="input_size"):
        HeatmapHead(**SMALL).keypoint_loss([torch.rand(1, 8, 2, 2)], spores(1), torch.ones(1, 4))


@pytest.mark.parametrize("head", ["mmspore.SimCCHead", "mmspore.HeatmapHead"])
def test_export_holds_at_a_second_batch_size(head, assert_exports):
    parts = [
        dict(type="mmspore.UniFormer", depths=(1, 1, 1, 1), widths=(8, 8, 128, 8), drop_path=0),
        dict(type="mmspore.CBAM", in_channels=8, reduction=2),
        dict(type=head, **SMALL),
    ]
    model = torch.nn.Sequential(*map(MODELS.build, parts))
    torch.nn.init.normal_(model[2].maps[-1].weight)
    assert_exports(model, lambda x: model[2].locate(model[:2](x)), (2, 3, 128, 96), (5, 3, 128, 96))
