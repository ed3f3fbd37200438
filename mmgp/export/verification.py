"""Compares an export with the model that it was made from."""

from pathlib import Path

import torch
from torch import Tensor, nn

from mmgp.errors import UserError
from mmgp.models.cards import Card, DetectorCard
from mmgp.models.probe import probe_answer, probe_batch, relative_difference
from mmgp.runtime.sessions import Run

TOLERANCE = 1e-3  # of the largest output


def _require_close(difference: float, source: Path, what: str) -> float:
    if not difference <= TOLERANCE:
        raise UserError(
            f"{source}: the export differs from {what} by {difference:.2g} (limit {TOLERANCE}); nothing was written"
        )
    return difference


def checked_against_module(run: Run, reference: nn.Module, card: Card, source: Path) -> float:
    """Returns the largest difference on a batch of two, as a fraction of the largest output."""
    batch = probe_batch(card.input_shape, 2)
    with torch.no_grad():  # in float64, so that it is PyTorch's own operators and not our training kernels
        expected = reference.double()(torch.from_numpy(batch).double()).numpy()
    found = run(batch)
    # A detector's scores are checked on their own scale, not on that of its coordinates.
    parts = [slice(4), slice(4, None)] if isinstance(card, DetectorCard) else [slice(None)]
    return _require_close(
        max(relative_difference(found[..., part], expected[..., part]) for part in parts), source, "PyTorch"
    )


def checked_against_training(run: Run, answer: Tensor, card: Card, source: Path) -> float:
    """Compares the export with `answer`, which is the trained model's output for the probe.

    The batch has a size for which no graph is traced, so a graph with a fixed batch size fails here.
    """
    difference = relative_difference(probe_answer(run(probe_batch(card.input_shape, 3))[:1]), answer.numpy())
    return _require_close(
        difference, source, "the model that was trained, which must have an option or a change of its own,"
    )
