"""A Conv2d that hands the shapes on which PyTorch's CPU code is slow to fused kernels."""

from torch import Tensor, nn

from mmgp.pose.cpu import functions as cpu
from mmgp.pose.layers.ops import use_kernels


class _DepthwiseConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if use_kernels(x, self.weight) and x.shape[1] == self.in_channels:
            return cpu.Depthwise.apply(x, self.weight, self.stride[0])
        return super().forward(x)


class _PlanesToOneConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return cpu.PlanesToOne.apply(x, self.weight) if use_kernels(x, self.weight) else super().forward(x)


def speed_up_convolutions(network: nn.Module) -> None:
    """Changes the class of each such convolution in place, so that stock layers gain too."""
    for conv in network.modules():
        if type(conv) is nn.Conv2d and conv.bias is None and conv.padding == (conv.kernel_size[0] // 2,) * 2:
            if conv.groups == conv.in_channels == conv.out_channels:
                conv.__class__ = _DepthwiseConv2d
            elif conv.weight.shape == (1, 2, 3, 3):
                conv.__class__ = _PlanesToOneConv2d
