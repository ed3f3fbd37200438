"""Scoring an exported gesture model."""

from typing import Any

import torch
from mmaction.registry import MODELS

from mmgp.codecs.normalising import normalised
from mmgp.tasks.exported import ExportedModel


@MODELS.register_module()
class ExportedGestureModel(ExportedModel):
    """Runs the model file or ONNX file `source` on `runtime`."""

    def __init__(self, source: str, runtime: str = "auto") -> None:
        super().__init__(source, "gesture", runtime)

    def test_step(self, data: Any) -> list:
        card = self.network.card
        clips = [clip[0].permute(1, 2, 3, 0).contiguous().numpy() for clip in data["inputs"]]
        logits = torch.from_numpy(self.network.run(normalised(clips, card.mean, card.std)))
        for sample, scores in zip(data["data_samples"], logits.softmax(1), strict=True):
            sample.set_pred_score(scores)
            sample.set_pred_label(scores.argmax(0, keepdim=True))
        return data["data_samples"]
