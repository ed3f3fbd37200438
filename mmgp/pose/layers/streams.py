"""Puts the branches of the network on CUDA streams of their own while a CUDA graph is recorded.

The kernels of one branch are too small to fill a GPU. In a graph, those of different streams run at the same time.
Outside a graph, the GPU waits for Python anyway, so more streams would only add work.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor, nn

_uses_streams = ContextVar("uses_streams", default=False)


def _is_recording() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


@contextmanager
def streams_if_recording() -> Iterator[None]:
    """Inside the `with` block, `each_branch` uses several streams if a CUDA graph is being recorded."""
    if torch.compiler.is_compiling() or not _is_recording():
        yield
        return
    token = _uses_streams.set(True)
    try:
        yield
    finally:
        _uses_streams.reset(token)


@cache
def _stream_of(branch: int, device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def each_branch(
    compute: Callable[[int], Tensor], count: int, inputs: Sequence[Tensor], owner: nn.Module
) -> list[Tensor]:
    """Returns `compute(branch)` for `count` branches, none of which may change what another one reads.

    `compute` may read only the `inputs` and the tensors of the module `owner`.
    """
    if torch.compiler.is_compiling() or not _uses_streams.get():
        return [compute(branch) for branch in range(count)]
    main = torch.cuda.current_stream()
    others = [_stream_of(branch, main.device) for branch in range(1, count)]
    for stream in others:
        stream.wait_stream(main)
        # Otherwise their memory could be reused while this stream still reads it. Weights may be 16-bit copies.
        for tensor in *inputs, *owner.parameters():
            tensor.record_stream(stream)
    results = []
    for branch, stream in enumerate([main, *others]):
        with torch.cuda.stream(stream):
            results.append(compute(branch))
    for stream, result in zip(others, results[1:], strict=True):
        main.wait_stream(stream)
        result.record_stream(main)
    return results
