"""Adaptive context modelling (ACW-HRNet, section 3.2): ASPool, ARW and ASW."""

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmgp.pose.layers import ops


class ASPool(nn.Module):
    """Pool each window with softmax weights that a 1x1 convolution predicts.

    (B, C, H, W) becomes (B, C, *size). With `adaptive=False` it is average pooling.
    """

    sums_its_input = True  # for the count of MACs

    def __init__(self, channels: int, adaptive: bool = True) -> None:
        super().__init__()
        # No bias: a softmax cannot see one.
        self.logits = nn.Conv2d(channels, 1, 1, bias=False) if adaptive else None

    def forward(self, x: Tensor, size: Sequence[int] = (1, 1)) -> Tensor:
        if self.logits is None:
            return ops.average_pool(x, size)
        return ops.softmax_pool(x, self.logits, size)


class ARW(nn.Module):
    """Adaptive resolution weighting: each branch is gated by the context of all branches.

    Branches come highest resolution first. With `adaptive=False` it is Lite-HRNet's
    cross-resolution weighting.
    """

    def __init__(
        self, channels: Sequence[int], ratio: int = 8, adaptive: bool = True, norm_cfg: dict | None = None
    ) -> None:
        super().__init__()
        self.channels = list(channels)
        total = sum(channels)
        norm_cfg = norm_cfg or {"type": "BN"}
        self.pools = nn.ModuleList(ASPool(count, adaptive) for count in channels[:-1])
        self.conv1 = ConvModule(
            total, total // ratio, 1, norm_cfg=norm_cfg, act_cfg={"type": "HSwish" if adaptive else "ReLU"}
        )
        self.conv2 = ConvModule(total // ratio, total, 1, norm_cfg=norm_cfg, act_cfg={"type": "Sigmoid"})

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        *larger, smallest = branches
        pooled = [pool(x, smallest.shape[2:]) for pool, x in zip(self.pools, larger, strict=True)]
        gates = self.conv2(self.conv1(torch.cat([*pooled, smallest], dim=1))).split(self.channels, dim=1)
        return [ops.gate_windows(x, gate) for x, gate in zip(branches, gates, strict=True)]


class ASW(nn.Module):
    """Adaptive spatial weighting: one gate a channel, from the whole map.

    With `adaptive=False` it is Lite-HRNet's spatial weighting.
    """

    def __init__(self, channels: int, ratio: int = 4, adaptive: bool = True) -> None:
        super().__init__()
        self.pool = ASPool(channels, adaptive)
        self.conv1 = ConvModule(channels, channels // ratio, 1)
        self.conv2 = ConvModule(channels // ratio, channels, 1, act_cfg={"type": "Sigmoid"})

    def forward(self, x: Tensor) -> Tensor:
        return ops.gate_windows(x, self.conv2(self.conv1(self.pool(x))))
