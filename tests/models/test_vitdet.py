import pytest
import timm
import torch
from mmengine.optim import build_optim_wrapper

from mmspore.engine.config.files import read_config
from mmspore.engine.config.smoke import smoke_options
from mmspore.models.backbones.vitdet import WindowedViT
from mmspore.models.necks.simple_pyramid import SimplePyramid
from mmspore.registry import MODELS
from mmspore.upstream.scopes import task_scope


@torch.no_grad()
def test_a_timm_vit_loads_and_gives_the_same_tokens(tmp_path):
    vit = timm.create_model("vit_base_patch16_224", embed_dim=128, depth=2, num_heads=2).eval()
    torch.save(vit.state_dict(), tmp_path / "vit.pth")
    start = dict(type="Pretrained", checkpoint=str(tmp_path / "vit.pth"))
    ours = WindowedViT(width=128, depth=2, global_blocks=[2], init_cfg=start).eval()
    ours.init_weights()
    images = torch.rand(1, 3, 224, 224)
    expected = vit.blocks(vit.patch_embed(images) + vit.pos_embed[:, 1:])
    torch.testing.assert_close(ours(images)[0].flatten(2).mT, expected)


@pytest.mark.parametrize("global_blocks", [[], [2]])
@torch.no_grad()
def test_only_global_blocks_see_across_windows(global_blocks):
    model = WindowedViT(width=16, depth=2, window=2, global_blocks=global_blocks).eval()
    images = torch.rand(1, 3, 32, 96).repeat(2, 1, 1, 1)
    images[1, ..., :16] = 0
    first, second = model(images)[0][..., 2:]
    assert torch.allclose(first, second, atol=1e-6) == (not global_blocks)


def test_the_pyramid_has_five_strides():
    levels = SimplePyramid(16, 4)([torch.rand(1, 16, 8, 12)])
    assert [level.shape[1:] for level in levels] == [
        (4, 128 // stride, 192 // stride) for stride in (4, 8, 16, 32, 64)
    ]


def test_each_block_learns_slower_than_the_next():
    cfg = read_config("fusarium/vitdet_b.py")
    cfg.merge_from_dict(smoke_options(cfg))
    with task_scope("detection"):
        model = MODELS.build(cfg.model)
        groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    by_weights = {group["params"][0]: (group["lr"], group["weight_decay"]) for group in groups}
    for name, expected in {
        "backbone.pos_embed": (1e-4 * 0.7**13, 0),
        "backbone.blocks.1.attn.qkv.weight": (1e-4 * 0.7**11, 0.1),
        "backbone.blocks.11.norm1.weight": (1e-4 * 0.7, 0),
        "rpn_head.rpn_cls.weight": (1e-4, 0.1),
    }.items():
        assert by_weights[model.get_parameter(name)] == pytest.approx(expected), name
