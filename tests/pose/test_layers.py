"""Each layer against plain loops written from the paper's equations."""

from itertools import product

import numpy as np
import pytest
import torch
from support import randomise_norms

from mmgp.pose.layers.acm import ARW, ASW, ASPool
from mmgp.pose.layers.coordinate_attention import CoordinateAttention
from mmgp.pose.layers.csc import CWC, SCS


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 8, 6, 4)


def array(tensor):
    return tensor.detach().double().numpy()


def sigmoid(value):
    return 1 / (1 + np.exp(-value))


def hardswish(value):
    return value * np.clip(value + 3, 0, 6) / 6


def convolve(planes, conv, norm=None):
    """(C, H, W), with zero padding."""
    weight = array(conv.weight)
    tall, wide = weight.shape[2:]
    padded = np.pad(planes, ((0, 0), (tall // 2,) * 2, (wide // 2,) * 2))
    out = np.zeros((len(weight), *planes.shape[1:]))
    for o, y, z in np.ndindex(out.shape):
        out[o, y, z] = (
            padded[slice(o, o + 1) if conv.groups > 1 else slice(None), y : y + tall, z : z + wide] * weight[o]
        ).sum()
        out[o, y, z] += 0 if conv.bias is None else conv.bias[o].item()
        if norm:
            standard = (out[o, y, z] - norm.running_mean[o].item()) / np.sqrt(norm.running_var[o].item() + norm.eps)
            out[o, y, z] = standard * norm.weight[o].item() + norm.bias[o].item()
    return out


def pool(sample, layer, rows, columns):
    logits, tall, wide = convolve(sample, layer.logits)[0], sample.shape[1] // rows, sample.shape[2] // columns
    out = np.zeros((len(sample), rows, columns))
    for row, column in product(range(rows), range(columns)):
        window = list(product(range(row * tall, (row + 1) * tall), range(column * wide, (column + 1) * wide)))
        for y, z in window:
            out[:, row, column] += (
                sample[:, y, z] * np.exp(logits[y, z]) / sum(np.exp(logits[place]) for place in window)
            )
    return out


def check(output, reference, x):
    np.testing.assert_allclose(array(output), [reference(sample) for sample in array(x)], atol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (2, 4)])
def test_aspool(x, size):
    layer = ASPool(8)
    check(layer(x, size), lambda sample: pool(sample, layer, *size), x)


def test_aspool_averages_at_zero_logits_and_survives_huge_ones(x):
    layer = ASPool(8).requires_grad_(False)
    layer.logits.weight.zero_()
    torch.testing.assert_close(layer(x, (3, 2)), torch.nn.functional.avg_pool2d(x, 2))
    layer.logits.weight[0, 0] = 1e5
    torch.testing.assert_close(layer(x, (3, 2))[:, :1], torch.nn.functional.max_pool2d(x[:, :1], 2))


def test_asw(x):
    layer = ASW(8, 2)

    def reference(sample):
        return sample * sigmoid(
            convolve(convolve(pool(sample, layer.pool, 1, 1), layer.conv1.conv).clip(0), layer.conv2.conv)
        )

    check(layer(x), reference, x)


def test_arw(x):
    small = torch.randn(2, 8, 3, 2)
    layer = randomise_norms(ARW([8, 8]), [x, small])
    outputs = layer([x, small])
    for b, (large, low) in enumerate(zip(array(x), array(small), strict=True)):
        hidden = hardswish(
            convolve(np.concatenate([pool(large, layer.pools[0], 3, 2), low]), layer.conv1.conv, layer.conv1.bn)
        )
        gates = sigmoid(convolve(hidden, layer.conv2.conv, layer.conv2.bn))
        np.testing.assert_allclose(array(outputs[0][b]), large * gates[:8].repeat(2, 1).repeat(2, 2), atol=1e-5)
        np.testing.assert_allclose(array(outputs[1][b]), low * gates[8:], atol=1e-5)


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_scs(x, groups):
    layer, width = randomise_norms(SCS(8, groups), x), 8 // groups
    assert [module.conv.kernel_size[0] for module in layer.convs] == [3, 5, 7, 9][:groups]

    def reference(sample):
        parts = [convolve(sample[i * width : (i + 1) * width], m.conv, m.bn) for i, m in enumerate(layer.convs)]
        return [parts[channel % groups][channel // groups] for channel in range(8)]

    check(layer(x), reference, x)


def test_cwc(x):
    layer = randomise_norms(CWC(), x)

    def reference(sample):
        total = 0
        for gate, order in zip(layer.gates, [(0, 1, 2), (1, 2, 0), (2, 1, 0)], strict=True):
            rotated = sample.transpose(order)
            weights = sigmoid(convolve(np.stack([rotated.max(0), rotated.mean(0)]), gate.conv, gate.bn))
            total = total + (rotated * weights).transpose(np.argsort(order))
        return total / 3

    check(layer(x), reference, x)


def test_coordinate_attention(x):
    layer = randomise_norms(CoordinateAttention(8), x)

    def reference(sample):
        rows, columns = (
            sigmoid(convolve(hardswish(convolve(means[..., None], layer.squeeze.conv, layer.squeeze.bn)), gate))
            for means, gate in ((sample.mean(2), layer.row_gate), (sample.mean(1), layer.column_gate))
        )
        out = np.zeros_like(sample)
        for c, y, z in np.ndindex(out.shape):
            out[c, y, z] = sample[c, y, z] * rows[c, y, 0] * columns[c, z, 0]
        return out

    check(layer(x), reference, x)
