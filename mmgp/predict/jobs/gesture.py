"""Running GestureRecognizer over inputs, as the records of gestures.jsonl."""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmgp.arrays import Pixels
from mmgp.errors import UserError
from mmgp.files.spans import read_spans
from mmgp.files.tables import name_key
from mmgp.media.clips import FRAME_FOLDER_FPS, clip_seconds, recording_times, start_and_end
from mmgp.predict.gesture.events import Candidate, Event, Ranking
from mmgp.predict.gesture.model import Observed
from mmgp.predict.gesture.recognizer import GestureRecognizer
from mmgp.predict.gesture.scores import score_events
from mmgp.predict.jobs.side_by_side import results_side_by_side
from mmgp.predict.jobs.window import Quit, show
from mmgp.predict.results import RESULTS_VERSION
from mmgp.predict.sources.ahead import are_several_files, has_namesakes, results_on_all_cores
from mmgp.predict.sources.inputs import Input, expected_frames, results_then_failures
from mmgp.predict.writers.folder import OutputFolder
from mmgp.predict.writers.gesture_video import GestureVideo, drawn

_DRAWN_EVENTS = 200

Record = dict[str, Any]


def _classes_record(ranking: Ranking) -> Record:
    return {"classes": [{"label": name, "score": round(score, 4)} for name, score in ranking]}


def _event_record(event: Event) -> Record:
    fields = {name: value for name, value in asdict(event).items() if value is not None}
    rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in fields.items()}
    return rounded | ({"box": [round(side, 3) for side in event.box]} if event.box else {})


def _ranking_of(candidate: Candidate) -> Record:
    return {"best": _classes_record(candidate.classes)["classes"]}


def _dropped_record(candidate: Candidate) -> Record:
    """It has no `label` of its own, so that a program which acts on each label never acts on it."""
    event = _event_record(candidate.event)
    del event["label"], event["confidence"]
    return {"dropped": candidate.dropped, "candidate": event | _ranking_of(candidate)}


def as_clips(found: list[Input], source: str) -> list[Input]:
    """Of one source's inputs: each video or keypoint file, and each folder that holds frames but no videos."""
    videos = [item for item in found if item.kind != "image"]
    if not videos and not os.path.isdir(os.path.expanduser(source)):
        if found[0].path and len(list(islice(found[0].frames(), 2))) > 1:  # the pages of a TIFF file
            return found
        raise UserError(f"{source}: a gesture needs a video or a folder of frames, not one image")
    with_videos = {item.path.parent for item in videos if item.path and item.kind == "video"}
    folders = dict.fromkeys(item.origin.parent for item in found if item.kind == "image")
    return videos + [Input("image", folder.name, folder) for folder in folders if folder not in with_videos]


@dataclass
class GestureJob:
    """One run of `mmgp gesture`, which classifies each input whole or searches it for events."""

    recognizer: GestureRecognizer
    folder: OutputFolder
    mode: str = "auto"  # or "clip", or "events"
    show_window: bool = False
    truth: Path | None = None
    draw: bool | None = False  # None draws on files, if the model follows people or hands
    fps: float | None = None  # of folders of frames
    explain: bool = False  # also give the candidates that were dropped
    _stop: threading.Event = field(default_factory=threading.Event)
    _to_show: dict[str, Pixels] = field(default_factory=dict)  # each source's latest picture

    def _draws(self, item: Input) -> bool:
        """What a camera sees is recorded only on request."""
        if item.kind in ("image", "keypoints"):
            return False
        return not item.is_endless and self.recognizer.model.skeleton is not None if self.draw is None else self.draw

    def _quit_if_stopped(self) -> None:
        if self._stop.is_set():
            raise Quit

    def _show_windows(self) -> None:
        """Some systems allow windows only on the main thread."""
        while self._to_show and threading.current_thread() is threading.main_thread():
            title, image = self._to_show.popitem()
            show(image, wait=False, title=title)

    def _is_clip(self, item: Input) -> bool:
        if item.kind == "image" and (self.mode == "events" or self.truth):
            raise UserError(f"{item}: events need a video, which has times")
        if item.kind in ("camera", "stream"):
            if self.mode == "clip" or self.truth:
                raise UserError("a camera or a stream gives only events, and has no truth")
            return False
        if self.mode != "auto" or item.live or self.truth:
            return self.mode == "clip"
        return item.kind == "image" or clip_seconds(item.origin) <= self.recognizer.model.longest_clip

    @contextmanager
    def _video(self, item: Input, events: Sequence[Event], delay: float) -> Iterator[GestureVideo | None]:
        if not self._draws(item):
            yield None
            return
        with self.folder.drawn_video(item, "_gestures.mp4") as writer:
            again = item.frames() if item.path and not item.live else None
            video = GestureVideo(writer, self.recognizer.model.skeleton, events, again, delay)
            try:
                yield video
            except UserError:  # a cut-off video keeps its last frames
                video.write_until()
                raise
            video.write_until()

    def _clip_records(self, item: Input) -> Iterator[Record]:
        """The classes of the clip. Unless the user asked for just that, a clip of several people also gives events."""
        model, shown = self.recognizer.model, list[Event]()
        by_frame: list[tuple[list[np.void], float]] = []

        def on_frame(observed: Observed) -> None:
            self._quit_if_stopped()
            by_frame.append((observed.observations, observed.frame.time or 0))
            if video:
                video.add(observed.frame, observed.people)

        with self._video(item, shown, delay=np.inf) as video:
            needs_frames = item.kind != "keypoints" and (video or model.skeleton)
            found = model.classify_file(item.origin, self.fps or FRAME_FOLDER_FPS, on_frame if needs_frames else None)
            ranking = self.recognizer.ranking(found)
            yield _classes_record(ranking) | ({"track_id": found.track_id} if found.track_id else {})
            if found.performers > 1 and self.mode == "auto":
                spotter = self.recognizer.spotter()
                shown += [event for frame in by_frame for event in spotter.push_observations(*frame)] + spotter.finish()
                yield from map(_event_record, shown)
            else:
                shown.append(Event(ranking[0][0], 0, np.inf, ranking[0][1], np.inf, found.track_id))

    def _event_records(self, item: Input) -> Iterator[Record]:
        first, end = start_and_end(item.origin) if item.kind == "keypoints" else (0.0, None)
        spans = read_spans(self.truth, lambda: recording_times(item.origin), item.origin, end) if self.truth else []
        events: list[Event] = []
        recent: deque[Event] = deque(maxlen=_DRAWN_EVENTS)
        seconds = 0.0

        def on_frame(observed: Observed) -> None:
            nonlocal seconds
            self._quit_if_stopped()
            seconds = (observed.frame.time or 0) - first
            self.folder.saw_frame_of(item)
            progress.update()
            if video:
                video.add(observed.frame, observed.people)
            if self.show_window and item.kind != "keypoints":
                skeleton, is_mirrored = self.recognizer.model.skeleton, item.kind == "camera"
                self._to_show[f"mmgp: {item}"] = drawn(
                    observed.frame, observed.people, list(recent), skeleton, is_mirrored
                )
                self._show_windows()

        with (
            tqdm(total=expected_frames([item]), unit="frame", disable=None, leave=False) as progress,
            self._video(item, recent, self.recognizer.model.longest_delay) as video,
        ):
            for candidate in self.recognizer.spotter().candidates_in(item, on_frame):
                if not candidate.dropped:
                    events += [candidate.event] if self.truth else []
                    recent.append(candidate.event)
                    yield _event_record(candidate.event) | (_ranking_of(candidate) if self.explain else {})
                elif self.explain:
                    yield _dropped_record(candidate)
        if self.truth:
            yield {"scores": self._scores(events, spans, seconds)}

    def records(self, item: Input) -> Iterator[Record]:
        assumed_rate = {"fps": self.fps or FRAME_FOLDER_FPS} if item.kind == "image" else {}
        for record in self._clip_records(item) if self._is_clip(item) else self._event_records(item):
            self.folder.saw_frame_of(item)
            yield {"version": RESULTS_VERSION, "source": str(item)} | record | assumed_rate

    def _until_interrupted(self, _: Input, records: Iterable[Record]) -> Iterator[Record]:
        """Stops the other threads at their next frame. Their next record may be minutes away."""
        try:
            yield from records
        except (KeyboardInterrupt, GeneratorExit):
            self._stop.set()
            raise

    def all_records(self, inputs: Sequence[Input], threads: int) -> Generator[Record, None, None]:
        """Live sources are read side by side. Files are shared among the threads, and their records stay in order."""
        if len(inputs) > 1 and all(item.live for item in inputs):
            return results_side_by_side(inputs, self.records, self._stop, self._show_windows)
        if threads > 1 and are_several_files(inputs) and not has_namesakes(inputs) and not self.show_window:
            if any(item.kind == "video" for item in inputs):
                self.recognizer.model.observer()  # opens the pose model and the detector, so that no two threads do
            return results_on_all_cores(inputs, self.records, threads, then=self._until_interrupted)
        return results_then_failures(inputs, self.records)

    def _scores(self, events: list[Event], spans: list, seconds: float) -> dict[str, Any]:
        known, background = (
            set(map(name_key, names)) for names in (self.recognizer.card.classes, self.recognizer.background)
        )
        scores = score_events(
            events, [span for span in spans if name_key(span.label) not in background], max(seconds, 1e-3)
        )
        return scores | {
            "labels_that_the_model_lacks": sorted({span.label for span in spans if name_key(span.label) not in known})
        }
