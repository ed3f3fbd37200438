"""`mmgp benchmark train`: whole training steps on one batch, and the loader alone.

Each model has a process of its own, so that its peak memory and its allocator's settings are its own.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner import Runner

from mmgp.benchmark.peers import peer_config
from mmgp.benchmark.rows import timing_row
from mmgp.errors import UserError, notify
from mmgp.hooks import tuning
from mmgp.optim.mixed_precision import use_mixed_precision
from mmgp.replay.backbone import ReplayedBackbone
from mmgp.replay.compiling import compile_parts
from mmgp.samples.figures import write_figures
from mmgp.samples.gestures import write_gestures
from mmgp.tasks.requests import Request
from mmgp.training.resolving import data_config

STOCK = "Lite-HRNet-18"
_LOADER_BATCHES = 12
_GPU_STEPS = 20  # of a turn. The host prepares each step while the GPU works on the one before.
_WARM_UP_TURNS = 2


class _Group(NamedTuple):
    configs: tuple[str, ...]  # the last is the yardstick
    batch: int  # on a CPU
    write_data: Callable[[Path, int], None]  # enough for a batch of this size


GROUPS = {
    "pose": _Group(
        ("acw_hrnet18_coco_256x192", STOCK), 16, lambda root, batch: write_figures(root, batch, 1, (640, 480))
    ),
    "gesture": _Group(
        ("c3d_cbam_lstm_lite_custom", "c3d_cbam_lstm_custom"),
        4,
        lambda root, batch: write_gestures(root, max(1, batch // 4), 1),
    ),
}


class Speedups(NamedTuple):
    """The flags of `mmgp train` with which one of our models is timed."""

    amp: bool = False
    replay: bool = False
    compile: bool = False

    def flags(self) -> str:
        return " ".join(f"--{name}" for name, is_on in self._asdict().items() if is_on)

    def one_by_one(self) -> list["Speedups"]:
        """No flag, then the first of those that are on, then the first two, and so on."""
        return list(dict.fromkeys(Speedups(*self[:count]) for count in range(len(self) + 1)))


@dataclass(frozen=True)
class Setup:
    data_root: str
    batch: int
    threads: int

    def config(self, name: str) -> Config:
        """The stock model is fed by our loader, which makes the same kind of batch."""
        cfg = data_config(Request(GROUPS["pose"].configs[0] if name == STOCK else name, self.data_root))
        init_default_scope(cfg.default_scope)
        cfg.train_dataloader.batch_size = self.batch
        if name == STOCK:
            stock = peer_config(STOCK)
            cfg.model, cfg.optim_wrapper = stock.model, stock.optim_wrapper
        return cfg


class _Trainer:
    def __init__(self, name: str, speedups: Speedups, setup: Setup) -> None:
        MMLogger.get_instance("benchmark", log_level="ERROR")
        torch.set_num_threads(setup.threads)
        cfg, on_gpu = setup.config(name), torch.cuda.is_available()
        if speedups.amp:
            use_mixed_precision(cfg)
        loader = {**cfg.train_dataloader, "num_workers": 0, "persistent_workers": False, "pin_memory": on_gpu}
        self.batch = next(iter(Runner.build_dataloader(loader, seed=0)))
        self.model = MODELS.build(cfg.model).to("cuda" if on_gpu else "cpu")
        self.model.init_weights()
        self.optimizer = build_optim_wrapper(self.model, cfg.optim_wrapper)
        if name != STOCK:
            torch.backends.cudnn.benchmark = cfg.env_cfg.cudnn_benchmark
            tuning.keep_freed_memory()
        self.is_compiled = speedups.compile
        mode = "reduce-overhead" if speedups.compile else None
        self.replayed = ReplayedBackbone(self.model.backbone, mode, notify) if speedups.replay else None
        if mode and not self.replayed:
            compile_parts(self.model.backbone, mode=mode)
        self.idle_bytes = psutil.Process().memory_info().rss

    def seconds_a_step(self) -> float:
        steps, start = _GPU_STEPS if torch.cuda.is_available() else 1, time.perf_counter()
        for _ in range(steps):
            if self.is_compiled:  # the call imports the compiler, whose memory would count as the model's
                torch.compiler.cudagraph_mark_step_begin()
            if self.replayed:
                self.replayed.begin_step()
            losses = self.model.train_step(dict(self.batch), self.optimizer)
        losses["loss"].item()  # it waits for the GPU
        return (time.perf_counter() - start) / steps

    def is_replayed(self) -> bool:
        return bool(self.replayed and self.replayed.recorded)

    def peak_megabytes(self) -> int:
        """On a CPU, above what the process held before its first step."""
        if torch.cuda.is_available():
            return torch.cuda.max_memory_reserved() >> 20
        return (_peak_bytes() - self.idle_bytes) >> 20


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


_trainer = cache(_Trainer)


def _ask(method: str, name: str, speedups: Speedups, setup: Setup) -> Any:
    with redirect_stdout(sys.stderr):
        return getattr(_trainer(name, speedups, setup), method)()


def _loader_row(name: str, setup: Setup) -> dict[str, Any]:
    cfg = setup.config(name)
    workers = cfg.train_dataloader.num_workers
    loader = Runner.build_dataloader({**cfg.train_dataloader, "sampler": {"type": "InfiniteSampler"}}, seed=0)
    times = [time.perf_counter() for _ in islice(loader, 1 + _LOADER_BATCHES * max(1, workers))]
    # By whole rounds of the workers, whose batches arrive together.
    step = max(1, workers)
    return timing_row(
        name,
        "loader",
        workers,
        setup.batch,
        [(b - a) / step for a, b in zip(times[::step], times[step::step], strict=False)],
    )


def _compare(contenders: list[tuple[str, Speedups]], setup: Setup, rounds: int) -> list[dict[str, Any]]:
    with ExitStack() as stack:
        spawning = multiprocessing.get_context("spawn")
        pools = {one: stack.enter_context(ProcessPoolExecutor(1, spawning)) for one in contenders}

        def ask_in_turn(method: str) -> list[Any]:
            return [pool.submit(_ask, method, *one, setup).result() for one, pool in pools.items()]

        for started in [pool.submit(_ask, "is_replayed", *one, setup) for one, pool in pools.items()]:
            started.result()  # all processes import and build at the same time
        turns = [ask_in_turn("seconds_a_step") for _ in range(_WARM_UP_TURNS + rounds)]
        peaks, replays = ask_in_turn("peak_megabytes"), ask_in_turn("is_replayed")
    runtime, rows = "pytorch-cuda" if torch.cuda.is_available() else "pytorch", []
    for (name, speedups), seconds, peak, is_replayed in zip(
        contenders, zip(*turns, strict=True), peaks, replays, strict=True
    ):
        row = timing_row(name, runtime, setup.threads, setup.batch, seconds[_WARM_UP_TURNS:])
        row |= {"flags": speedups._replace(replay=is_replayed).flags(), "peak_memory_mb": peak}
        if torch.cuda.is_available():
            row["first_turn_s"] = round(seconds[0] * _GPU_STEPS)
        rows.append(row)
    for row in rows:
        row["rate_ratio"] = round(rows[-1]["median_ms"] / row["median_ms"], 2)
    return [*rows, _loader_row(contenders[0][0], setup)]


def compare_training(
    task: str, data_root: str | None, batch: int | None, threads: int, rounds: int, variants: list[Speedups]
) -> list[dict[str, Any]]:
    """Times each of our models with each of the `variants`. Without `data_root`, the data is generated.

    `rate_ratio` is a row's rate over that of the last model. Stock Lite-HRNet always runs as its config says.
    """
    if any(one.compile for one in variants):
        tuning.require_compilable(Config())
    if any(one.replay for one in variants) and not torch.cuda.is_available():
        raise UserError("--replay needs a CUDA GPU")
    group = GROUPS[task]
    batch = batch or group.batch * (4 if torch.cuda.is_available() else 1)
    contenders = [(name, one) for name in group.configs for one in ([Speedups()] if name == STOCK else variants)]
    with tempfile.TemporaryDirectory() as folder:
        if not data_root:
            group.write_data(Path(folder), batch)
        return _compare(contenders, Setup(data_root or folder, batch, threads), rounds)
