"""Cross-dimensional split convolution (ACW-HRNet, section 3.1): SCS and CWC."""

from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmgp.errors import UserError
from mmgp.pose.layers import ops


class SCS(nn.Module):
    """Split, concatenate, shuffle: group i (from 1) gets a depthwise kernel of 2i + 1."""

    def __init__(self, channels: int, groups: int = 1, norm_cfg: dict | None = None) -> None:
        super().__init__()
        if groups < 1 or channels % groups:
            raise UserError(f"SCS cannot split {channels} channels into {groups} equal groups")
        width = channels // groups
        self.convs = nn.ModuleList(
            ConvModule(
                width, width, 2 * i + 1, padding=i, groups=width, norm_cfg=norm_cfg or {"type": "BN"}, act_cfg=None
            )
            for i in range(1, groups + 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        if len(self.convs) == 1:
            return self.convs[0](x)
        return ops.interleave(
            [conv(part) for conv, part in zip(self.convs, ops.split(x, len(self.convs)), strict=True)]
        )


class CWC(nn.Module):
    """Cross-dimensional weight computation: the mean of three gates, each blind to one axis.

    `gates` pool over C, H and W, in that order. The planes that they see are (H, W), (W, C) and (H, C).
    """

    def __init__(self, norm_cfg: dict | None = None) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            ConvModule(2, 1, 3, padding=1, norm_cfg=norm_cfg or {"type": "BN"}, act_cfg={"type": "Sigmoid"})
            for _ in range(3)
        )

    def forward(self, x: Tensor) -> Tensor:
        planes = ops.max_and_mean(x)
        return ops.gate_three_ways(x, *(gate(plane).squeeze(1) for gate, plane in zip(self.gates, planes, strict=True)))


class CSC(nn.Module):
    """SCS, then CWC."""

    def __init__(self, channels: int, groups: int = 1, norm_cfg: dict | None = None) -> None:
        super().__init__()
        self.scs = SCS(channels, groups, norm_cfg)
        self.cwc = CWC(norm_cfg)

    def forward(self, x: Tensor) -> Tensor:
        return self.cwc(self.scs(x))
