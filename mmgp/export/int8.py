"""`mmgp export --int8`: quantizes with half of the user's photos, and checks the result on the other half."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from mmgp.arrays import Floats
from mmgp.codecs.sampling import spread_frames
from mmgp.errors import UserError
from mmgp.export.quantizing import quantized
from mmgp.files.writing import write_whole
from mmgp.models.cards import DetectorCard, PoseCard
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import described, parsed_graph
from mmgp.predict.pose.detector import GraphDetector
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.predict.pose.given_boxes import GivenBoxes
from mmgp.predict.pose.topdown import TopDownModel
from mmgp.predict.sources.inputs import Input, inputs_of
from mmgp.runtime.agreement import CLEAR_SCORE, IN_8_BITS, box_overlaps
from mmgp.runtime.loading import Network, open_model
from mmgp.runtime.sessions import Run, naming_failures, on_onnxruntime, on_openvino
from mmgp.threads import usable_cores

_FEWEST_PHOTOS, _MOST_PHOTOS, _MOST_CROPS_A_PHOTO = 16, 128, 2
_FEWEST_COMPARED = 8  # clear keypoints or boxes
_MOST_MEAN_MOVE, _FAR_MOVE, _MOST_FAR_MOVES = 0.01, 0.05, 0.02  # the moves are fractions of the crop's height
_LEAST_MEAN_IOU = 0.85


class Calibration(NamedTuple):
    """The photos, and for a pose model where their boxes come from. By default, it is the published detector."""

    photos: Path
    boxes: Path | None = None
    detector: str | None = None


class _Verdict(NamedTuple):
    text: str
    is_good: bool


def _photos(folder: Path) -> tuple[list[Input], list[Input]]:
    """Returns all the photos, and an even sample of them."""
    photos = [item for item in inputs_of(folder) if item.kind == "image"]
    if len(photos) < _FEWEST_PHOTOS:
        raise UserError(f"{folder}: has {len(photos)} photos, but calibration needs at least {_FEWEST_PHOTOS}")
    return photos, [photos[index] for index in spread_frames(len(photos), min(len(photos), _MOST_PHOTOS))]


def _network_inputs(model: Model, exact: Run, calibration: Calibration) -> list[list[Floats]]:
    """For each photo, the batches of one sample that prediction would give to the network."""
    (photos, chosen), by_photo = _photos(calibration.photos), list[list[Floats]]()

    def recording(batch: Floats) -> Floats:
        if by_photo:
            by_photo[-1] += list(batch[:, None])
        return exact(batch)

    if isinstance(model.card, DetectorCard):
        detector = GraphDetector(model, recording, None, panoramas=False)
        for item in chosen:
            by_photo.append([])
            detector.boxes_of(next(item.frames()).image, 0, CLEAR_SCORE)
        return by_photo
    estimator = PoseEstimator(model.source, detector=calibration.detector, precision="float32")
    find_boxes = estimator.box_finder(photos, calibration.boxes and GivenBoxes(calibration.boxes, photos))
    top_down = TopDownModel(Network(model.card, recording), flip=False)
    for item in chosen:
        result = next(estimator.results_of(item, find_boxes))
        by_photo.append([])
        top_down.estimate(result.image, np.pad(result.boxes, ((0, 0), (0, 1)))[:_MOST_CROPS_A_PHOTO])
    return by_photo


def _require_enough(count: int, what: str) -> None:
    if count < _FEWEST_COMPARED:
        raise UserError(f"the model finds only {count} clear {what} in these photos, which is too few to check it")


def _keypoint_moves(card: PoseCard, exact: Run, rounded: Run, batches: list[Floats]) -> _Verdict:
    decoder, moves = TopDownModel(Network(card, exact), flip=False), []
    for batch in batches:
        (before, scores), (after, _) = (decoder.decoded(run(batch)[0]) for run in (exact, rounded))
        offsets = (after - before) * card.input_size / card.input_size[1]
        moves += np.linalg.norm(offsets, axis=1)[scores >= CLEAR_SCORE].tolist()
    _require_enough(len(moves), "keypoints")
    mean, far = np.mean(moves), np.mean(np.array(moves) > _FAR_MOVE)
    return _Verdict(
        f"{len(moves)} clear keypoints moved by {mean:.2%} of the crop's height on average (the limit is "
        f"{_MOST_MEAN_MOVE:.0%}), and {far:.1%} of them by more than {_FAR_MOVE:.0%} "
        f"(the limit is {_MOST_FAR_MOVES:.0%})",
        bool(mean <= _MOST_MEAN_MOVE and far <= _MOST_FAR_MOVES),
    )


def _box_moves(card: DetectorCard, exact: Run, rounded: Run, batches: list[Floats]) -> _Verdict:
    ious = [iou for one in batches for iou in box_overlaps(rounded(one)[0], exact(one)[0], card, IN_8_BITS.score)]
    _require_enough(len(ious), "boxes")
    return _Verdict(
        f"{len(ious)} clear boxes have a mean IoU of {np.mean(ious):.3f} with their new ones (the limit is "
        f"{_LEAST_MEAN_IOU})",
        bool(np.mean(ious) >= _LEAST_MEAN_IOU),
    )


def export_in_8_bits(export_float32: Callable[[Path], object], target: Path, calibration: Calibration) -> str:
    """`export_float32` writes the model as ONNX to a path. Returns a sentence on how far the results have moved."""
    if target.suffix.lower() != ".onnx":
        raise UserError(f"{target}: a model in 8 bits is exported as .onnx")
    with TemporaryDirectory() as folder:
        export_float32(path := Path(folder, "float32.onnx"))
        model = open_model(path, None)
        if not isinstance(model.card, PoseCard | DetectorCard) or not model.graph:
            raise UserError("--int8 is for pose models and detectors")
        exact = on_onnxruntime(model.graph, usable_cores())
        by_photo = _network_inputs(model, exact, calibration)
    for_ranges, for_check = ([batch for own in by_photo[start::2] for batch in own] for start in (0, 1))
    _require_enough(min(len(for_ranges), len(for_check)), "objects")
    with naming_failures("The quantizer"):
        graph = quantized(parsed_graph(model.graph, target), for_ranges)
    if graph is None:
        raise UserError("this model has no dense convolution that 8 bits could speed up")
    small = described(graph, model.card).SerializeToString()
    compare: Callable[..., _Verdict] = _keypoint_moves if isinstance(model.card, PoseCard) else _box_moves
    runtime = on_openvino if find_spec("openvino") else on_onnxruntime  # the one that will run it
    verdict = compare(model.card, exact, runtime(small, usable_cores()), for_check)
    if not verdict.is_good:
        raise UserError(f"this model loses too much in 8 bits, so nothing was written: {verdict.text}")
    write_whole(target, small)
    return f"On the photos that were not used for calibration, {verdict.text}."
