"""The ways in which each runtime can run a contender. The fastest of them counts."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from mmgp.benchmark.contenders import Contender
from mmgp.benchmark.preparing import without_batch_norm
from mmgp.export.cuda import CudaGraphs
from mmgp.models.cards import PoseCard
from mmgp.runtime.runtimes import Run, on_onnxruntime, on_openvino, run_on_cpu


def _eager(module: nn.Module, threads: int, device: str, channels_last: bool) -> Run:
    layout: Any = torch.channels_last if channels_last else torch.contiguous_format
    module = module.to(device)
    for parameter in module.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.contiguous(memory_format=layout)

    def run(batch: np.ndarray) -> np.ndarray:
        torch.set_num_threads(threads)
        with torch.inference_mode():
            x = torch.from_numpy(batch).to(device)
            return module(x.contiguous(memory_format=layout) if x.ndim == 4 else x).cpu().numpy()

    return run


def _one_by_one(sessions: list[Run]) -> Run:
    """A thread for each session, and one sample at a time, which stays in the cache."""
    pool = ThreadPoolExecutor(len(sessions))

    def share(session: Run, samples: np.ndarray) -> list:
        return [session(sample[None]) for sample in samples]

    return lambda batch: list(pool.map(share, sessions, np.array_split(batch, len(sessions))))


def _in_pytorch(contender: Contender, threads: int, batch: int, device: str = "cpu") -> list[Run]:
    """Ours are always channels-last; a peer may be faster either way."""
    layouts = (True,) if contender.model else (True, False)
    return [_eager(without_batch_norm(copy.deepcopy(contender.module)), threads, device, layout) for layout in layouts]


def _as_cuda_graph(contender: Contender, threads: int, batch: int) -> list[Run]:
    return [CudaGraphs(contender.model)] if contender.model else []


def _on_engine(contender: Contender, threads: int, batch: int) -> list[Run]:
    model = contender.model
    return [run_on_cpu(model, "engine", threads)] if model and isinstance(model.card, PoseCard) else []


def _whole_or_one_by_one(session: Callable[[int, int], Run], threads: int, batch: int) -> list[Run]:
    """`session` takes a number of threads and a batch size."""
    if batch == 1:
        return [session(threads, 1)]
    return [session(threads, batch), _one_by_one([session(1, 1) for _ in range(threads)])]


def _on_onnxruntime(contender: Contender, threads: int, batch: int) -> list[Run]:
    return _whole_or_one_by_one(lambda cores, size: on_onnxruntime(contender.graph(size), cores), threads, batch)


def _on_openvino(contender: Contender, threads: int, batch: int) -> list[Run]:
    return _whole_or_one_by_one(lambda cores, size: on_openvino(contender.graph(size), cores, size), threads, batch)


# Each gives no way at all for a contender that its runtime cannot run.
WAYS: dict[str, Callable[[Contender, int, int], list[Run]]] = {
    "engine": _on_engine,
    "onnxruntime": _on_onnxruntime,
    "openvino": _on_openvino,
    "pytorch": _in_pytorch,
    "cuda": _as_cuda_graph,
    "pytorch-cuda": partial(_in_pytorch, device="cuda"),
}
