"""The ACW block: half of each branch passes untouched, half goes through ARW, CSC and ASW."""

from collections.abc import Sequence

from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmgp.models.architecture import asw_ratios
from mmgp.pose.layers import ops
from mmgp.pose.layers.acm import ARW, ASW
from mmgp.pose.layers.csc import CSC
from mmgp.pose.layers.streams import each_branch


class ACWBlock(nn.Module):
    """`groups` holds SCS's G for each branch; None leaves Lite-HRNet's 3x3 depthwise convolution."""

    def __init__(self, channels: Sequence[int], *, acm: bool, groups: Sequence[int] | None, norm_cfg: dict) -> None:
        super().__init__()
        halves = [count // 2 for count in channels]
        ratios = asw_ratios(acm)
        self.cross_resolution_weighting = ARW(halves, adaptive=acm, norm_cfg=norm_cfg)
        self.depthwise_convs = nn.ModuleList(
            CSC(half, groups[branch], norm_cfg)
            if groups
            else ConvModule(half, half, 3, padding=1, groups=half, norm_cfg=norm_cfg, act_cfg=None)
            for branch, half in enumerate(halves)
        )
        self.spatial_weighting = nn.ModuleList(ASW(half, ratios[branch], acm) for branch, half in enumerate(halves))

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        kept, active = zip(*(ops.split(x, 2) for x in branches), strict=True)
        weighted = self.cross_resolution_weighting(active)

        def finish(branch: int) -> Tensor:
            convolved = self.depthwise_convs[branch](weighted[branch])
            return ops.interleave([kept[branch], self.spatial_weighting[branch](convolved)])

        return each_branch(finish, len(branches), [*kept, *weighted], self)
