"""What each kind of gesture model answers for training, testing and exporting."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from mmengine.config import Config
from torch import nn

from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.gesture.calibration import with_rejection
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.models.cards import GestureCard
from mmgp.models.cards.gesture import ClipCard
from mmgp.models.model_file import Model
from mmgp.predict.gesture.references import expected_models
from mmgp.runtime.runtimes import run_model, thread_count
from mmgp.runtime.sessions import Run
from mmgp.tasks.settings import pipeline_steps, whole_numbers
from mmgp.tasks.tracing import traced_graph


class GestureKind(ABC):
    """A config is of the kind whose `loading_step` its pipelines have."""

    card_type: ClassVar[type[GestureCard]]
    model_type: ClassVar[str]  # the registered name of its network
    loading_step: ClassVar[str]  # the registered name of the first step of its pipelines
    mirroring_step: ClassVar[str]
    example_config: ClassVar[str]  # for messages
    options: ClassVar[tuple[str, ...]]  # those that stand for several settings

    @abstractmethod
    def set_option(self, cfg: Config, name: str, value: Any) -> None:
        """Changes all the settings that one of `options` stands for."""

    @abstractmethod
    def input_options(self, card: Any) -> dict[str, Any]:
        """The values of `options` with which a config prepares its clips as they were for this trained model."""

    def find_other_models(self, cfg: Config, card: Any, folder: Path) -> None:
        """Points the config at the other models that this one was trained with. They may be in `folder`."""
        step = pipeline_steps(cfg, self.loading_step)[-1]
        found = expected_models(card, step.get("pose_model"), step.get("detector"), folder)
        for name, source in zip(("pose_model", "detector"), found, strict=True):
            if source:
                self.set_option(cfg, name, source)

    def fit_to_data(self, cfg: Config) -> None:
        """Completes a config whose classes are known, with whatever else this kind takes from the train split."""
        return None

    def mirrors(self, cfg: Config, dataset: GestureDataset) -> dict[str, str]:
        """For each class that is mirrored in training, the class of its mirror image."""
        pairs = zip(dataset.classes, dataset.mirror_labels, strict=True)
        return {name: dataset.classes[label] for name, label in pairs if label is not None}

    @abstractmethod
    def describe(self, cfg: Config, dataset: GestureDataset) -> GestureCard:
        """The card of the config's model, trained on this dataset."""

    def calibrated(self, card: Any, model: nn.Module) -> GestureCard:
        """The card for a checkpoint, with whatever the model has measured in its latest steps."""
        return card

    @abstractmethod
    def input_shape(self, cfg: Config) -> tuple[int, ...]:
        """The shape of one sample, as the network takes it."""

    def resize_input(self, cfg: Config, sample: tuple[int, ...]) -> tuple[int, ...]:
        """For `mmgp flops --input-shape`: fits the model to that shape, and returns the shape that it then takes."""
        return sample

    @abstractmethod
    def bare_network(self, card: Any) -> nn.Module:
        """The untrained module that is exported, whose tensors have the names of a checkpoint's."""

    @abstractmethod
    def graph_of(self, module: nn.Module, card: Any) -> bytes:
        """Such a module as ONNX."""

    @abstractmethod
    def runner_of(self, model: Model, runtime: str, precision: str) -> Run:
        """Runs an exported model on a batch of the card's `input_shape`."""

    @abstractmethod
    def predict_exported(self, run: Run, card: Any, data: Any) -> None:
        """Gives the data samples of a loader's batch the scores of an exported model."""


class ClipKind(GestureKind):
    """What the two kinds that name one whole clip at a time have in common."""

    graph_input: ClassVar[str]  # the name of the input of its ONNX graph

    def graph_of(self, module: nn.Module, card: ClipCard) -> bytes:
        return traced_graph(module, (2, *card.input_shape), (self.graph_input, "logits")).SerializeToString()

    def runner_of(self, model: Model, runtime: str, precision: str) -> Run:
        return run_model(model, runtime, thread_count(None), precision)

    def network_batch(self, packed: np.ndarray, card: Any) -> np.ndarray:
        """From a batch as the pipeline packs it to what an exported model takes."""
        return packed

    def predict_exported(self, run: Run, card: ClipCard, data: Any) -> None:
        logits = torch.from_numpy(run(self.network_batch(torch.cat(data["inputs"]).numpy(), card)))
        for sample, scores in zip(data["data_samples"], logits.softmax(1), strict=True):
            sample.set_pred_score(scores)
            sample.set_pred_label(scores.argmax(0, keepdim=True))

    def set_option(self, cfg: Config, name: str, value: Any) -> None:
        assert name == "clip_shape"
        shape = whole_numbers(value, 3, "clip_shape takes frames,height,width, such as 16,56,56")
        cfg.clip_shape = cfg.model.clip_shape = shape
        for step in pipeline_steps(cfg, self.loading_step):
            step["clip_shape"] = shape

    def input_options(self, card: ClipCard) -> dict[str, Any]:
        return {"clip_shape": card.clip_shape}

    def resize_input(self, cfg: Config, sample: tuple[int, ...]) -> tuple[int, ...]:
        if "clip_shape" not in cfg.model:  # one of MMAction2's own models
            return sample
        frames = sample[1] if len(sample) == 4 else cfg.model.clip_shape[0]
        self.set_option(cfg, "clip_shape", (frames, *sample[-2:]))
        return self.input_shape(cfg)

    def input_shape(self, cfg: Config) -> tuple[int, ...]:
        if "clip_shape" not in cfg.model:
            raise UserError(f"{cfg.filename}: its model states no clip_shape")
        return self.sample_shape(*cfg.model.clip_shape)

    @abstractmethod
    def sample_shape(self, frames: int, height: int, width: int) -> tuple[int, ...]:
        """The shape of one sample for this `clip_shape`."""

    def clip_shape(self, cfg: Config) -> tuple[int, ...]:
        shape = tuple(cfg.model.get("clip_shape", (30, 112, 112)))
        of_steps = (tuple(step["clip_shape"]) for step in pipeline_steps(cfg, self.loading_step))
        if {tuple(cfg.get("clip_shape", shape)), *of_steps} != {shape}:
            raise UserError(
                f"clip_shape must be the same in the model and every {self.loading_step}; "
                "--cfg-options clip_shape=T,H,W sets all"
            )
        return shape

    @abstractmethod
    def own_card_fields(self, cfg: Config, dataset: GestureDataset) -> dict[str, Any]:
        """The fields of the card that only this kind has or measures."""

    def describe(self, cfg: Config, dataset: GestureDataset) -> GestureCard:
        frames, height, width = self.clip_shape(cfg)
        fields = {"input_size": (width, height), "clip_frames": frames, "classes": dataset.classes}
        fields |= self.own_card_fields(cfg, dataset) | {"held_out": dataset.report.held_out}
        return validated(self.card_type, fields, f"{cfg.filename}: its model")

    def calibrated(self, card: ClipCard, model: nn.Module) -> GestureCard:
        recent = getattr(model.get_submodule("cls_head"), "recent", ())
        return card.model_copy(update={"spotting": with_rejection(card.spotting, recent)})
