"""Muon (Jordan et al., 2024) for the dense convolutions, and AdamW for everything else."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor
from torch.nn.functional import pad

_NARROWEST = 8  # inputs and outputs: a gate's thin layer or a depthwise kernel gains nothing
_ADAMS_RMS = 0.2  # of a usual update, to which Muon's is scaled so that one rate serves both


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns), with all singular values near 1, by five steps of a Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    # First by the largest value: the squares of a vanishing gradient are 0, and the iteration would then diverge.
    x = x / x.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.mT if is_tall else x


def _is_dense(weight: Tensor) -> bool:
    return weight.ndim >= 2 and weight.shape[1] > 1 and min(len(weight), weight[0].numel()) >= _NARROWEST


def _updates(directions: Sequence[Tensor]) -> list[Tensor]:
    """Makes each direction orthogonal, and as large as an update of Adam's.

    Matrices with the same shorter side are worked on together. They are padded with zeros, which changes no result.
    That saves a GPU many calls. A CPU pays for each zero, so there no matrix is padded to twice its length.
    """
    by_shape, by_side = defaultdict(list), defaultdict(list)
    for place, direction in enumerate(directions):
        by_shape[direction.shape].append(place)
    for shape, places in by_shape.items():
        matrices = torch.stack([directions[place] for place in places]).flatten(2)
        is_tall = matrices.shape[1] > matrices.shape[2]
        shorter, longer = sorted(matrices.shape[1:])
        length_class = 0 if matrices.is_cuda else longer.bit_length()
        by_side[shorter, length_class].append((matrices.mT if is_tall else matrices, is_tall, shape))
    updates: dict[int, Tensor] = {}
    for stacks in by_side.values():
        widest = max(matrices.shape[2] for matrices, *_ in stacks)
        padded = torch.cat([pad(matrices, (0, widest - matrices.shape[2])) for matrices, *_ in stacks])
        results = orthogonalised(padded).split([len(matrices) for matrices, *_ in stacks])
        for result, (matrices, is_tall, shape) in zip(results, stacks, strict=True):
            scaled = result[..., : matrices.shape[2]] * (_ADAMS_RMS * matrices.shape[2] ** 0.5)
            own = (scaled.mT if is_tall else scaled).contiguous().view(-1, *shape)
            updates.update(zip(by_shape[shape], own, strict=True))
    return [updates[place] for place in range(len(directions))]


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Takes AdamW's arguments, and two more.

    Args:
        muon_momentum: Nesterov's, before the update is made orthogonal.
        muon_rate: How many times the learning rate the dense convolutions get.
    """

    def __init__(self, params: Iterable, muon_momentum: float = 0.9, muon_rate: float = 1.0, **adamw: Any) -> None:
        super().__init__(params, **adamw)
        self.muon_momentum = muon_momentum
        self.muon_rate = muon_rate
        # Fused AdamW tells a GradScaler that it unscales gradients and skips overflows by itself. Muon does neither.
        self._step_supports_amp_scaling = False

    def _directions(self, weights: list[Tensor]) -> Sequence[Tensor]:
        """Each weight's gradient with Nesterov's momentum."""
        for weight in weights:
            if "velocity" not in (state := self.state[weight]):
                state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))  # AdamW expects a step
        velocities = [self.state[weight]["velocity"] for weight in weights]
        gradients: list[Any] = [weight.grad for weight in weights]
        torch._foreach_mul_(velocities, self.muon_momentum)
        torch._foreach_add_(velocities, gradients)
        return torch._foreach_add(gradients, velocities, alpha=self.muon_momentum)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        taken = []
        for group in self.param_groups:
            if not (weights := [one for one in group["params"] if one.grad is not None and _is_dense(one)]):
                continue
            rate = group["lr"] * self.muon_rate
            updates = _updates(self._directions(weights))
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            torch._foreach_add_(weights, updates, alpha=-rate)
            taken += [(weight, weight.grad) for weight in weights]
        for weight, _ in taken:
            weight.grad = None  # so that AdamW passes it over
        super().step()
        for weight, gradient in taken:
            weight.grad = gradient
