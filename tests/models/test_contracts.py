"""What a researcher who knows MMLab expects of a part."""

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.structures import InstanceData

from mmspore.errors import UserError
from mmspore.models.targets import BoxTargets
from mmspore.models.tensors import constant
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope

NARROW = dict(version=8, depth=0.33, width=0.125, cap=256)
TIMM = dict(type="mmspore.TimmBackbone", model_name="mobilenetv4_conv_small", stages=3)
# Each with the stride of its second map.
BACKBONES = {
    "CropNet": ({}, 8),
    "YOLOBackbone": (dict(variant=NARROW), 8),
    "UniFormer": (dict(depths=(1, 1, 1, 1), widths=(8, 8, 8, 8)), 8),
    "WindowedViT": (dict(width=8, depth=2, window=2, side=64), 16),
    "TimmBackbone": (TIMM, 4),
    "FlatField": (dict(backbone=TIMM), 4),
}
# Each takes maps of 8 channels at strides 4 to 32.
NECKS = {
    "YOLONeck": dict(variant=NARROW, in_channels=(8,) * 4),
    "ASFNeck": dict(variant=NARROW, in_channels=(8,) * 4),
    "TopDownNeck": dict(in_channels=(8,) * 4, channels=(8,) * 3, convs=(1,) * 3),
    "CBAM": dict(in_channels=8),
    "SimplePyramid": dict(in_channels=8, out_channels=8),
    "BiFPN": dict(in_channels=(8,) * 3, out_channels=8, layers=1),
}
HEADS = {
    "CentreHead": (dict(in_channels=8), [8]),
    "YOLOHead": (dict(variant=NARROW, in_channels=(8,) * 3), [8, 16, 32]),
    "EfficientDetHead": (dict(in_channels=8, depth=1), [8, 16, 32, 64, 128]),
}
BOXES = torch.tensor([[[8.0, 8, 48, 44]], [[16, 8, 52, 48]]])
TARGETS = BoxTargets(BOXES, torch.tensor([[0], [1]]), torch.ones(2, 1, dtype=torch.bool))


def build(name, options, **more):
    with task_scope("detection"):
        return MODELS.build(dict(options, type=f"mmspore.{name}", **more))


def maps_at(strides, side=128):
    return [torch.randn(2, 8, side // stride, side // stride) for stride in strides]


def changed_by_a_step(part, inputs):
    before = {name: value.clone() for name, value in part.state_dict().items()}
    total = sum(level.square().mean() + level.mean() for level in part.train()(inputs))
    if total.requires_grad:
        total.backward()
        torch.optim.SGD(part.parameters(), lr=1).step()
    return [not torch.equal(value, before[name]) for name, value in part.state_dict().items()]


@pytest.mark.parametrize("name", BACKBONES)
def test_a_backbone_takes_out_indices_frozen_stages_and_init_cfg(name, tmp_path):
    options, stride = BACKBONES[name]
    images = torch.rand(2, 3, 64, 64)
    source = build(name, options, out_indices=(1,))
    assert [level.shape[2] for level in source(images)] == [64 // stride]

    torch.save({f"backbone.{k}": v for k, v in source.state_dict().items()}, tmp_path / "w.pth")
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "w.pth"), prefix="backbone.")
    part = build(name, options, out_indices=(1,), init_cfg=start, frozen_stages=1)
    part.init_weights()
    torch.testing.assert_close(part.state_dict(), source.state_dict())

    stem = build(name, options, out_indices=(1,), frozen_stages=0)
    free, stem_frozen, two_frozen = (changed_by_a_step(p, images) for p in (source, stem, part))
    assert free[0] and not stem_frozen[0]
    assert sum(free) > sum(stem_frozen) > sum(two_frozen)


@pytest.mark.parametrize("name", NECKS)
def test_a_neck_takes_them_too(name):
    maps = maps_at([4, 8, 16, 32][name == "BiFPN" :], 256)
    ones = dict(type="Constant", layer="Conv2d", val=0.01)
    neck = build(name, NECKS[name], out_indices=(-1,), frozen_stages=0, init_cfg=ones)
    neck.init_weights()
    conv = next(layer for layer in neck.modules() if type(layer) is torch.nn.Conv2d)
    assert (conv.weight == 0.01).all()
    assert [level.shape for level in neck(maps)] == [build(name, NECKS[name])(maps)[-1].shape]
    assert not any(changed_by_a_step(neck, maps))


def test_stages_and_maps_that_a_part_lacks_are_named():
    with pytest.raises(UserError, match="takes -1 to 3"):
        build("CropNet", {}, frozen_stages=4)
    with pytest.raises(UserError, match="gives 3 maps"):
        build("CropNet", {}, out_indices=(3,))(torch.rand(2, 3, 32, 32))


def samples_of(boxes, labels):
    shape = dict(img_shape=(64, 64), pad_shape=(64, 64), ori_shape=(32, 32), scale_factor=(2, 2))
    return [
        DetDataSample(metainfo=shape, gt_instances=InstanceData(bboxes=one, labels=classes))
        for one, classes in zip(boxes, labels, strict=True)
    ]


def test_a_detector_takes_data_samples(yolo_config):
    config = dict(yolo_config(NARROW, 2), data_preprocessor=dict(type="mmspore.BatchPreprocessor"))
    model, rgb = MODELS.build(config), torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    targets = TARGETS._replace(valid=torch.tensor([[True], [False]]))
    samples = samples_of([BOXES[0], BOXES[1, :0]], [targets.labels[0], targets.labels[1, :0]])
    stock = dict(inputs=list(rgb.flip(3).permute(0, 3, 1, 2)), data_samples=samples)
    ours = model.data_preprocessor(dict(targets._asdict(), images=rgb), True)
    expected = model(**ours, mode="loss")
    torch.testing.assert_close(model(**model.data_preprocessor(stock, True), mode="loss"), expected)
    torch.testing.assert_close(model.loss(ours["inputs"], samples), expected)

    for branch in model.bbox_head.class_branches.values():
        branch[-1].bias.data.zero_()
    found = model.eval().test_step(stock)[0].pred_instances
    assert 0 < len(found) < 84 and found.bboxes.max() == 32


@pytest.mark.parametrize("loss", ["PIoULoss", "CIoULoss", "WiseIoULoss"])
def test_our_box_losses_train_a_stock_head(loss):
    assigner = dict(type="MaxIoUAssigner", pos_iou_thr=0.5, neg_iou_thr=0.4)
    config = ConfigDict(
        type="RetinaHead",
        num_classes=2,
        in_channels=8,
        feat_channels=8,
        reg_decoded_bbox=True,
        loss_bbox=dict(type=f"mmspore.{loss}"),
        train_cfg=dict(assigner=assigner, allowed_border=-1, pos_weight=-1),
    )
    with task_scope("detection"):
        head = MODELS.build(config)
    losses = head.loss(maps_at([8, 16, 32, 64, 128], 128), samples_of(BOXES, TARGETS.labels))
    sum(losses["loss_bbox"]).backward()
    assert 0 < head.retina_reg.weight.grad.norm() < torch.inf


@pytest.mark.parametrize(
    ("name", "key", "loss"),
    [
        *((name, "loss_bbox", loss) for name in HEADS for loss in ("DIoULoss", "SmoothL1Loss")),
        *(
            (name, "loss_cls", loss)
            for name in ("YOLOHead", "EfficientDetHead")
            for loss in ("FocalLoss", "QualityFocalLoss", "VarifocalLoss", "CrossEntropyLoss")
        ),
    ],
)
def test_stock_losses_train_our_heads(name, key, loss):
    options, strides = HEADS[name]
    config = dict(type=loss, **(dict(use_sigmoid=True) if key == "loss_cls" else {}))
    usual, head = (build(name, options, num_classes=2, **own) for own in ({}, {key: config}))
    outputs = head(maps_at(strides))
    before, after = usual.loss(outputs, TARGETS), head.loss(outputs, TARGETS)
    differing = [name for name in after if not torch.isclose(after[name], before[name])]
    assert len(differing) == ((name, loss) != ("YOLOHead", "CrossEntropyLoss"))
    sum(after.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in head.parameters())


def test_a_loss_that_branches_learns_points_in_either_order():
    loss = dict(type="mmpose.FocalHeatmapLoss")
    head = build(
        "HeatmapHead", dict(in_channels=8, input_size=(32, 32), deconv_channels=(32,)), loss=loss
    )
    maps, points = [torch.randn(2, 8, 4, 4)], 6 + 20 * torch.rand(2, 4, 2)
    swapped, weights = torch.stack([points[0], points[1, [1, 0, 3, 2]]]), torch.ones(2, 4)
    optimiser = torch.optim.Adam(head.parameters(), lr=0.03)
    for _ in range(40):
        optimiser.zero_grad()
        head.keypoint_loss(maps, points, weights)["loss_kpt"].backward()
        optimiser.step()
    torch.testing.assert_close(*(head.keypoint_loss(maps, p, weights) for p in (points, swapped)))
    assert torch.cdist(points, head.locate(maps)[0]).amin(2).max() < 4


@pytest.mark.parametrize("name", HEADS)
def test_unmarked_places_of_a_partly_marked_image_never_learn_to_be_background(name):
    options, strides = HEADS[name]
    head = build(name, options, num_classes=2)
    outputs = head(maps_at(strides))
    scores = outputs[0] if name == "CentreHead" else outputs[0][0]
    losses = head.loss(outputs, TARGETS._replace(partial=torch.tensor([True, False])))
    (gradient,) = torch.autograd.grad(sum(losses.values()), scores)
    learns = gradient.abs().sum(1) > 0
    assert learns[0, 1:6, 1:6].any() and learns[1, 7:].all()
    assert not learns[0, 7:].any() and not learns[0, :, 7:].any()


def test_a_mosaic_with_a_partly_marked_image_is_partly_marked():
    targets = TARGETS._replace(partial=torch.tensor([True, False]))
    _, doubled = build("BatchTwins", {})(torch.rand(2, 3, 64, 64), targets)
    assert doubled.partial.tolist() == [True, False] * 2
    for _ in range(5):
        _, tiled = build("BatchAffine", dict(mosaic_until=1e9))(torch.rand(2, 3, 64, 64), targets)
        assert torch.equal(tiled.partial, (tiled.labels == 0).any(1))


def test_only_cuda_is_sent_temporaries_without_waiting(monkeypatch):
    waits, send = [], torch.Tensor.to

    def to(tensor, *place, non_blocking=False):
        waits.append(not non_blocking)
        return send(tensor, *place)

    preprocessor = build("BatchPreprocessor", {})
    monkeypatch.setattr(torch.Tensor, "to", to)
    constant(torch.zeros(1), [1, 2])
    preprocessor(dict(TARGETS._asdict(), images=torch.zeros(2, 8, 8, 3, dtype=torch.uint8)))
    assert waits == [True] * 5
