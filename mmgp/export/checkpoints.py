"""Converts a training checkpoint to a model that our runtimes can run."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from onnx import numpy_helper
from torch import Tensor, nn

from mmgp.errors import UserError, notify
from mmgp.export.pytorch import untrained_module
from mmgp.export.stored_config import stored_config
from mmgp.export.verification import checked_against_training
from mmgp.models.cards import Card, PoseCard
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import parsed_graph
from mmgp.runtime.runtimes import run_on_cpu
from mmgp.runtime.sessions import Run
from mmgp.tasks.task import TASKS, task_of
from mmgp.tasks.tracing import graph_of
from mmgp.tasks.weights import (
    GRAPH_KEY,
    PROBE_FAILURE_KEY,
    PROBE_KEY,
    answer_to_probe,
    built_on_cpu,
    card_in,
    load_strictly,
    weights_of,
)
from mmgp.training.configs import load_config
from mmgp.training.runner import blaming_config
from mmgp.upstream.checkpoints import CONFIG_TEXT_KEY, load_from_local, meta_of, read_meta

_PUBLISHED_NAME = re.compile(r"(coco|mpii)[_-](\d+)x(\d+)")


def _published_config(path: Path, weights: Mapping[str, Any]) -> Config:
    """Returns a config for a published Lite-HRNet.

    It has no card, but its name gives the dataset and the input size.
    """
    named = _PUBLISHED_NAME.search(path.name)
    if not named or "udp" in path.name or "backbone.stage0.0.layers.0.depthwise_convs.0.conv.weight" not in weights:
        raise UserError(
            f"{path}: was not trained with mmgp and is not a published Lite-HRNet, so its input size and labels "
            "are unknown; give its --config"
        )
    depth = 30 if any(name.startswith("backbone.stage0.2.") for name in weights) else 18
    backbone = {"type": "ACWHRNet", "depth": depth, "acm": False, "csc": False, "ca": False}
    base = {"coco": "acw_hrnet18_coco_256x192", "mpii": "acw_hrnet18_mpii_256x256"}[named[1]]
    return load_config(base, options={"input_size": (int(named[3]), int(named[2])), "model.backbone": backbone})


def configured_card(cfg: Config, metainfo: dict[str, Any] | None = None) -> PoseCard:
    from mmgp.pose.description import configured_metainfo, is_top_down, pose_card

    if cfg.default_scope != "mmpose" or not is_top_down(cfg):
        raise UserError(
            f"{cfg.filename or 'the checkpoint'}: only top-down models with a heatmap or SimCC head can be run"
        )
    with DefaultScope.overwrite_default_scope("mmpose"):
        return pose_card(cfg, metainfo or configured_metainfo(cfg))


class _Checkpoint:
    """What a checkpoint, and the user's config if there is one, say about the model."""

    def __init__(self, path: Path, config: Config | None) -> None:
        self.path = path
        self.given_config = config
        content = load_from_local(path)
        self.weights = weights_of(content)
        self.meta = meta_of(content)
        self.stored_card = card_in(self.meta, str(path))

    @cached_property
    def config(self) -> Config | None:
        import mmgp.pose  # noqa: F401

        if self.given_config or not self.meta.get("dataset_meta"):
            return self.given_config
        return stored_config(self.meta.get(CONFIG_TEXT_KEY), self.path)

    @cached_property
    def card(self) -> Card:
        # Format 1 had no codec for SimCC, and no order of colours, since it could not run such models.
        if self.stored_card and (self.stored_card.has_named_tensors or not self.stored_card.was_format_1):
            return self.stored_card
        return configured_card(self.config or _published_config(self.path, self.weights), self.meta.get("dataset_meta"))

    @cached_property
    def trained_model(self) -> nn.Module:
        if self.config is None:
            raise UserError(f"{self.path}: is not one of mmgp's own networks, so give its config with --config")
        if self.config.get("shape_from_data"):
            self.config.model.head.out_channels = len(self.card.labels)
        with blaming_config(self.config, "model"):
            model = built_on_cpu(self.config)
        load_strictly(model, self.weights, str(self.path))
        return model

    @cached_property
    def answer(self) -> Tensor | None:
        """The trained model's output for the probe, or None if only its card is known."""
        if torch.is_tensor(answer := self.meta.get(PROBE_KEY)):
            return answer
        if not isinstance(self.card, PoseCard) or self.config is None:
            if failure := self.meta.get(PROBE_FAILURE_KEY):  # it has code of its own, which its card does not describe
                raise UserError(f"{self.path}: cannot be exported, since it did not run on the CPU ({failure})")
            return None
        with blaming_config(self.config, "model", "cannot be run on the CPU"):
            return answer_to_probe(task_of(self.config), self.trained_model, self.card)

    def checked(self, model: Model, run: Run | None = None) -> Model:
        run = run or run_on_cpu(model, "auto", 1, "float32")
        if self.answer is not None:
            checked_against_training(run, self.answer, model.card, self.path)
        return model

    def as_gesture_graph(self) -> Model:
        from mmgp.gesture.kinds import kind_of_card

        module = untrained_module(self.card)
        load_strictly(module, self.weights, str(self.path))
        kind = kind_of_card(self.card)
        model = Model(self.card, {}, str(self.path), kind.graph_of(module, self.card))
        return self.checked(model, kind.runner_of(model, "auto", "float32"))

    def as_our_network(self) -> Model:
        floats = {name: tensor for name, tensor in self.weights.items() if tensor.is_floating_point()}
        tensors = {name: tensor.float().contiguous().numpy() for name, tensor in floats.items()}
        return self.checked(Model(self.card, tensors, str(self.path)))

    def _stored_graph_with_weights(self) -> bytes:
        model = parsed_graph(self.meta[GRAPH_KEY].numpy().tobytes(), self.path)
        for end in model.graph.input[1:]:
            if (tensor := self.weights.get(end.name.removeprefix("model."))) is None:
                raise UserError(f"{self.path}: lacks the tensor {end.name} of its own graph; give its --config")
            model.graph.initializer.append(numpy_helper.from_array(tensor.contiguous().numpy(), end.name))
        del model.graph.input[1:]
        return model.SerializeToString()

    def as_detector(self) -> Model:
        if not torch.is_tensor(self.meta.get(GRAPH_KEY)):
            raise UserError(f"{self.path}: holds no graph of its detector, so give its config")
        return self.checked(Model(self.card, {}, str(self.path), self._stored_graph_with_weights()))

    def as_graph(self, card: PoseCard) -> Model:
        if torch.is_tensor(self.meta.get(GRAPH_KEY)) and not self.given_config:
            graph = self._stored_graph_with_weights()
        else:
            model = self.trained_model
            graph = graph_of(TASKS["mmpose"], model, card)
        return self.checked(Model(card.model_copy(update={"architecture": None}), {}, str(self.path), graph))


def has_card(path: Path) -> bool:
    """Returns whether mmgp has trained this checkpoint, so that it needs no config."""
    return card_in(read_meta(path), str(path)) is not None


def model_from_checkpoint(path: Path, config: Config | None = None) -> Model:
    """Returns the model as one of our own networks, if that reproduces the trained model's output.

    Otherwise it returns an ONNX graph that does.
    """
    checkpoint = _Checkpoint(path, config)
    card = checkpoint.card
    if card.task == "detector":
        return checkpoint.as_detector()
    if not isinstance(card, PoseCard):
        return checkpoint.as_our_network() if card.has_named_tensors else checkpoint.as_gesture_graph()
    if card.codec is None:
        raise UserError(f"{path}: only top-down models with a heatmap or SimCC head can be run")
    if card.architecture:
        try:
            return checkpoint.as_our_network()
        except UserError:
            if checkpoint.answer is None:
                raise
            notify(f"{path}: differs from the network that the engine knows, so it runs as an ONNX graph.")
    return checkpoint.as_graph(card)
