"""How a person model is configured, described in a card, and exported."""

from collections import OrderedDict
from typing import Any

import numpy as np
from mmengine.config import Config
from torch import nn

from mmgp.codecs.person_features import CLEAR_MOVE, moving_span, row_length
from mmgp.codecs.person_observations import wrist_travel
from mmgp.errors import UserError
from mmgp.gesture.calibration import gesture_clips, longest_burst, of_slightest_class
from mmgp.gesture.data.dataset import GestureDataset
from mmgp.gesture.kind import ClipKind
from mmgp.gesture.person.network import PersonC3DCBAMLSTM
from mmgp.gesture.person.transforms import LoadPerson
from mmgp.models.cards.person import PersonCard, PersonSpotting
from mmgp.tasks.settings import pipeline_steps


class PersonKind(ClipKind):
    """Answers for PersonC3DCBAMLSTM."""

    card_type = PersonCard
    model_type = "PersonC3DCBAMLSTM"
    loading_step = "LoadPerson"
    mirroring_step = "MirrorPerson"
    example_config = "c3d_cbam_lstm_person_custom"
    options = ("clip_shape", "pose_model", "detector")
    graph_input = "people"

    def set_option(self, cfg: Config, name: str, value: Any) -> None:
        if name == "clip_shape":
            return super().set_option(cfg, name, value)
        for step in pipeline_steps(cfg, self.loading_step):
            step[name] = str(value)

    def own_card_fields(self, cfg: Config, dataset: GestureDataset) -> dict[str, Any]:
        """Its window is the time in which the arms move, however long the clips are."""
        if not isinstance(dataset.loader, LoadPerson):
            raise UserError("a PersonC3DCBAMLSTM needs pipelines that start with LoadPerson")
        clips = gesture_clips(dataset)
        seconds = [max(0.1, float(np.diff(moving_span(clip))[0])) for own in clips for clip in own]
        travel = of_slightest_class([wrist_travel(clip)[1].max() for clip in own] for own in clips)
        window = round(float(np.median(seconds)), 3)
        spotting = PersonSpotting(
            least_wrist_travel=float(np.clip(travel / 2, CLEAR_MOVE / 2, CLEAR_MOVE)),
            longest_burst=longest_burst(seconds, window),
        )
        return {"clip_seconds": window, "spotting": spotting, **dataset.loader.references}

    def sample_shape(self, frames: int, height: int, width: int) -> tuple[int, ...]:
        return frames, row_length((width, height))

    def bare_network(self, card: PersonCard) -> nn.Module:
        whole = PersonC3DCBAMLSTM(len(card.classes), card.clip_shape)
        return nn.Sequential(OrderedDict(backbone=whole.backbone, cls_head=whole.cls_head))
