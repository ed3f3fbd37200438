"""The paper's convolutions, CBAM and LSTM along time alone, and causal: no output depends on a later tick.

Each layer takes (B, C, T) values with its (B, `state_size`) state, and returns both anew. The state starts as zeros.
So the same code runs on whole streams in training, and on one tick at a time, at a constant cost, in prediction.
"""

import torch
from torch import Tensor, nn

from mmgp.models.architecture import CBAM_KERNEL
from mmgp.replay.compiling import maximum_over


class Past(nn.Module):
    """Puts the ticks before in front of the new ones."""

    def __init__(self, channels: int, ticks: int) -> None:
        super().__init__()
        self.channels, self.ticks, self.state_size = channels, ticks, channels * ticks

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([state.reshape(-1, self.channels, self.ticks).to(x.dtype), x], dim=2)
        return joined, joined[:, :, -self.ticks :].flatten(1)


class CausalConvolution(nn.Module):
    """A residual convolution over the present tick and two earlier ones, which are `dilation` ticks apart."""

    def __init__(self, channels: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.past = Past(channels, 2 * dilation)
        self.state_size = self.past.state_size
        convolution = nn.Conv1d(channels, channels, 3, dilation=dilation, bias=False)
        self.layers = nn.Sequential(convolution, nn.BatchNorm1d(channels), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        joined, state = self.past(x, state)
        return x + self.layers(joined), state


class CausalCBAM(nn.Module):
    """One gate for each channel, from the mean and the maximum of the latest ticks; then one gate for each tick."""

    def __init__(self, channels: int, ratio: int = 4, ticks: int = CBAM_KERNEL) -> None:
        super().__init__()
        self.ticks, hidden = ticks, max(1, channels // ratio)
        self.values, self.summaries = Past(channels, ticks - 1), Past(2, ticks - 1)
        self.state_size = self.values.state_size + self.summaries.state_size
        self.mlp = nn.Sequential(nn.Conv1d(channels, hidden, 1), nn.ReLU(), nn.Conv1d(hidden, channels, 1))
        self.temporal = nn.Conv1d(2, 1, ticks)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        first, second = state.split([self.values.state_size, self.summaries.state_size], dim=1)
        recent, first = self.values(x, first)
        mean, largest = nn.functional.avg_pool1d(recent, self.ticks, 1), nn.functional.max_pool1d(recent, self.ticks, 1)
        x = x * (self.mlp(mean) + self.mlp(largest)).sigmoid()
        summaries, second = self.summaries(torch.stack([x.mean(1), maximum_over(x, 1)], dim=1), second)
        return x * self.temporal(summaries).sigmoid(), torch.cat([first, second], dim=1)


class ResidualLSTM(nn.Module):
    """Adds what an LSTM remembers to each tick."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm, self.state_size = nn.LSTM(channels, channels), 2 * channels

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):  # as in `last_state`
            kind = next(self.lstm.parameters()).dtype
            hidden, cell = (half.contiguous() for half in state.to(kind)[None].chunk(2, dim=2))
            outputs, memory = self.lstm(x.permute(2, 0, 1).to(kind), (hidden, cell))
        return x + outputs.permute(1, 2, 0), torch.cat(memory, dim=2)[0]
