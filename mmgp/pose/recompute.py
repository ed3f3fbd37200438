"""Gradient checkpointing that counts each batch once in BatchNorm's running statistics."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint


@contextmanager
def _scratch_buffers(module: nn.Module) -> Iterator[None]:
    originals = [
        (owner, name, buffer) for owner in module.modules() for name, buffer in owner.named_buffers(recurse=False)
    ]
    for owner, name, buffer in originals:
        setattr(owner, name, buffer.clone())
    try:
        yield
    finally:
        for owner, name, buffer in originals:
            setattr(owner, name, buffer)


def recompute(module: nn.Module, inputs: Any) -> Any:
    """Run `module` now without keeping its activations, and again in the backward pass."""
    return checkpoint(module, inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), _scratch_buffers(module)))
