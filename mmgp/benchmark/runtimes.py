"""Opens a network on each runtime. At each precision there may be several variants, and the fastest one counts."""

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
from mmgp.errors import UserError, notify
from mmgp.export.cuda import CudaGraphs
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.runtimes import on_engine
from mmgp.runtime.sessions import Run, on_onnxruntime, on_openvino

Variants = dict[str, list[Run]]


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

    def run(batch: np.ndarray) -> np.ndarray:
        shares = pool.map(share, sessions, np.array_split(batch, len(sessions)))
        return np.concatenate([output for outputs in shares for output in outputs])

    return run


def _in_pytorch(contender: Contender, threads: int, batch: int, device: str = "cpu") -> Variants:
    """Our networks always use channels-last memory. A peer is tried with both memory formats."""
    layouts = (True,) if contender.model else (True, False)
    return {
        "float32": [
            _eager(without_batch_norm(copy.deepcopy(contender.module)), threads, device, layout) for layout in layouts
        ]
    }


def _as_cuda_graph(contender: Contender, threads: int, batch: int) -> Variants:
    return {"float16": [CudaGraphs(contender.model)]} if contender.model else {}


def _on_engine(contender: Contender, threads: int, batch: int) -> Variants:
    if not (contender.model and contender.pose_card):
        return {}
    card, weights = contender.pose_card, contender.model.weights()
    precisions = ("int16", "float32") if HAS_FAST_INTEGERS else ("float32",)
    return {name: [on_engine(card, weights, threads, integers=name == "int16")] for name in precisions}


def _whole_or_one_by_one(
    session: Callable[[bytes, int], Run], graph: Callable[[int], bytes], threads: int, batch: int
) -> list[Run]:
    """`session` takes a graph and a number of threads, and `graph` a batch size."""
    whole = session(graph(batch), threads)
    return [whole] if batch == 1 else [whole, _one_by_one([session(graph(1), 1) for _ in range(threads)])]


def _in_8_bits(session: Callable[[bytes, int], Run], contender: Contender, threads: int, batch: int) -> list[Run]:
    """Returns two quantizations.

    One runtime is faster with only the products quantized, and the other with everything.
    """
    graphs = [partial(contender.graph_in_8_bits, products_only=choice) for choice in (True, False)]
    return [run for graph in graphs for run in _whole_or_one_by_one(session, graph, threads, batch)]


def _on_onnxruntime(contender: Contender, threads: int, batch: int) -> Variants:
    variants = {"float32": _whole_or_one_by_one(on_onnxruntime, contender.graph, threads, batch)}
    if contender.is_baseline:
        variants["int8"] = _in_8_bits(on_onnxruntime, contender, threads, batch)
    return variants


def _on_openvino(contender: Contender, threads: int, batch: int) -> Variants:
    variants = {"float32": _whole_or_one_by_one(on_openvino, contender.graph, threads, batch)}
    if contender.is_baseline:
        variants["int8"] = _in_8_bits(on_openvino, contender, threads, batch)
        by_default = partial(on_openvino, in_float32=False)
        try:
            variants["default"] = _whole_or_one_by_one(by_default, contender.graph, threads, batch)
            variants["int8"] += _in_8_bits(by_default, contender, threads, batch)
        except UserError as error:  # held to AVX2 by ONEDNN_MAX_CPU_ISA, it still chooses bfloat16
            notify(f"Leaving out OpenVINO's default precision. {error}")
    return variants


# Each gives no variants for a contender that its runtime cannot run.
RUNTIMES: dict[str, Callable[[Contender, int, int], Variants]] = {
    "engine": _on_engine,
    "onnxruntime": _on_onnxruntime,
    "openvino": _on_openvino,
    "pytorch": _in_pytorch,
    "cuda": _as_cuda_graph,
    "pytorch-cuda": partial(_in_pytorch, device="cuda"),
}
