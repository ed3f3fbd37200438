"""Runs a PoseEstimator over the inputs of `mmgp pose`, and writes all its results."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mmgp.errors import notify
from mmgp.media.images import write_image
from mmgp.media.own_drawings import DRAWING_MARK
from mmgp.predict.jobs.window import show
from mmgp.predict.pose.estimator import FindBoxes, FirstBox, PoseEstimator
from mmgp.predict.pose.given_boxes import GivenBoxes
from mmgp.predict.results import PoseResult
from mmgp.predict.sources.ahead import has_namesakes, results_on_all_cores
from mmgp.predict.sources.inputs import Input, expected_frames, results_then_failures
from mmgp.predict.writers.finished import FinishedVideos, is_finished, mark_finished
from mmgp.predict.writers.folder import OutputFolder, Owner
from mmgp.predict.writers.formats import FORMATS
from mmgp.predict.writers.info import InfoWriter
from mmgp.predict.writers.pose_writer import PoseWriter


@dataclass
class PoseJob:
    """One run of `mmgp pose`: its settings, and how far it has come."""

    estimator: PoseEstimator
    folder: OutputFolder
    given: GivenBoxes | FirstBox | None = None
    draw: bool = True
    threshold: float = 0.3
    show_window: bool = False
    coco: bool = False  # also write one file of COCO results for all the inputs
    formats: Sequence[str] = ("jsonl",)
    finished: FinishedVideos | None = None  # if it is given, each video gets files of its own
    skip_finished: bool = False
    frames: int = 0  # done so far
    poses: int = 0

    def _save_picture(self, item: Input, result: PoseResult) -> None:
        suffix = ".png" if Path(item.name).suffix.lower() == ".png" else ".jpg"
        with self.folder.writing(item, f"_pose{suffix}") as path:
            write_image(path, result.draw(self.threshold), DRAWING_MARK)

    def _drawn(self, item: Input, boxes: FindBoxes | FirstBox | None) -> Generator[PoseResult, None, None]:
        with ExitStack() as stack:
            writer = None
            if self.draw and item.kind != "image":
                writer = stack.enter_context(self.folder.drawn_video(item, "_pose.mp4"))
            for result in self.estimator.results_of(item, boxes):
                self.folder.saw_frame_of(item)
                if writer:
                    writer.write(result.draw(self.threshold), result.time or 0)
                elif self.draw:
                    self._save_picture(item, result)
                yield result
                if self.show_window:
                    show(result.draw(self.threshold, mirrored=item.kind == "camera"), wait=item.kind == "image")

    def _writers(self, stack: ExitStack, owner: Owner, kinds: Sequence[type[PoseWriter]]) -> list[PoseWriter]:
        writers, given = [], self.given if isinstance(self.given, GivenBoxes) else None
        if not all(kind.has_info for kind in kinds):
            kinds = [*kinds, InfoWriter]
        for kind in kinds:
            path = stack.enter_context(
                self.folder.writing(owner, f"_{kind.name}" if owner else kind.name, kind.by_lines)
            )
            writers.append(stack.enter_context(closing(kind(path, self.estimator.card, given))))
        return writers

    def _formats_of(self, item: Input) -> tuple[list[type[PoseWriter]], list[type[PoseWriter]]]:
        """Returns the formats in which the input gets files of its own, and those whose files it shares."""
        kinds = [FORMATS[name] for name in dict.fromkeys(self.formats)]
        own = [kind for kind in kinds if item.kind != "image" and (self.finished is not None or kind.for_one_video)]
        return own, [kind for kind in kinds if kind not in own] + ([FORMATS["coco"]] if self.coco else [])

    def _without_pictures(self, item: Input, boxes: FindBoxes | FirstBox | None) -> Iterator[PoseResult]:
        """Draws an input. Its results then wait for their turn, so they keep only the size of their pictures."""
        with closing(self._drawn(item, boxes)) as results:
            yield from (replace(one, image=np.broadcast_to(np.uint8(0), one.image.shape)) for one in results)

    def _written(
        self, item: Input, results: Iterable[PoseResult], shared: list[PoseWriter], records: dict[str, Path | None]
    ) -> Iterator[PoseResult]:
        with ExitStack() as stack:
            own, common = self._formats_of(item)
            writers = self._writers(stack, item, own) + [one for one in shared if type(one) in (*common, InfoWriter)]
            for result in results:
                for writer in writers:
                    writer.add(result, item)
                yield result
        if record := records[str(item)]:
            mark_finished(record, self.folder.written[item.identity])

    def _results(
        self, inputs: list[Input], boxes: FindBoxes | FirstBox | None, shared: list[PoseWriter]
    ) -> Generator[PoseResult]:
        records = {str(item): self._record_of(item) for item in inputs}  # of the videos as they are before reading
        written = partial(self._written, shared=shared, records=records)
        if self.estimator.may_share_cores(inputs) and not has_namesakes(inputs) and not self.show_window:
            drawn = partial(self._without_pictures, boxes=boxes)
            return results_on_all_cores(inputs, drawn, self.estimator.threads, then=written)

        def drawn_and_written(item: Input) -> Iterator[PoseResult]:
            with closing(self._drawn(item, boxes)) as results:
                yield from written(item, results)

        return results_then_failures(inputs, drawn_and_written)

    def _record_of(self, item: Input) -> Path | None:
        return (
            self.finished.record_of(item.origin, self.folder.folder) if self.finished and item.kind == "video" else None
        )

    def _unfinished(self, inputs: list[Input]) -> list[Input]:
        todo = [item for item in inputs if not ((record := self._record_of(item)) and is_finished(record))]
        if len(todo) < len(inputs):
            notify(f"Skipping {len(inputs) - len(todo)} videos that are finished.")
        return todo

    def run(self, inputs: list[Input], whole_image: bool) -> None:
        boxes = self.estimator.box_finder(inputs, self.given, whole_image)
        inputs = self._unfinished(inputs) if self.skip_finished else inputs
        with ExitStack() as stack:
            common = dict.fromkeys(kind for item in inputs for kind in self._formats_of(item)[1])
            shared = self._writers(stack, None, list(common))
            progress = stack.enter_context(tqdm(total=expected_frames(inputs), unit="frame", disable=None))
            # Closed on the way out, even by Ctrl-C, which finishes the video.
            for result in stack.enter_context(closing(self._results(inputs, boxes, shared))):
                self.frames += 1
                self.poses += len(result.people)
                progress.update()
