"""Heads: (B, C, T, H, W) features become (B, classes) logits."""

from collections import deque
from typing import Any

import torch
from mmaction.models.heads.base import BaseHead
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmgp.replay.compiling import maximum_over

UNKNOWN = -1  # the label of a generated clip that shows no gesture
_REMEMBERED_BATCHES = 96


def last_state(lstm: nn.LSTM, steps: Tensor) -> Tensor:
    """From (B, T, C) steps to the (B, hidden) state after the last."""
    # It is small. Not every CPU has it in bfloat16, and cuDNN would run it in float16 without loss scaling.
    with torch.autocast("cuda" if steps.is_cuda else "cpu", enabled=False):
        return lstm(steps.to(next(lstm.parameters()).dtype))[0][:, -1]


class ClipHead(BaseHead):
    """The losses that our heads share.

    A softmax ignores what all logits have in common, so that can say how like the training data a clip is. It is
    the energy score: the logarithm of the sum of their exponentials. Clips labelled UNKNOWN teach the head to keep
    it below 0.

    Attributes:
        recent: For the latest training batches, each clip's energy score, its confidence, and whether it was right.
    """

    def __init__(
        self, num_classes: int, in_channels: int, features: int, dropout: float, label_smoothing: float
    ) -> None:
        # Without average_clips, the scores keep an axis that the stock accuracy miscounts.
        super().__init__(num_classes, in_channels, label_smooth_eps=label_smoothing, average_clips="prob")
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(features, num_classes)
        self.learns_unknown = False
        self.recent: deque[Tensor] = deque(maxlen=_REMEMBERED_BATCHES)

    def class_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = nn.functional.cross_entropy(
            logits.float(), labels, ignore_index=UNKNOWN, reduction="sum", label_smoothing=self.label_smooth_eps
        )
        return losses / (labels != UNKNOWN).sum().clamp(min=1)

    def energy_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(logits.float().logsumexp(1), (labels != UNKNOWN).float())

    def accuracy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """It also adds the batch to `recent`."""
        logits = logits.detach().float()
        is_right = (logits.argmax(1) == labels).float()
        self.recent.append(torch.stack([logits.logsumexp(1), logits.softmax(1).amax(1), is_right], dim=1))
        return is_right.sum() / (labels != UNKNOWN).sum().clamp(min=1)

    def loss_by_feat(self, cls_scores: Tensor, data_samples: Any) -> dict[str, Tensor]:
        """The stock method copies each batch to the CPU, which bfloat16 does not survive."""
        labels = torch.cat([sample.gt_label for sample in data_samples])
        losses = {"loss_cls": self.class_loss(cls_scores, labels), "top1_acc": self.accuracy(cls_scores, labels)}
        return losses | ({"loss_known": self.energy_loss(cls_scores, labels)} if self.learns_unknown else {})


@MODELS.register_module()
class LSTMHead(ClipHead):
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
        steps = (self.pooled_norm(maximum_over(x, 3, 4)) if self.pooled_norm else x).transpose(1, 2).flatten(2)
        return self.classifier(self.dropout(self.bottleneck(last_state(self.lstm, steps))))


@MODELS.register_module()
class LinearClipHead(ClipHead):
    """Gives (B, classes) logits by one linear layer on all `in_channels` = C * T * H * W values of a clip."""

    def __init__(
        self, num_classes: int, in_channels: int, *, dropout: float = 0.5, label_smoothing: float = 0.0
    ) -> None:
        super().__init__(num_classes, in_channels, in_channels, dropout, label_smoothing)

    def forward(self, x: Tensor, **_: Any) -> Tensor:
        return self.classifier(self.dropout(x.flatten(1)))
