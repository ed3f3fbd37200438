"""ACW-HRNet (Wang and Gu, 2025): Lite-HRNet's skeleton with ACM, CSC and coordinate attention.

Layers that Lite-HRNet also has keep its names, so that its checkpoints load as they are.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmpose.models.backbones.base_backbone import BaseBackbone
from mmpose.models.backbones.litehrnet import IterativeHead, Stem
from mmpose.registry import MODELS
from torch import Tensor, nn

from mmgp.errors import UserError
from mmgp.models.architecture import (
    BLOCKS_PER_MODULE,
    BRANCH_CHANNELS,
    MODULES_PER_STAGE,
    STEM_CHANNELS,
    check_input_size,
)
from mmgp.pose.block import ACWBlock
from mmgp.pose.fusion import Fusion, Transition
from mmgp.pose.layers import ops
from mmgp.pose.layers.casting import weights_cast_at_once
from mmgp.pose.layers.conv import speed_up_convolutions
from mmgp.pose.layers.coordinate_attention import CoordinateAttention
from mmgp.pose.layers.streams import each_branch, streams_if_recording
from mmgp.pose.recompute import recompute


class ChannelsLastStem(Stem):
    """Lite-HRNet's stem, whose own split and shuffle would undo the memory layout."""

    def forward(self, x: Tensor) -> Tensor:
        left, right = ops.split(self.conv1(x), 2)
        return ops.interleave([self.branch1(left), self.linear_conv(self.depthwise_conv(self.expand_conv(right)))])


class ACWModule(nn.Module):
    """Two blocks, a fusion, and coordinate attention on each of its outputs."""

    def __init__(self, channels: Sequence[int], *, block: dict, ca: bool, norm_cfg: dict) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(MODELS.build({"channels": channels, "norm_cfg": norm_cfg, **block}) for _ in range(BLOCKS_PER_MODULE))
        )
        self.fuse_layers = Fusion(channels, norm_cfg)
        self.attention = nn.ModuleList(
            CoordinateAttention(count, norm_cfg) if ca else nn.Identity() for count in channels
        )

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        fused = self.fuse_layers(self.layers(branches))
        return each_branch(lambda branch: self.attention[branch](fused[branch]), len(fused), fused, self.attention)


def _block_settings(block: dict | None, acm: bool, groups: Sequence[int] | None) -> dict:
    name = (block or {"type": ACWBlock}).get("type")
    if not isinstance(kind := MODELS.get(name) if isinstance(name, str) else name, type):
        raise UserError(f"block: {name!r} is not in MMPose's MODELS; name its file in the config's custom_imports")
    papers = {"acm": acm, "groups": groups} if issubclass(kind, ACWBlock) else {}
    return {**papers, **(block or {}), "type": kind}


@MODELS.register_module()
class ACWHRNet(BaseBackbone):
    """The backbone: (B, 3, H, W) becomes a tuple of one (B, 40, H/4, W/4) tensor.

    Args:
        depth: 18 or 30.
        acm: Adaptive context modelling (ARW and ASW).
        csc: Cross-dimensional split convolution (SCS and CWC).
        ca: Coordinate attention. With all three off, the network is Lite-HRNet.
        groups: SCS's G for each branch, from the highest resolution down.
        block: A registered module in the place of each ACWBlock. It is built with `channels`, one number a branch,
            and `norm_cfg`, and maps a list of (B, C, H, W) branches to one of the same shapes. A subclass of ACWBlock
            also gets `acm` and `groups`.
        with_cp: Gradient checkpointing: less memory for a second forward pass.
        norm_cfg: The normalisation layer; BatchNorm by default.
        norm_eval: Keep BatchNorm's statistics fixed in training.
        init_cfg: MMEngine's initialisation config.
    """

    def __init__(
        self,
        depth: int = 18,
        *,
        acm: bool = True,
        csc: bool = True,
        ca: bool = True,
        groups: Sequence[int] = (1, 1, 2, 4),
        block: dict | None = None,
        with_cp: bool = False,
        norm_cfg: dict | None = None,
        norm_eval: bool = False,
        init_cfg: dict | list[dict] | None = None,
    ) -> None:
        super().__init__(init_cfg=init_cfg)
        if depth not in MODULES_PER_STAGE:
            raise UserError(f"depth must be 18 or 30, but got {depth!r}")
        for name, switch in {"acm": acm, "csc": csc, "ca": ca, "with_cp": with_cp, "norm_eval": norm_eval}.items():
            if not isinstance(switch, bool):
                raise UserError(f"{name} must be True or False, but got {switch!r}")
        if not isinstance(groups, Sequence) or [type(count) for count in groups] != [int] * len(BRANCH_CHANNELS):
            raise UserError(f"groups must be four integers, one a branch, but got {groups!r}")
        self.depth, self.acm, self.csc, self.ca, self.groups = depth, acm, csc, ca, tuple(groups)
        self.with_cp, self.norm_eval = with_cp, norm_eval
        self.block = block
        norm_cfg = norm_cfg or {"type": "BN"}
        block = _block_settings(block, acm, groups if csc else None)

        self.stem = ChannelsLastStem(3, STEM_CHANNELS, STEM_CHANNELS, expand_ratio=1, norm_cfg=norm_cfg)
        before: Sequence[int] = (STEM_CHANNELS,)
        for stage, count in enumerate(MODULES_PER_STAGE[depth]):
            channels = BRANCH_CHANNELS[: stage + 2]
            modules = (ACWModule(channels, block=block, ca=ca, norm_cfg=norm_cfg) for _ in range(count))
            self.add_module(f"transition{stage}", Transition(before, channels, norm_cfg))
            self.add_module(f"stage{stage}", nn.Sequential(*modules))
            before = channels
        self.head_layer = IterativeHead(BRANCH_CHANNELS, norm_cfg)
        speed_up_convolutions(self)

    def init_weights(self) -> None:
        """Without an `init_cfg`, as in Lite-HRNet: small weights in every convolution after the stem."""
        if self.init_cfg is None and not self.is_init:
            for name, layer in self.named_modules():
                if isinstance(layer, nn.Conv2d) and not name.startswith("stem."):
                    nn.init.normal_(layer.weight, std=0.001)
        super().init_weights()

    def forward(self, x: Tensor) -> tuple[Tensor]:
        check_input_size(*x.shape[2:])
        if self.with_cp:  # it runs the layers again later, when the casts are gone, and on only one stream
            return (self._features(x),)
        with weights_cast_at_once(self, x.device), streams_if_recording():
            return (self._features(x),)

    def _features(self, x: Tensor) -> Tensor:
        branches = [self._run(self.stem, x.contiguous(memory_format=torch.channels_last))]
        for stage in range(len(MODULES_PER_STAGE[self.depth])):
            branches = self.get_submodule(f"transition{stage}")(branches)
            for module in self.get_submodule(f"stage{stage}"):
                branches = self._run(module, branches)
        return self.head_layer(branches)[0]

    def compiled_parts(self) -> list[nn.Module]:
        """For `--compile`. The stages repeat ten different parts, and tracing each stage whole would take minutes."""
        modules = [module for module in self.modules() if isinstance(module, ACWModule)]
        repeated = [part for module in modules for part in (*module.layers, module.fuse_layers, *module.attention)]
        return [self.stem, *(part for part in repeated if not isinstance(part, nn.Identity)), self.head_layer]

    def _run(self, module: nn.Module, inputs: Tensor | list[Tensor]) -> Any:
        return recompute(module, inputs) if self.with_cp and self.training else module(inputs)

    def train(self, mode: bool = True) -> "ACWHRNet":
        super().train(mode)
        if self.norm_eval:
            for module in self.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.eval()
        return self
