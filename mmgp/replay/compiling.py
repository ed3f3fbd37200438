"""Compiles a backbone, for `mmgp train --compile`."""

from typing import Any

import torch
from torch import Tensor, nn


def maximum_over(x: Tensor, first: int, last: int | None = None) -> Tensor:
    """`amax` over the dimension `first`, or over those from `first` to `last`, in a form that is safe to compile.

    The gradient of `amax` looks for the values that equal the maximum. Compiled code rounds them differently, finds
    none, and gives NaN (PyTorch issue 186799). `max` remembers the place instead.
    """
    last = first if last is None else last
    if torch.compiler.is_compiling():
        return x.flatten(first, last).max(first).values
    return x.amax(tuple(range(first, last + 1)))


def compile_parts(backbone: Any, **options: Any) -> None:
    """Fuses its small operators. It works in place, so checkpoints keep their names. `options` are `torch.compile`'s.

    A backbone may name its `compiled_parts`. Parts of one kind and size share their code, which is then made only once.
    """
    parts: list[nn.Module] = backbone.compiled_parts() if hasattr(backbone, "compiled_parts") else [backbone]
    for part in parts:
        part.forward = torch.compile(part.forward, dynamic=False, **options)  # type: ignore[method-assign]
