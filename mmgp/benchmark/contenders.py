"""The networks of `mmgp benchmark pose` and `gesture`, with random weights, on each runtime."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.utils.flop_counter import FlopCounterMode

from mmgp.benchmark.peers import peer_config
from mmgp.export.detectors import traced_graph
from mmgp.export.pytorch import CudaGraphs, model_of, untrained_module
from mmgp.models.cards import GestureArchitecture, GestureCard, PoseCard
from mmgp.models.model_file import Model
from mmgp.runtime import runtimes
from mmgp.runtime.runtimes import Run
from mmgp.training.configs import load_config

_POSE_SHAPE, _TSM_SHAPE = (3, 256, 192), (8, 3, 224, 224)


class _Stock(nn.Module):
    """A stock model from its input to its head's output, as one tensor."""

    def __init__(self, name: str) -> None:
        super().__init__()
        cfg = peer_config(name)
        with DefaultScope.overwrite_default_scope(cfg.default_scope):
            self.model = revert_sync_batchnorm(MODELS.build(cfg.model))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 5:
            return self.model.cls_head(self.model.backbone(x.flatten(0, 1)), x.shape[1])
        outputs = self.model._forward(x)
        return torch.cat(outputs, dim=-1) if isinstance(outputs, tuple) else outputs


def _settled(module: nn.Module, shape: tuple[int, ...]) -> nn.Module:
    """With real BatchNorm statistics: without them values vanish into denormal numbers, which are slow."""
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(2, *shape))
    return module.eval().requires_grad_(False)


def _without_batch_norm(module: nn.Module) -> nn.Module:
    for parent in list(module.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if type(conv) in (nn.Conv2d, nn.Conv3d) and isinstance(norm, nn.modules.batchnorm._BatchNorm):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))  # type: ignore[type-var]
                setattr(parent, norm_name, nn.Identity())
    return module


@contextmanager
def _fixed_pooling_sizes() -> Iterator[None]:
    """Stock Lite-HRNet pools to a traced size, which ONNX cannot express."""
    stock = nn.functional.adaptive_avg_pool2d

    def pool(x: Tensor, size: Any) -> Tensor:
        return stock(x, size if isinstance(size, int) else (int(size[0]), int(size[1])))

    with patch.object(nn.functional, "adaptive_avg_pool2d", pool):
        yield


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


@dataclass
class Contender:
    name: str
    module: nn.Module
    shape: tuple[int, ...]
    model: Model | None = None  # only ours have one
    _graphs: dict[int, bytes] = field(default_factory=dict)

    def macs(self) -> int:
        """Of convolutions and matrix products."""
        with FlopCounterMode(display=False) as counter:
            copy.deepcopy(self.module).to("meta")(torch.empty(1, *self.shape, device="meta"))
        return counter.get_total_flops() // 2

    def _graph(self, batch: int) -> bytes:
        """Ours as it is exported, and a peer's with all its shapes fixed."""
        key = 0 if self.model else batch
        if key not in self._graphs and self.model:
            self._graphs[key] = runtimes.onnx_graph(self.model)
        elif key not in self._graphs:
            with _fixed_pooling_sizes():
                self._graphs[key] = traced_graph(
                    self.module, (batch, *self.shape), ("input", "output"), dynamic=False
                ).SerializeToString()
        return self._graphs[key]

    def settings(self, runtime: str, threads: int, batch: int) -> list[Run]:
        """The ways to run on `runtime`, of which the fastest counts. None, if it cannot."""
        if runtime in ("pytorch", "pytorch-cuda"):
            device, layouts = "cpu" if runtime == "pytorch" else "cuda", (True,) if self.model else (True, False)
            return [
                _eager(_without_batch_norm(copy.deepcopy(self.module)), threads, device, layout) for layout in layouts
            ]
        if runtime == "cuda":
            return [CudaGraphs(self.model)] if self.model else []
        if runtime == "engine":
            return (
                [runtimes.run_model(self.model, runtime, threads)]
                if self.model and self.model.card.task == "pose"
                else []
            )
        session: Callable[[int, int], Run] = {
            "onnxruntime": lambda cores, size: runtimes.on_onnxruntime(self._graph(size), cores),
            "openvino": lambda cores, size: runtimes.on_openvino(self._graph(size), cores, size),
        }[runtime]
        return [session(threads, batch), *([_one_by_one([session(1, 1) for _ in range(threads)])] if batch > 1 else [])]


def _ours(name: str, card: PoseCard | GestureCard) -> Contender:
    module = _settled(untrained_module(card), card.input_shape)
    return Contender(name, module, card.input_shape, model_of(module, card))


def _peer(name: str, shape: tuple[int, ...]) -> Contender:
    return Contender(name, _settled(_Stock(name), shape), shape)


def pose_contenders() -> list[Contender]:
    """The last one is the yardstick."""
    from mmgp.pose.description import configured_metainfo, pose_card

    cfg = load_config("acw_hrnet18_coco_256x192")
    ours = _ours("ACW-HRNet-18", pose_card(cfg, configured_metainfo(cfg)))
    return [ours, _peer("Lite-HRNet-18", _POSE_SHAPE), _peer("RTMPose-t", _POSE_SHAPE)]


def gesture_contenders() -> list[Contender]:
    cfg = load_config("c3d_cbam_lstm_jester12")
    frames, height, width = cfg.clip_shape
    facts: dict[str, Any] = {key: cfg.model.data_preprocessor[key] for key in ("mean", "std")} | {
        "classes": cfg.classes,
        "clip_seconds": 3,
    }
    paper, lite = (
        GestureCard(
            input_size=(width, height), clip_frames=frames, architecture=GestureArchitecture(trunk=trunk), **facts
        )  # type: ignore[arg-type]
        for trunk in ("paper", "lite")
    )
    return [_ours("C3D-CBAM-LSTM", paper), _ours("C3D-CBAM-LSTM lite", lite), _peer("TSM-MobileNetV2", _TSM_SHAPE)]
