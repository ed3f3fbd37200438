import numpy as np
import pytest
import torch
from support import printed_json

from mmgp.errors import UserError
from mmgp.gesture import C3DCBAMLSTM, CBAM3D, C3DTrunk, LiteC3DTrunk


def test_cbam_against_its_equations():
    torch.manual_seed(0)
    layer, x = CBAM3D(32).requires_grad_(False), torch.randn(1, 32, 2, 3, 4)
    first, bias1, second, bias2, kernel, bias = (p.numpy() for p in layer.parameters())
    values = x[0].numpy()
    logits = sum(
        second @ (first @ pooled + bias1).clip(0) + bias2 for pooled in (values.mean((1, 2, 3)), values.max((1, 2, 3)))
    )
    values = values / (1 + np.exp(-logits))[:, None, None, None]
    planes = np.pad([values.mean(0), values.max(0)], ((0, 0), (0, 0), (3, 3), (3, 3)))
    for t, y, z in np.ndindex(2, 3, 4):
        values[:, t, y, z] /= 1 + np.exp(-(planes[:, t, y : y + 7, z : z + 7] * kernel[0, :, 0]).sum() - bias[0])
    np.testing.assert_allclose(layer(x)[0], values, atol=1e-6)


@pytest.mark.parametrize("trunk", [C3DTrunk, LiteC3DTrunk])
@pytest.mark.parametrize("shape", [(30, 112, 112), (8, 16, 16), (17, 57, 99)])
def test_output_shape(trunk, shape):
    assert trunk().eval().to("meta")(torch.empty(1, 3, *shape, device="meta")).shape[2:] == trunk.output_shape(*shape)


@pytest.mark.parametrize("frames", [28, 29, 30, 31])
def test_lite_sees_seven_steps_and_the_newest_frame(frames):
    clip = torch.randn(2, 1, 3, frames, 32, 32, requires_grad=True)
    model = C3DCBAMLSTM(3, clip.shape[3:], trunk="lite").eval()
    assert model(clip).shape[2] >= 7
    model(clip, stage="head").sum().backward()
    assert clip.grad.abs().sum((0, 1, 2, 4, 5)).all()


def test_a_clip_that_the_pooling_cannot_take():
    with pytest.raises(UserError, match="at least 8x16x16, but got 4x112x112"):
        C3DCBAMLSTM(3, (4, 112, 112))


def test_macs_by_hand(capsys):
    layers = [
        (3, 32, 30 * 112 * 112),
        (32, 64, 30 * 56 * 56),
        (64, 128, 15 * 28 * 28),
        (128, 128, 7 * 14 * 14),
        (128, 128, 7 * 14 * 14),
    ]
    trunk = sum((27 * inputs + 2) * outputs * places for inputs, outputs, places in layers)
    cbam, lstm = 2 * 2 * 128 * 8 + 3 * 7 * 7 * 2 * 49, 3 * 4 * 128 * (6272 + 128)
    paper, lite = printed_json(capsys, "flops", "c3d_cbam_lstm_jester12", "c3d_cbam_lstm_lite_jester12")
    assert paper["macs"] == trunk + cbam + lstm + 128 * 12
    assert paper["stages"]["cls_head"]["params"] == 4 * 128 * (6272 + 128 + 2) + 129 * 12
    assert lite["macs"] <= 0.6e9


@pytest.mark.parametrize("shape", [(8, 32, 32), (16, 8, 32), (16, 64, 64)], ids=str)
def test_bfloat16_gradients_follow_float32_on_maps_of_any_size(shape):
    torch.manual_seed(0)
    trunk, clips = LiteC3DTrunk(), torch.randn(4, 3, *shape)
    direction, gradients = torch.randn(4, trunk.channels, *trunk.output_shape(*shape)), []
    for mixed in False, True:
        with torch.autocast("cpu", enabled=mixed):
            loss = (trunk(clips) * direction).sum()
        poison = [torch.full((2**power,), torch.nan) for power in range(8, 21)]
        del poison  # so that memory which is read before it is written holds NaN
        gradients.append(torch.autograd.grad(loss, [layer[0].weight for layer in trunk]))
    for plain, mixed in zip(*gradients, strict=True):
        assert torch.cosine_similarity(plain.flatten(), mixed.flatten(), 0) > 0.95
