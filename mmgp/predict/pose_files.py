"""Running PoseEstimator over inputs, and writing everything that `mmgp pose` leaves behind."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from mmgp.media.video import Video
from mmgp.media.video_writer import VideoWriter
from mmgp.predict.estimator import FindBoxes, PoseEstimator
from mmgp.predict.given_boxes import GivenBoxes
from mmgp.predict.outputs import OutputFolder, json_list, show, write_line
from mmgp.predict.results import PoseResult
from mmgp.predict.sources import Frame, Input, despite_broken

_CAMERA_RATE = Fraction(30)  # only a hint: each frame has its own time
_COCO_KEYPOINT_THRESHOLD = 0.2  # CocoMetric's, for a person's score


def coco_records(result: PoseResult, item: Input, given: GivenBoxes | None) -> Iterator[dict[str, Any]]:
    stem = Path(item.name).stem
    ids: dict[str, Any] = {
        "image_id": result.frame if item.kind != "image" else int(stem) if stem.isdecimal() else stem,
        "category_id": 1,
    }
    for box in given.of(item, Frame(result.frame, result.time, result.image))[:1] if given else ():
        ids |= box.model_dump(include=set(ids), exclude_none=True)
    for person in result.people:
        sure = person.scores[person.scores > _COCO_KEYPOINT_THRESHOLD]
        yield ids | {
            "file_name": item.name,
            "bbox": np.append(person.box[:2], person.box[2:] - person.box[:2]).astype(float).round(2).tolist(),
            "keypoints": np.column_stack([person.keypoints, person.scores]).astype(float).round(3).ravel().tolist(),
            "score": person.box_score * float(sure.mean()) if len(sure) else 0.0,
        }


@dataclass
class PoseJob:
    estimator: PoseEstimator
    folder: OutputFolder
    draw: bool = True
    threshold: float = 0.3
    window: bool = False
    coco: bool = False
    frames: int = 0  # done so far
    poses: int = 0

    def _drawn(self, item: Input, boxes: FindBoxes | None, progress: tqdm) -> Iterator[tuple[Input, PoseResult]]:
        with ExitStack() as stack:
            video, writer = Video(item.origin) if item.kind == "video" else None, None
            progress.total = None if item.kind == "camera" or (video and not video.stated_frames) else progress.total
            if video and progress.total:
                progress.total += video.stated_frames - 1
            if self.draw and item.kind != "image":
                timing = (video.rate, video.pixel_aspect) if video else (_CAMERA_RATE, Fraction(1))
                writer = stack.enter_context(closing(VideoWriter(self.folder.claim(item.name, "_pose.mp4"), *timing)))
            for result in self.estimator.results_of(item, boxes):
                if writer:
                    writer.write(result.draw(self.threshold), result.time or 0)
                elif self.draw:
                    suffix = ".png" if Path(item.name).suffix.lower() == ".png" else ".jpg"
                    Image.fromarray(result.draw(self.threshold)).save(
                        self.folder.claim(item.name, f"_pose{suffix}"), quality=92
                    )
                yield item, result
                if self.window:
                    show(result.draw(self.threshold, mirrored=item.kind == "camera"), wait=item.kind == "image")

    def run(self, inputs: list[Input], given: GivenBoxes | None, whole_image: bool) -> None:
        boxes = self.estimator.box_finder(inputs, given, whole_image)
        with ExitStack() as stack:
            lines = stack.enter_context(self.folder.claim("poses", ".jsonl").open("w"))
            add_coco: Callable | None = (
                stack.enter_context(json_list(self.folder.claim("coco_results", ".json"))) if self.coco else None
            )
            progress = stack.enter_context(tqdm(total=len(inputs), unit="frame", disable=None))
            # Closed on the way out, even by Ctrl-C, which finishes the video.
            results = stack.enter_context(
                closing(despite_broken(inputs, lambda item: self._drawn(item, boxes, progress)))
            )
            for item, result in results:
                write_line(lines, result.as_data())
                if add_coco:
                    for record in coco_records(result, item, given):
                        add_coco(record)
                self.frames, self.poses = self.frames + 1, self.poses + len(result.people)
                progress.update()
