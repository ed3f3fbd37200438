"""How a keypoint model is fitted to its data, described in a card, and exported."""

import copy
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from torch import Tensor, nn

from mmgp.errors import UserError
from mmgp.files.problems import refuse_fatal
from mmgp.files.reading import validated
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.keypoints.network import KeypointNetwork, set_prediction
from mmgp.gesture.keypoints.transforms import LoadKeypoints
from mmgp.gesture.kind import GestureKind
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.models.model_file import Model
from mmgp.runtime.sessions import Run
from mmgp.runtime.stepping import INPUTS, OUTPUTS, SteppingNetwork
from mmgp.tasks.settings import dataset_arguments, pipeline_steps
from mmgp.tasks.tracing import traced_graph
from mmgp.teaching.lesson import Lesson
from mmgp.teaching.teach import card_fields
from mmgp.teaching.two_hands import with_needed_hands


class _OneStep(nn.Module):
    """The network as prediction runs it. Its tensors have the names of a checkpoint's."""

    def __init__(self, card: KeypointsCard) -> None:
        super().__init__()
        self.network = KeypointNetwork(card)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, state = self.network.with_state(features[:, None], state)
        return outputs[:, 0], state


class KeypointsKind(GestureKind):
    """Answers for KeypointCBAMLSTM."""

    card_type = KeypointsCard
    model_type = "KeypointCBAMLSTM"
    loading_step = "LoadKeypoints"
    mirroring_step = "LoadKeypoints"
    example_config = "cbam_lstm_keypoints_custom"
    options = ("pose_model", "detector", "rate", "held", "description")

    def set_option(self, cfg: Config, name: str, value: Any) -> None:
        if name == "held":
            cfg.held = [str(one) for one in (value if isinstance(value, list | tuple) else [value])]
        elif name in ("rate", "description"):
            cfg.model.description = dict(value) if name == "description" else {**cfg.model.description, "rate": value}
            for step in pipeline_steps(cfg, self.loading_step):
                step["description"] = copy.deepcopy(cfg.model.description)
        else:
            for step in pipeline_steps(cfg, self.loading_step):
                step[name] = str(value)

    def input_options(self, card: KeypointsCard) -> dict[str, Any]:
        return {"description": card.model_dump(mode="json", exclude={"held_out", "pose_model", "detector"})}

    def fit_to_data(self, cfg: Config) -> None:
        """The train split says which keypoints there are, which classes are held shapes, and what a mirror does."""
        step = {**pipeline_steps(cfg, self.loading_step, ("train",))[0], "is_fitted": False}
        arguments = dataset_arguments(cfg, "train")
        arguments.update(
            strict=False, pipeline=[LoadKeypoints(**{name: step[name] for name in step.keys() - {"type"}})]
        )
        dataset = GestureDataset(**arguments)
        refuse_fatal(dataset.report.problems)
        loader = dataset.loader
        assert isinstance(loader, LoadKeypoints)
        held, classes = cfg.get("held"), dataset.classes
        if unknown := [name for name in held or () if name not in classes]:
            raise UserError(f"held: {unknown[0]!r} is not one of the classes {classes}")
        examples, subject, two_handed = with_needed_hands(loader.examples, loader.reader.subject)
        has_stated_mirrors = dataset.either_hand or dataset.symmetric or dataset.flip_pairs is not None
        lesson = Lesson(
            examples,
            classes,
            subject,
            loader.card.rate,
            None if held is None else {name: name in held for name in classes},
            super().mirrors(cfg, dataset) if has_stated_mirrors else None,
        )
        self.set_option(
            cfg, "description", card_fields(lesson, classes, two_handed) | {"threshold": loader.card.threshold}
        )
        for step in pipeline_steps(cfg, self.loading_step, ("train",)):
            step["mirrors"] = list(lesson.mirrors.items())  # a config's keys must be Python names

    def mirrors(self, cfg: Config, dataset: GestureDataset) -> dict[str, str]:
        return dict(pipeline_steps(cfg, self.loading_step, ("train",))[0].get("mirrors") or {})

    def describe(self, cfg: Config, dataset: GestureDataset) -> KeypointsCard:
        if not isinstance(dataset.loader, LoadKeypoints):
            raise UserError("a KeypointCBAMLSTM needs pipelines that start with LoadKeypoints")
        fields = {**cfg.model.description, **dataset.loader.reader.references, "held_out": dataset.report.held_out}
        return validated(KeypointsCard, fields, f"{cfg.filename}: its model")

    def input_shape(self, cfg: Config) -> tuple[int, ...]:
        return validated(KeypointsCard, cfg.model.description, f"{cfg.filename}: its model").input_shape

    def bare_network(self, card: KeypointsCard) -> nn.Module:
        return _OneStep(card)

    def graph_of(self, module: Any, card: KeypointsCard) -> bytes:
        shapes = (1, card.input_shape[1]), (1, sum(module.network.state_sizes))
        return traced_graph(
            module, shapes[0], (*INPUTS, *OUTPUTS), dynamic=False, state_shape=shapes[1]
        ).SerializeToString()

    def runner_of(self, model: Model, runtime: str, precision: str) -> Run:
        network = SteppingNetwork(model.graph or b"", model.source)
        return lambda batch: np.array([network.from_start(features) for features in batch])

    def predict_exported(self, run: Run, card: KeypointsCard, data: Any) -> None:
        for inputs, sample in zip(data["inputs"], data["data_samples"], strict=True):
            set_prediction(sample, torch.from_numpy(run(inputs.numpy())[0]), card)
