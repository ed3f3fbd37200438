"""A model of ours in PyTorch, rebuilt from its card."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from mmgp.hooks.weights import load_strictly
from mmgp.models.architecture import BRANCH_CHANNELS
from mmgp.models.cards import Card, DetectorCard, GestureCard, PoseCard
from mmgp.models.model_file import Model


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
        whole = C3DCBAMLSTM(len(card.classes), card.clip_shape, **card.architecture.model_dump())
        self.backbone, self.neck, self.cls_head = whole.backbone, getattr(whole, "neck", None), whole.cls_head

    def forward(self, clips: Tensor) -> Tensor:
        features = self.backbone(clips)
        return self.cls_head(self.neck(features)[0] if self.neck else features)


def _person_module(card: GestureCard) -> nn.Module:
    from mmgp.gesture import PersonC3DCBAMLSTM

    whole = PersonC3DCBAMLSTM(len(card.classes), card.clip_shape)
    return nn.Sequential(OrderedDict(backbone=whole.backbone, cls_head=whole.cls_head))


def untrained_module(card: Card) -> nn.Module:
    """From a normalised batch to heatmaps or logits, with a checkpoint's names."""
    assert not isinstance(card, DetectorCard)
    if isinstance(card, PoseCard):
        return _PoseModule(card)
    return _person_module(card) if card.person else _GestureModule(card)


def torch_module(model: Model) -> nn.Module:
    module, tensors = untrained_module(model.card), {name: torch.tensor(array) for name, array in model.tensors.items()}
    load_strictly(module, tensors, model.source)
    return module.eval().requires_grad_(False)


def model_of(module: nn.Module, card: PoseCard | GestureCard) -> Model:
    state = module.state_dict()
    return Model(
        card, {name: t.cpu().contiguous().numpy() for name, t in state.items() if t.is_floating_point()}, "the model"
    )
