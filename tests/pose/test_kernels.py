"""The fused CPU kernels (float32) against the PyTorch forms of the same operations (float64)."""

import copy

import pytest
import torch
from torch import nn

from mmgp.pose.layers import ops
from mmgp.pose.layers.acm import ASPool
from mmgp.pose.layers.conv import speed_up_convolutions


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
    compare(lambda x: ops.average_pool(x, (2, 3)), shape)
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


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 1), (9, 1)])
def test_depthwise_convolution(shape, size, stride):
    conv = nn.Conv2d(shape[1], shape[1], size, stride, size // 2, groups=shape[1], bias=False)
    speed_up_convolutions(conv)
    assert type(conv) is not nn.Conv2d
    compare(conv, shape)


def test_two_planes_to_one(shape):
    conv = nn.Conv2d(2, 1, 3, padding=1, bias=False)
    speed_up_convolutions(conv)
    assert type(conv) is not nn.Conv2d
    compare(conv, (shape[0], 2, *shape[1:3]))
