"""Lite-HRNet's transitions and its fusion, which move features between the branches."""

from collections.abc import Sequence

from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from mmgp.pose.layers import ops
from mmgp.pose.layers.streams import each_branch


def _pointwise(inputs: int, outputs: int, norm_cfg: dict) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 1, bias=False), build_norm_layer(norm_cfg, outputs)[1]]


def separable(inputs: int, outputs: int, *, stride: int, relu: bool, norm_cfg: dict) -> nn.Sequential:
    """Depthwise 3x3, norm, 1x1, norm, and optionally ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, stride, padding=1, groups=inputs, bias=False),
        build_norm_layer(norm_cfg, inputs)[1],
        *_pointwise(inputs, outputs, norm_cfg),
        *([nn.ReLU(inplace=True)] if relu else []),
    )


class Transition(nn.ModuleList):
    """Add a branch of half the resolution, and bring the others to their width."""

    def __init__(self, before: Sequence[int], after: Sequence[int], norm_cfg: dict) -> None:
        super().__init__(
            nn.Identity() if old == new else separable(old, new, stride=1, relu=True, norm_cfg=norm_cfg)
            for old, new in zip(before, after, strict=False)
        )
        self.append(nn.Sequential(separable(before[-1], after[-1], stride=2, relu=True, norm_cfg=norm_cfg)))

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        return [layer(x) for layer, x in zip(self, [*branches, branches[-1]], strict=True)]


def _path(channels: Sequence[int], source: int, target: int, norm_cfg: dict) -> nn.Module:
    width = channels[source]
    if source == target:
        return nn.Identity()
    if source > target:
        return nn.Sequential(*_pointwise(width, channels[target], norm_cfg))
    halvings = [separable(width, width, stride=2, relu=True, norm_cfg=norm_cfg) for _ in range(target - source - 1)]
    return nn.Sequential(*halvings, separable(width, channels[target], stride=2, relu=False, norm_cfg=norm_cfg))


class Fusion(nn.ModuleList):
    """Sum every branch into every other; `self[target][source]` is the path between two.

    This is the function that stock Lite-HRNet computes through an in-place sum, and that its
    weights were trained for: branch 0 counts twice, and the lower branches read it already
    fused, before its ReLU. Stock runs each path from branch 0 twice; here it is doubled.
    """

    def __init__(self, channels: Sequence[int], norm_cfg: dict) -> None:
        branches = range(len(channels))
        super().__init__(
            nn.ModuleList(_path(channels, source, target, norm_cfg) for source in branches) for target in branches
        )

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        top = self._sum_into(0, branches)
        sources = [top, *branches[1:]]

        def fused(target: int) -> Tensor:
            return self._sum_into(target, sources).relu_() if target else top.relu()

        return each_branch(fused, len(sources), sources, self)

    def _sum_into(self, target: int, branches: Sequence[Tensor]) -> Tensor:
        paths = self.get_submodule(str(target)).children()
        first, *terms = (path(x) for path, x in zip(paths, branches, strict=True))
        # From the smallest up, so that each size is upsampled once.
        total = terms[-1]
        for term in terms[:-1][::-1]:
            total = ops.add_upsampled(term, total)
        return ops.add_upsampled(first, total, weight=2)
