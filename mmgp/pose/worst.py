"""Drawing the poses with the largest errors. The stock hook draws every one above a fixed loss."""

import heapq
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.arrays import Pixels
from mmgp.codecs.crop import crop, crop_regions
from mmgp.media.drawing import draw_caption, draw_skeleton
from mmgp.media.images import read_image, write_image
from mmgp.media.own_drawings import DRAWING_MARK
from mmgp.pose.keypoint_scores import keypoint_errors
from mmgp.tasks.console import tell

_TILE = (288, 384)  # width, height


class _Case(NamedTuple):
    error: float
    path: str
    box: np.ndarray
    true: np.ndarray
    labelled: np.ndarray
    predicted: np.ndarray


def pose_error(sample: Any) -> float:
    """The mean distance of the labelled keypoints from their predictions, as a share of the box's longer side."""
    errors = keypoint_errors(sample.gt_instances, sample.pred_instances.keypoints)
    return 0.0 if np.isnan(errors).all() else float(np.nanmean(errors))


def _picture(case: _Case, metainfo: dict) -> Pixels:
    (centre,), (size,) = crop_regions(case.box[None], _TILE, padding=1.25)
    tiles = []
    for points, caption in (case.true, "true"), (case.predicted, f"error {case.error:.2f}"):
        tiles.append(crop(read_image(case.path), centre, size, _TILE, udp=False))
        in_tile = ((points - centre) / size + 0.5) * _TILE
        draw_skeleton(tiles[-1], in_tile, case.labelled, metainfo["skeleton_links"], metainfo["flip_indices"])
        draw_caption(tiles[-1], caption)
    return np.hstack(tiles)


@HOOKS.register_module()
class WorstPosesHook(Hook):
    """Draws the `count` worst poses of a test into `out_dir`, each beside its truth and numbered from the worst."""

    def __init__(self, out_dir: str, count: int = 24, show: bool = False) -> None:
        self.out_dir = out_dir
        self.count = count
        self.show = show
        self.cases: list[_Case] = []

    def _worst(self, cases: list[_Case]) -> list[_Case]:
        return heapq.nlargest(self.count, cases, key=lambda case: case.error)

    def after_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for sample in outputs:
            truth, predicted = sample.gt_instances, sample.pred_instances.keypoints[0, :, :2]
            labelled = truth.keypoints_visible[0] > 0
            self.cases.append(
                _Case(pose_error(sample), sample.img_path, truth.bboxes[0], truth.keypoints[0], labelled, predicted)
            )
        self.cases = self._worst(self.cases)

    def after_test(self, runner: Runner) -> None:
        cases = self._worst([case for own in all_gather_object(self.cases) for case in own])
        folder = Path(runner.work_dir, self.out_dir)
        for place, case in enumerate(cases if is_main_process() else [], 1):
            picture = _picture(case, runner.test_dataloader.dataset.metainfo)
            folder.mkdir(parents=True, exist_ok=True)
            write_image(folder / f"{place:02}_{Path(case.path).stem}_pose.jpg", picture, DRAWING_MARK)
            if self.show:
                runner.visualizer.show(picture)
        tell(f"The {len(cases)} worst poses are in {folder}")
