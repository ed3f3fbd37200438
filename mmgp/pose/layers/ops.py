"""The network's tensor operations, on (B, C, H, W) maps in channels-last memory.

Each is written once in PyTorch, for GPUs, mixed precision and tracing, in a form that takes
few operations and rotates no map. In float32 on a CPU, most run as a fused kernel instead.
The kernels check no bounds, so they get only the exact shapes that they were written for.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmgp.pose.cpu import functions as cpu
from mmgp.replay.compiling import maximum_over


def use_kernels(*tensors: Tensor) -> bool:
    if torch.jit.is_tracing() or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    is_watched = torch.overrides.has_torch_function(tensors)  # as by the MAC counter, which cannot see into a kernel
    return not is_watched and all(x.is_cpu and x.dtype is torch.float32 and x.numel() for x in tensors)


def _windows(x: Tensor, size: Sequence[int]) -> Tensor:
    """A view as (B, rows, window height, columns, window width, C)."""
    return x.permute(0, 2, 3, 1).unflatten(2, (size[1], -1)).unflatten(1, (size[0], -1))


def _unwindow(windows: Tensor) -> Tensor:
    return windows.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


def _check_tiling(x: Tensor, size: Sequence[int]) -> None:
    if x.shape[2] % size[0] or x.shape[3] % size[1]:
        raise ValueError(f"a {x.shape[2]}x{x.shape[3]} map does not divide into {size[0]}x{size[1]} equal windows")


def average_pool(x: Tensor, size: Sequence[int]) -> Tensor:
    _check_tiling(x, size)
    return _unwindow(_windows(x, size).mean((2, 4), keepdim=True))


def softmax_pool(x: Tensor, logits: nn.Conv2d, size: Sequence[int]) -> Tensor:
    """Sum each window, weighted by the softmax within it of the 1x1 convolution `logits`."""
    _check_tiling(x, size)
    is_plain = type(logits) is nn.Conv2d and logits.bias is None and (logits.stride, logits.padding) == ((1, 1), (0, 0))
    if use_kernels(x, logits.weight) and is_plain and logits.weight.shape == (1, x.shape[1], 1, 1):
        return cpu.SoftmaxPool.apply(x, logits.weight.flatten(), size)
    scores = _windows(logits(x), size).transpose(2, 3)
    # Both reductions add up in float32 whatever their `dtype`. Stating it saves the casts of mixed precision.
    shares = scores.flatten(3).softmax(3, dtype=x.dtype).view_as(scores).transpose(2, 3)
    return _unwindow((_windows(x, size) * shares).sum((2, 4), keepdim=True, dtype=x.dtype))


def gate_windows(x: Tensor, gate: Tensor) -> Tensor:
    """`x` times the nearest-neighbour upsampling of `gate`."""
    _check_tiling(x, gate.shape[2:])
    if use_kernels(x, gate) and x.shape[:2] == gate.shape[:2]:
        return cpu.GateWindows.apply(x, gate)
    return _unwindow(_windows(x, gate.shape[2:]) * _windows(gate, gate.shape[2:]))


def add_upsampled(x: Tensor, small: Tensor, weight: int = 1) -> Tensor:
    """`weight * x` plus the nearest-neighbour upsampling of `small`."""
    _check_tiling(x, small.shape[2:])
    if use_kernels(x, small) and x.shape[:2] == small.shape[:2]:
        return cpu.AddUpsampled.apply(x, small, weight)
    return _unwindow(torch.add(_windows(small, small.shape[2:]), _windows(x, small.shape[2:]), alpha=weight))


def max_and_mean(x: Tensor) -> Sequence[Tensor]:
    """The maximum and the mean over C, over H and over W: (B, 2, H, W), (B, 2, W, C) and (B, 2, H, C)."""
    if use_kernels(x):
        return cpu.MaxAndMean.apply(x)
    pixels = x.permute(0, 2, 3, 1)
    return [torch.stack([maximum_over(pixels, axis), pixels.mean(axis)], dim=1) for axis in (3, 1, 2)]


def gate_three_ways(x: Tensor, pixels: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """`x` times the mean of (B, H, W), (B, W, C) and (B, H, C) gates."""
    batch, channels, height, width = x.shape
    shapes = (batch, height, width), (batch, width, channels), (batch, height, channels)
    if use_kernels(x, pixels, columns, rows) and (pixels.shape, columns.shape, rows.shape) == shapes:
        return cpu.GateThreeWays.apply(x, pixels, columns, rows)
    gate = (pixels.unsqueeze(3) + columns.unsqueeze(1) + rows.unsqueeze(2)) / 3
    return x * gate.permute(0, 3, 1, 2)


def line_means(x: Tensor) -> Sequence[Tensor]:
    """The mean of each row and of each column: (B, C, H, 1) and (B, C, W, 1)."""
    if use_kernels(x):
        return cpu.LineMeans.apply(x)
    return x.mean(3).unsqueeze(3), x.mean(2).unsqueeze(3)


def gate_lines(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`x` times gates that are shaped like its `line_means`."""
    shapes = (*x.shape[:3], 1), (*x.shape[:2], x.shape[3], 1)
    if use_kernels(x, rows, columns) and (rows.shape, columns.shape) == shapes:
        return cpu.GateLines.apply(x, rows, columns)
    return x * rows * columns.transpose(2, 3)


def split(x: Tensor, count: int) -> list[Tensor]:
    return [part.contiguous(memory_format=torch.channels_last) for part in x.chunk(count, dim=1)]


def interleave(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate and channel-shuffle, in one copy."""
    if use_kernels(*parts) and all(part.shape == parts[0].shape for part in parts):
        return cpu.Interleave.apply(*parts)
    return torch.stack([part.permute(0, 2, 3, 1) for part in parts], dim=4).flatten(3).permute(0, 3, 1, 2)
