"""Coordinate attention (Hou et al., 2021), as ACW-HRNet's section 3.3 uses it."""

from typing import cast

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmgp.models.architecture import attention_width
from mmgp.pose.layers import ops

_OPEN_BIAS = 3.0  # a gate of 0.95


class CoordinateAttention(nn.Module):
    """Multiply by one gate for each row and channel, and one for each column and channel."""

    def __init__(self, channels: int, norm_cfg: dict | None = None) -> None:
        super().__init__()
        hidden = attention_width(channels)
        self.squeeze = ConvModule(channels, hidden, 1, norm_cfg=norm_cfg or {"type": "BN"}, act_cfg={"type": "HSwish"})
        self.row_gate = nn.Conv2d(hidden, channels, (3, 1), padding=(1, 0))
        self.column_gate = nn.Conv2d(hidden, channels, (3, 1), padding=(1, 0))
        # Half-shut gates would quarter the signal in every module, which slows learning and spoils pretrained weights.
        for gate in self.row_gate, self.column_gate:
            nn.init.constant_(cast(Tensor, gate.bias), _OPEN_BIAS)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = self.squeeze(torch.cat(list(ops.line_means(x)), dim=2)).split(list(x.shape[2:]), dim=2)
        return ops.gate_lines(x, self.row_gate(rows).sigmoid(), self.column_gate(columns).sigmoid())
