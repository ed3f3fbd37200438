"""CBAM (Woo et al., 2018) on a clip's features, as the gesture paper uses it."""

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmgp.models.architecture import CBAM_KERNEL, CBAM_RATIO
from mmgp.replay.compiling import maximum_over


@MODELS.register_module()
class CBAM3D(nn.Module):
    """On (B, C, T, H, W): one gate a channel from the whole clip, then one a pixel in each time step."""

    def __init__(self, channels: int, ratio: int = CBAM_RATIO, kernel_size: int = CBAM_KERNEL) -> None:
        super().__init__()
        hidden, pad = max(1, channels // ratio), kernel_size // 2
        self.mlp = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Conv3d(2, 1, (1, kernel_size, kernel_size), padding=(0, pad, pad))

    def forward(self, x: Tensor) -> Tensor:
        channel_gate = (self.mlp(x.mean((2, 3, 4))) + self.mlp(maximum_over(x, 2, 4))).sigmoid()
        x = x * channel_gate[:, :, None, None, None]
        return x * self.spatial(torch.stack([x.mean(1), maximum_over(x, 1)], dim=1)).sigmoid()


@MODELS.register_module()
class CBAMNeck(CBAM3D):
    """The same, in the form of MMAction2's necks, which also return their losses."""

    def forward(self, x: Tensor, data_samples: object = None) -> tuple[Tensor, dict]:  # type: ignore[override]
        return super().forward(x), {}
