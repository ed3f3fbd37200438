import copy

import pytest
import torch
from mmengine.registry import MODELS, DefaultScope
from support import randomise_norms, relative_error

from mmgp.errors import UserError
from mmgp.hooks.weights import take_what_fits
from mmgp.pose import ACWHRNet
from mmgp.pose.backbone import ACWModule
from mmgp.pose.block import ACWBlock
from mmgp.training.configs import load_config


def build(name, **options):
    with DefaultScope.overwrite_default_scope("mmpose"):
        return MODELS.build(load_config(name, options=options).model)


@pytest.mark.parametrize(("depth", "head"), [(18, "head"), (30, "keypoint_head")])
def test_with_all_off_it_is_stock_lite_hrnet(depth, head):
    torch.manual_seed(0)
    x = torch.randn(4, 3, 128, 96)
    stock = build(
        "litehrnet18_coco_256x192",
        **{"model.backbone.extra.stages_spec.num_modules": {18: (2, 4, 2), 30: (3, 8, 3)}[depth]},
    )
    randomise_norms(stock.backbone, x)
    ours = build("acw_hrnet18_coco_256x192_all_off", **{"model.backbone.depth": depth}).eval()
    ours.load_state_dict(
        {head + name[4:] if name.startswith("head.") else name: value for name, value in stock.state_dict().items()}
    )
    with torch.no_grad():
        assert (ours._forward(x) - stock._forward(x)).abs().max() < 1e-5
        assert stock._forward(x).std() > 0.05


def test_fine_tuning_takes_lite_hrnets_3x3_kernels_into_scs():
    stock, ours = build("litehrnet18_coco_256x192"), build("acw_hrnet18_coco_256x192")
    fresh = take_what_fits(ours, stock.state_dict())
    blocks = [model.backbone.stage0[0].layers[0].depthwise_convs[0] for model in (ours, stock)]
    assert torch.equal(blocks[0].scs.convs[0].conv.weight, blocks[1].conv.weight)
    assert "backbone.stage0.0.attention.0.row_gate.weight" in fresh
    assert not any("stem" in name or "fuse" in name for name in fresh)


def test_every_parameter_learns_and_checkpointing_changes_nothing():
    torch.manual_seed(0)
    plain, x = ACWHRNet(), torch.randn(3, 3, 64, 64)
    recomputed = copy.deepcopy(plain)
    recomputed.with_cp = True
    for network in plain, recomputed:
        network(x)[0].square().mean().backward()
    for ours, theirs in zip(plain.parameters(), recomputed.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)
    # A ReLU in a bottleneck of five units can be dead for one batch.
    assert all(p.grad.any() for name, p in plain.named_parameters() if "spatial_weighting" not in name)
    torch.testing.assert_close(plain.state_dict(), recomputed.state_dict())


def test_the_gpu_path_is_one_graph_with_the_same_result():
    torch.manual_seed(0)
    x = [torch.randn(2, 40 << branch, 16 >> branch, 8 >> branch) for branch in range(3)]
    block = {"type": ACWBlock, "acm": True, "groups": (1, 2, 4)}
    network = randomise_norms(ACWModule((40, 80, 160), block=block, ca=True, norm_cfg={"type": "BN"}), x)
    with torch.no_grad():
        assert (
            relative_error(torch.compile(network.forward, backend="eager", fullgraph=True)(x)[0], network(x)[0]) < 1e-4
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"depth": 20}, "18 or 30"),
        ({"ca": "no"}, "True or False"),
        ({"groups": (1, 2)}, "four"),
        ({"groups": (3, 1, 1, 1)}, "20 channels into 3"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(UserError, match=message):
        ACWHRNet(**arguments)


def test_wrong_size():
    with pytest.raises(UserError, match="multiples of 32, but got 250x190; the nearest is 256x192"):
        ACWHRNet()(torch.zeros(1, 3, 250, 190))


def test_a_new_network_starts_with_open_attention_and_lite_hrnets_weights():
    ours, stock = build("acw_hrnet18_coco_256x192"), build("litehrnet18_coco_256x192")
    for model in ours, stock:
        model.init_weights()
    spreads = [model.backbone.stage2[0].fuse_layers[2][3][0].weight.std().item() for model in (ours, stock)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.05)
    x = torch.rand(2, 40, 8, 8)
    assert relative_error(ours.backbone.stage0[0].attention[0](x).detach().numpy(), x.numpy()) < 0.1
