"""The kernels as autograd functions. Feature maps are (B, C, H, W) tensors in channels-last memory."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from mmgp.arrays import Floats
from mmgp.pose.cpu import convolution, gating, pooling
from mmgp.pose.cpu.jit import follow_torch_threads


def _map(batch: int, channels: int, *size: int) -> Tensor:
    return torch.empty((batch, channels, *size), memory_format=torch.channels_last)


def _pixels(*maps: Tensor) -> list[Floats]:
    follow_torch_threads()
    return [x.contiguous(memory_format=torch.channels_last).numpy(force=True).transpose(0, 2, 3, 1) for x in maps]


def _arrays(*tensors: Tensor) -> list[Floats]:
    return [x.contiguous().numpy(force=True) for x in tensors]


def _window_sums(x: Tensor, size: Sequence[int]) -> Tensor:
    out = _map(*x.shape[:2], *size)
    pooling.window_sums(*_pixels(x, out))
    return out


class Depthwise(Function):
    """A depthwise convolution that keeps the size."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        taps = weight[:, 0].permute(1, 2, 0).contiguous()
        out = _map(*x.shape)
        convolution.depthwise(*_pixels(x), *_arrays(taps), *_pixels(out))
        ctx.save_for_backward(x, taps)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, taps = ctx.saved_tensors
        grad_x, grad_taps = _map(*x.shape).zero_(), torch.zeros(len(x), *taps.shape)
        convolution.depthwise_backward(*_pixels(x), *_arrays(taps), *_pixels(grad, grad_x), *_arrays(grad_taps))
        return grad_x, grad_taps.sum(0).permute(2, 0, 1).contiguous().unsqueeze(1)


class PlanesToOne(Function):
    """CWC's 3x3 convolution from two planes to one."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        padded, out = torch.constant_pad_nd(x, (1, 1, 1, 1)), torch.empty(len(x), 1, *x.shape[2:])
        convolution.planes_to_one(*_arrays(padded, weight[0], out[:, 0]))
        ctx.save_for_backward(padded, weight)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        padded, weight = ctx.saved_tensors
        grad_padded, grad_weight = torch.zeros(padded.shape), torch.empty(len(padded), 2, 3, 3)
        convolution.planes_to_one_backward(*_arrays(padded, weight[0], grad[:, 0], grad_padded, grad_weight))
        return grad_padded[..., 1:-1, 1:-1], grad_weight.sum(0, keepdim=True)


class SoftmaxPool(Function):
    """Computes `ops.softmax_pool`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, size: Sequence[int]) -> Tensor:
        shares, out = torch.empty(len(x), *x.shape[2:]), _map(*x.shape[:2], *size)
        pooling.softmax_pool(*_pixels(x), *_arrays(weight, shares), *_pixels(out))
        ctx.save_for_backward(x, weight, shares.flatten(), out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, weight, shares, out = ctx.saved_tensors
        grad_x, grad_weight = _map(*x.shape), torch.zeros(x.shape[:2])
        pooling.softmax_pool_backward(
            *_pixels(x), *_arrays(weight, shares), *_pixels(out, grad, grad_x), *_arrays(grad_weight)
        )
        return grad_x, grad_weight.sum(0), None


class MaxAndMean(Function):
    """Computes `ops.max_and_mean`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, ...]:
        batch, channels, height, width = x.shape
        planes = tuple(
            torch.empty(batch, 2, *size) for size in ((height, width), (width, channels), (height, channels))
        )
        pooling.max_and_mean(*_pixels(x), *_arrays(*planes))
        ctx.save_for_backward(x, *planes)
        return planes

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        x, *planes = ctx.saved_tensors
        grad_x = _map(*x.shape)
        pooling.max_and_mean_backward(*_pixels(x), *_arrays(*planes, *grads), *_pixels(grad_x))
        return grad_x


class LineMeans(Function):
    """Computes `ops.line_means`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        ctx.shape = _, _, height, width = x.shape
        return _window_sums(x, (height, 1)) / width, _window_sums(x, (1, width)).transpose(2, 3) / height

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        grad_x = _map(*ctx.shape)
        gating.combine_lines(*_pixels(grad_x, grads[0] / ctx.shape[3], grads[1] / ctx.shape[2], grad_x), False)
        return grad_x


class GateWindows(Function):
    """Computes `ops.gate_windows`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gate: Tensor) -> Tensor:
        out = _map(*x.shape)
        gating.combine_windows(*_pixels(x, gate, out), True, 0.0)
        ctx.save_for_backward(x, gate)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, gate = ctx.saved_tensors
        grads = _map(*x.shape), _map(*gate.shape).zero_()
        gating.gate_windows_backward(*_pixels(x, gate, grad, *grads))
        return grads


class AddUpsampled(Function):
    """Computes `ops.add_upsampled`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, small: Tensor, weight: float) -> Tensor:
        out = _map(*x.shape)
        gating.combine_windows(*_pixels(x, small, out), False, float(weight))
        ctx.size, ctx.weight = small.shape[2:], weight
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad if ctx.weight == 1 else grad * ctx.weight, _window_sums(grad, ctx.size), None


class GateThreeWays(Function):
    """Computes `ops.gate_three_ways`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *gates: Tensor) -> Tensor:
        out = _map(*x.shape)
        gating.gate_three_ways(*_pixels(x), *_arrays(*gates), *_pixels(out))
        ctx.save_for_backward(x, *gates)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, *gates = ctx.saved_tensors
        grad_x, grad_gates = _map(*x.shape), [torch.zeros(gate.shape) for gate in gates]
        gating.gate_three_ways_backward(*_pixels(x), *_arrays(*gates), *_pixels(grad, grad_x), *_arrays(*grad_gates))
        return grad_x, *grad_gates


class GateLines(Function):
    """Computes `ops.gate_lines`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        out = _map(*x.shape)
        gating.combine_lines(*_pixels(x, rows, columns, out), True)
        ctx.save_for_backward(x, rows, columns)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, rows, columns = ctx.saved_tensors
        grads = _map(*x.shape), _map(*rows.shape), _map(*columns.shape).zero_()
        gating.gate_lines_backward(*_pixels(x, rows, columns, grad, *grads))
        return grads


class Interleave(Function):
    """Computes `ops.interleave`."""

    @staticmethod
    def forward(ctx: Any, *parts: Tensor) -> Tensor:
        batch, channels, height, width = parts[0].shape
        ctx.count = len(parts)
        out = _map(batch, channels * len(parts), height, width)
        for index, part in enumerate(parts):
            out[:, index :: len(parts)] = part
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return tuple(
            grad[:, index :: ctx.count].contiguous(memory_format=torch.channels_last) for index in range(ctx.count)
        )
