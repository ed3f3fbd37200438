"""Makes a model from examples, and keeps them in its file so that classes can be added later."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mmgp.codecs.background import BACKGROUND
from mmgp.codecs.keypoints.features import features_from_start
from mmgp.codecs.keypoints.subject import Subject
from mmgp.errors import UserError
from mmgp.models.cards.gesture import ModelReference
from mmgp.models.cards.keypoints import KeypointsCard
from mmgp.models.model_file import Model
from mmgp.teaching.examples import Example
from mmgp.teaching.lesson import Lesson
from mmgp.teaching.network import TaughtNetwork, trained_network
from mmgp.teaching.streams import StreamMaker
from mmgp.teaching.two_hands import with_needed_hands

RATE = 15.0  # ticks a second
_THRESHOLD = 0.4
_TICKS, _STEPS = 25_000, 1500  # for a few classes with a few examples each
_SHORTEST_WINDOW_S = 2.0
_LONGEST_WINDOW_S = 5.0
_POINTS, _TABLE = "examples.points", "examples.table"  # the table has each one's class, length and span


class Taught(NamedTuple):
    """A new model, with what it was made from."""

    model: Model
    lesson: Lesson
    network: TaughtNetwork


def card_fields(lesson: Lesson, classes: Sequence[str], two_handed: Sequence[str]) -> dict:
    """The fields of a card that follow from the examples alone."""
    subject = lesson.subject
    return {
        "classes": classes,
        "keypoints": subject.names,
        "dimensions": subject.dimensions,
        "two_hands": subject.two_hands,
        "two_handed": two_handed,
        "rate": lesson.rate,
        "held": [gesture.name for gesture in lesson.gestures if gesture.is_held],
        "clip_seconds": round(float(np.median(lesson.usual_seconds)), 3),
    }


def _as_tensors(examples: Sequence[Example], classes: Sequence[str]) -> dict[str, np.ndarray]:
    labels = {name: label for label, name in enumerate(classes)}  # background that is no class gets the next number
    table = [(labels.get(one.label, len(classes)), len(one.points), *(one.span or (0, 0))) for one in examples]
    return {
        _POINTS: np.concatenate([one.points for one in examples]).astype(np.float16),
        _TABLE: np.array(table, np.int32),
    }


def stored_examples(model: Model) -> list[Example]:
    """The examples that a model was taught. Those of a hand have room for the other hand."""
    card = model.card
    if not isinstance(card, KeypointsCard) or not {_POINTS, _TABLE} <= model.tensors.keys():
        raise UserError(f"{model.source}: holds no examples. Only a .mmgp file that `mmgp teach` wrote can be added to")
    points, table = model.tensors[_POINTS].astype(np.float32), model.tensors[_TABLE]
    has_shapes = table.shape[1:] == (4,) and points.shape == (
        table[:, 1].sum(),
        card.subject.point_count,
        card.dimensions,
    )
    if not has_shapes or table.min() < 0 or table[:, 0].max() > len(card.classes):
        raise UserError(f"{model.source}: its examples are damaged")
    if card.subject.is_hand and not card.two_hands:
        points = np.concatenate([points, points * np.nan], axis=1)
    return [
        Example((*card.classes, BACKGROUND)[label], own, (start, end) if end else None, f"an example in {model.source}")
        for (label, _, start, end), own in zip(table.tolist(), np.split(points, np.cumsum(table[:-1, 1])), strict=True)
    ]


def teach(
    examples: Sequence[Example],
    classes: Sequence[str],
    subject: Subject,
    references: Mapping[str, ModelReference | None],
    held: Mapping[str, bool] | None = None,
    effort: float = 1,
    seed: int = 0,
) -> Taught:
    """Learns these classes, each of which needs an example unless it is background.

    Args:
        references: The `pose_model` and the `detector` that found the keypoints.
        held: For the classes that the user has described, whether they are held shapes.
        effort: How many times longer than usual to train.
    """
    examples, subject, two_handed = with_needed_hands(examples, subject)
    lesson = Lesson(examples, classes, subject, RATE, held)
    movements = [seconds for seconds, one in zip(lesson.usual_seconds, lesson.gestures, strict=True) if not one.is_held]
    window = round(RATE * np.clip(max(movements, default=0), _SHORTEST_WINDOW_S, _LONGEST_WINDOW_S))
    effort *= max(1, len(lesson.gestures) / 5, min(4, len(examples) / 25)) ** 0.7
    maker, rng = StreamMaker(lesson, seed), np.random.default_rng(seed)
    network = trained_network(maker, window, round(effort * _TICKS), round(effort * _STEPS), rng)
    graph = network.graph(*(part.shape[1] for part in features_from_start(examples[0].points[:1], subject)))
    card = KeypointsCard.model_validate(
        {**card_fields(lesson, classes, two_handed), **references, "threshold": _THRESHOLD}
    )
    return Taught(Model(card, _as_tensors(examples, classes), "the taught model", graph), lesson, network)
