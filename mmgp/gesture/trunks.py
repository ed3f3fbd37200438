"""3D-convolutional trunks: (B, 3, T, H, W) becomes (B, 128, *output_shape)."""

from collections.abc import Sequence

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmgp.models.architecture import LITE_TRUNK, PAPER_TRUNK, check_clip_shape


class _Conv3d(nn.Conv3d):
    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu") and min(x.shape[2:]) < max(self.kernel_size):
            # On a map smaller than the kernel, oneDNN's bfloat16 weight gradient reads stray memory.
            with torch.autocast("cpu", enabled=False):
                return super().forward(x.float())
        return super().forward(x)


def _convolution(inputs: int, outputs: int, stride: tuple[int, int, int] = (1, 1, 1)) -> list[nn.Module]:
    return [_Conv3d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm3d(outputs)]


class _MaxPool3d(nn.MaxPool3d):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # which would copy the largest maps to float32
            return super().forward(x)


class _Trunk(nn.Sequential):
    channels = 128

    def forward(self, x: Tensor) -> Tensor:
        is_exported = torch.jit.is_tracing()  # ONNX has no memory formats
        return super().forward(x if is_exported else x.contiguous(memory_format=torch.channels_last_3d))


@MODELS.register_module()
class C3DTrunk(_Trunk):
    """The paper's trunk has five 3x3x3 convolutions and four poolings.

    (B, 3, T, H, W) clips become (B, 128, T/8, H/16, W/16) features.
    """

    def __init__(self) -> None:
        layers, before = [], 3
        for width, pool in PAPER_TRUNK:
            # Max pooling and ReLU commute, and after the pooling ReLU has less to do.
            pooling = [_MaxPool3d(pool)] if pool != (1, 1, 1) else []
            layers.append(nn.Sequential(*_convolution(before, width), *pooling, nn.ReLU(inplace=True)))
            before = width
        super().__init__(*layers)

    @staticmethod
    def output_shape(frames: int, height: int, width: int) -> Sequence[int]:
        check_clip_shape(frames, height, width)
        return frames // 8, height // 16, width // 16


@MODELS.register_module()
class LiteC3DTrunk(_Trunk):
    """Our light trunk strides where the paper's pools, and its padding reaches the last frame at any length.

    (B, 3, T, H, W) clips become (B, 128, T/4, H/16, W/16) features, with each side rounded up.
    """

    def __init__(self) -> None:
        layers, before = [], 3
        for width, stride in LITE_TRUNK:
            layers.append(nn.Sequential(*_convolution(before, width, stride), nn.ReLU(inplace=True)))
            before = width
        super().__init__(*layers)

    @staticmethod
    def output_shape(frames: int, height: int, width: int) -> Sequence[int]:
        return -(-frames // 4), -(-height // 16), -(-width // 16)


@MODELS.register_module()
class NoTrunk(nn.Identity):
    """Passes (B, 3, T, H, W) clips on unchanged, for the paper's baseline that runs an LSTM on the frames."""

    channels = 3

    @staticmethod
    def output_shape(frames: int, height: int, width: int) -> Sequence[int]:
        return frames, height, width
