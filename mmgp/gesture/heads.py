"""Heads: (B, C, T, H, W) features become (B, classes) logits."""

from typing import Any

import torch
from mmaction.models.heads.base import BaseHead
from mmaction.registry import MODELS
from torch import Tensor, nn


class _ClipHead(BaseHead):
    def __init__(
        self, num_classes: int, in_channels: int, features: int, dropout: float, label_smoothing: float
    ) -> None:
        # Without average_clips, the scores keep an axis that the stock accuracy miscounts.
        super().__init__(num_classes, in_channels, label_smooth_eps=label_smoothing, average_clips="prob")
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(features, num_classes)

    def loss_by_feat(self, cls_scores: Tensor, data_samples: Any) -> dict[str, Tensor]:
        """The stock method copies each batch to the CPU, which bfloat16 does not survive."""
        labels = torch.cat([sample.gt_label for sample in data_samples])
        return {
            "loss_cls": nn.functional.cross_entropy(cls_scores.float(), labels, label_smoothing=self.label_smooth_eps),
            "top1_acc": (cls_scores.argmax(1) == labels).float().mean(),
        }


@MODELS.register_module()
class LSTMHead(_ClipHead):
    """An LSTM over the time steps, then a linear layer on its last state.

    Args:
        in_channels: The values of one step: C * H * W, or C with `pool_space`.
        bottleneck: If not 0, the width of one more linear layer, with ReLU.
        pool_space: Take each step's maximum over H and W and normalise it, instead of flattening it.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        *,
        hidden: int = 128,
        layers: int = 1,
        bottleneck: int = 0,
        pool_space: bool = False,
        dropout: float = 0.5,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(num_classes, in_channels, bottleneck or hidden, dropout, label_smoothing)
        self.pooled_norm = nn.BatchNorm1d(in_channels) if pool_space else None
        self.lstm = nn.LSTM(in_channels, hidden, layers, batch_first=True)
        self.bottleneck = nn.Sequential(nn.Linear(hidden, bottleneck), nn.ReLU()) if bottleneck else nn.Identity()

    def forward(self, x: Tensor, **_: Any) -> Tensor:
        steps = (self.pooled_norm(x.amax((3, 4))) if self.pooled_norm else x).transpose(1, 2).flatten(2)
        # It is small. Not every CPU has it in bfloat16, and cuDNN would run it in float16 without loss scaling.
        with torch.autocast("cuda" if steps.is_cuda else "cpu", enabled=False):
            last = self.lstm(steps.to(self.classifier.weight.dtype))[0][:, -1]
        return self.classifier(self.dropout(self.bottleneck(last)))


@MODELS.register_module()
class LinearClipHead(_ClipHead):
    """Gives (B, classes) logits by one linear layer on all `in_channels` = C * T * H * W values of a clip."""

    def __init__(
        self, num_classes: int, in_channels: int, *, dropout: float = 0.5, label_smoothing: float = 0.0
    ) -> None:
        super().__init__(num_classes, in_channels, in_channels, dropout, label_smoothing)

    def forward(self, x: Tensor, **_: Any) -> Tensor:
        return self.classifier(self.dropout(x.flatten(1)))
