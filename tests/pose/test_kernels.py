"""The fused CPU kernels (float32) against the PyTorch forms of the same operations (float64)."""

import copy

import pytest
import torch
from torch import nn

from mmgp.pose.layers import ops
from mmgp.pose.layers.acm import ASPool
from mmgp.pose.layers.conv import FusedConv2d, speed_up_convolutions

pytestmark = pytest.mark.slow  # each kernel is compiled


def compare(function, *shapes, levels=None):
    torch.manual_seed(0)
    inputs = [torch.randn(shape) if levels is None else torch.randint(levels, shape).float() for shape in shapes]
    results = []
    for dtype in (torch.float32, torch.float64):
        own = copy.deepcopy(function).to(dtype) if isinstance(function, nn.Module) else function
        leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
        assert ops.use_kernels(*leaves) == (dtype is torch.float32)
        outputs = own(*leaves)
        outputs = [outputs] if torch.is_tensor(outputs) else list(outputs)
        torch.manual_seed(1)
        sum((y * torch.randn(y.shape)).sum() for y in outputs).backward()
        parameters = own.parameters() if isinstance(own, nn.Module) else []
        results.append([*outputs, *(x.grad for x in (*leaves, *parameters))])
    for ours, reference in zip(*results, strict=True):
        torch.testing.assert_close(ours.double(), reference, rtol=1e-4, atol=1e-4)


@pytest.fixture(params=[(2, 20, 8, 6), (1, 3, 4, 18), (3, 37, 2, 3)], ids=str)
def shape(request):
    return request.param


def test_window_operations(shape):
    small = (*shape[:2], 2, 3)
    compare(ops.gate_windows, shape, small)
    compare(lambda x, y: ops.add_upsampled(x, y, 2), shape, small)
    compare(ASPool(shape[1]), shape)


def test_softmax_pool_in_windows(shape):
    class Pool(ASPool):
        def forward(self, x):
            return super().forward(x, (2, 3))

    compare(Pool(shape[1]), shape)


def test_gates_and_their_statistics(shape):
    b, c, h, w = shape
    compare(ops.max_and_mean, shape)
    compare(ops.max_and_mean, shape, levels=3)  # tied maxima
    compare(ops.gate_three_ways, shape, (b, h, w), (b, w, c), (b, h, c))
    compare(ops.line_means, shape)
    compare(ops.gate_lines, shape, (b, c, h, 1), (b, c, w, 1))
    compare(lambda *parts: ops.interleave(parts), shape, shape, shape)


def fused(conv):
    speed_up_convolutions(network := nn.Sequential(conv))
    assert type(network[0]) is FusedConv2d
    return network[0]


@pytest.mark.parametrize("size", [5, 9])
def test_depthwise_convolution(shape, size):
    compare(fused(nn.Conv2d(shape[1], shape[1], size, 1, size // 2, groups=shape[1], bias=False)), shape)


def test_two_planes_to_one(shape):
    compare(fused(nn.Conv2d(2, 1, 3, padding=1, bias=False)), (shape[0], 2, *shape[1:3]))


@pytest.mark.parametrize("change", [{"padding_mode": "reflect"}, {"stride": (1, 2)}, {"dilation": (2, 2)}], ids=str)
def test_a_changed_convolution_takes_the_plain_path(change):
    for conv in nn.Conv2d(2, 2, 5, padding=2, groups=2, bias=False), nn.Conv2d(2, 1, 3, padding=1, bias=False):
        vars(conv := fused(conv)).update(change)
        compare(conv, (2, 2, 8, 6))


def test_gates_that_broadcast_take_the_plain_path():
    shape = (2, 20, 8, 6)
    compare(ops.gate_windows, shape, (2, 1, 8, 6))
    compare(ops.gate_windows, shape, (1, 20, 2, 3))
    compare(ops.gate_lines, shape, (2, 1, 8, 1), (2, 20, 6, 1))
    compare(ops.gate_three_ways, shape, (2, 8, 6), (2, 6, 1), (1, 8, 20))
    with pytest.raises(ValueError, match="equal windows"):
        ops.gate_windows(torch.ones(shape), torch.ones(2, 20, 3, 3))
