"""A model in PyTorch: the reference for exports, and the CUDA runtime."""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmgp.arrays import Floats
from mmgp.errors import UserError
from mmgp.hooks.weights import require_match
from mmgp.models.architecture import BRANCH_CHANNELS
from mmgp.models.cards import GestureCard, PoseCard
from mmgp.models.model_file import Model

_LARGEST_BATCH = 16


class _PoseModule(nn.Module):
    def __init__(self, card: PoseCard) -> None:
        from mmgp.pose import ACWHRNet

        super().__init__()
        assert card.architecture is not None
        self.backbone = ACWHRNet(**card.architecture.model_dump())
        self.head = nn.ModuleDict({"final_layer": nn.Conv2d(BRANCH_CHANNELS[0], len(card.keypoints), 1)})

    def forward(self, crops: Tensor) -> Tensor:
        return self.head["final_layer"](self.backbone(crops)[0])


class _GestureModule(nn.Module):
    def __init__(self, card: GestureCard) -> None:
        from mmgp.gesture import C3DCBAMLSTM

        super().__init__()
        whole = C3DCBAMLSTM(len(card.classes), card.input_shape[1:], **card.architecture.model_dump())
        self.backbone, self.neck, self.cls_head = whole.backbone, getattr(whole, "neck", None), whole.cls_head

    def forward(self, clips: Tensor) -> Tensor:
        features = self.backbone(clips)
        return self.cls_head(self.neck(features)[0] if self.neck else features)


def untrained_module(card: PoseCard | GestureCard) -> nn.Module:
    """From a normalised batch to heatmaps or logits, with a checkpoint's names."""
    return _PoseModule(card) if isinstance(card, PoseCard) else _GestureModule(card)


def torch_module(model: Model) -> nn.Module:
    module, tensors = untrained_module(model.card), {name: torch.tensor(array) for name, array in model.tensors.items()}
    require_match(module, tensors, model.source)
    module.load_state_dict(module.state_dict() | tensors)
    return module.eval().requires_grad_(False)


def model_of(module: nn.Module, card: PoseCard | GestureCard) -> Model:
    state = module.state_dict()
    return Model(
        card, {name: t.cpu().contiguous().numpy() for name, t in state.items() if t.is_floating_point()}, "the model"
    )


class CudaGraphs:
    """Replays the network as one CUDA graph in half precision. A batch is padded to a power of two."""

    def __init__(self, model: Model) -> None:
        if not torch.cuda.is_available():
            raise UserError("the cuda runtime needs a GPU that PyTorch can use")
        self.module, self.shape = torch_module(model).cuda(), model.card.input_shape
        self.graphs: dict[int, tuple[Any, Tensor, Tensor]] = {}
        self.lock = threading.Lock()

    def _forward(self, batch: Tensor) -> Tensor:
        # Autocast keeps BatchNorm's statistics and the softmax in float32.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            return self.module(batch).float()

    def _capture(self, size: int) -> tuple[Any, Tensor, Tensor]:
        inputs, graph, side = torch.zeros(size, *self.shape, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # cuDNN chooses its algorithms, which cannot happen during a capture
            for _ in range(3):
                self._forward(inputs)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            outputs = self._forward(inputs)
        return graph, inputs, outputs

    def _replay(self, batch: Floats) -> Floats:
        size = 1 << (len(batch) - 1).bit_length()
        if size not in self.graphs:
            self.graphs[size] = self._capture(size)
        graph, inputs, outputs = self.graphs[size]
        inputs[: len(batch)] = torch.from_numpy(np.ascontiguousarray(batch))
        graph.replay()
        result = outputs[: len(batch)]
        if not result.isfinite().all():  # beyond half precision's range
            result = self.module(inputs[: len(batch)])
        return result.cpu().numpy()

    def __call__(self, batch: Floats) -> Floats:
        with self.lock, torch.no_grad():
            return np.concatenate(
                [self._replay(batch[i : i + _LARGEST_BATCH]) for i in range(0, len(batch), _LARGEST_BATCH)]
            )
