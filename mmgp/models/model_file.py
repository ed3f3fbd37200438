"""The `.mmgp` model file: safetensors, with the model's card in its metadata. It is data, and holds no code."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.writing import write_whole
from mmgp.models import cards
from mmgp.models.weights import Weights


class Model(NamedTuple):
    card: cards.PoseCard | cards.GestureCard
    tensors: Mapping[str, NDArray]  # under PyTorch's names
    source: str

    def weights(self) -> Weights:
        return Weights(self.tensors, self.source)


def card_from_metadata(metadata: Mapping[str, str], path: PathLike) -> cards.Card:
    if cards.KEY not in metadata:
        raise UserError(f"{path}: was not written by `mmgp export`, so it does not say what model it is")
    try:
        return cards.read_card(json.loads(metadata[cards.KEY]), str(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}: its description of the model is damaged") from error


def checked_model(card: cards.Card, tensors: Mapping[str, NDArray], source: str) -> Model:
    if isinstance(card, cards.DetectorCard) or card.architecture is None or getattr(card, "codec", True) is None:
        raise UserError(f"{source}: only ACWHRNet or Lite-HRNet with a plain heatmap head, and C3DCBAMLSTM, can be run")
    return Model(card, tensors, source)


def write_model_file(path: PathLike, model: Model) -> None:
    write_whole(path, save(dict(model.tensors), {cards.KEY: model.card.model_dump_json()}))


def read_model_file(path: PathLike) -> Model:
    try:
        with safe_open(path, "numpy") as file:
            card = card_from_metadata(file.metadata() or {}, path)
            return checked_model(card, {name: file.get_tensor(name) for name in file.keys()}, str(path))  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise UserError(f"{path}: not a model file, or cut off") from error
