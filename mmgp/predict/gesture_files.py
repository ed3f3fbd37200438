"""Running GestureRecognizer over inputs, as the records of gestures.jsonl."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmgp.errors import UserError
from mmgp.files.tables import name_key
from mmgp.media.clips import clip_seconds
from mmgp.media.drawing import draw_caption
from mmgp.media.video import open_video
from mmgp.predict.event_scores import read_spans, score_events
from mmgp.predict.live import Frame
from mmgp.predict.recognizer import GestureRecognizer
from mmgp.predict.results import RESULTS_VERSION
from mmgp.predict.sources import Input, expected_frames
from mmgp.predict.spotting import Event
from mmgp.predict.window import show

_LONGEST_CLIP = 2  # windows; a longer video is searched for events
_CAPTION_S = 1.5


def as_clips(found: list[Input], source: str) -> list[Input]:
    """Of one source's inputs: each video, and each folder that holds frames but no videos."""
    videos = [item for item in found if item.kind != "image"]
    if not videos and Path(source).is_file():
        if len(list(islice(found[0].frames(), 2))) > 1:  # the pages of a TIFF file
            return found
        raise UserError(f"{source}: a gesture needs a video or a folder of frames, not one image")
    with_videos = {item.path.parent for item in videos if item.path}
    folders = dict.fromkeys(item.origin.parent for item in found if item.kind == "image")
    return videos + [Input("image", folder.name, folder) for folder in folders if folder not in with_videos]


@dataclass
class GestureJob:
    """One run of `mmgp gesture`, which classifies each input whole or searches it for events."""
    recognizer: GestureRecognizer
    mode: str = "auto"  # or "clip", or "events"
    show_window: bool = False
    truth: Path | None = None

    def _is_clip(self, item: Input) -> bool:
        if item.kind == "image" and (self.mode == "events" or self.truth):
            raise UserError(f"{item}: events need a video, which has times")
        if item.kind in ("camera", "stream"):
            if self.mode == "clip" or self.truth:
                raise UserError("a camera or a stream gives only events, and has no truth")
            return False
        if self.mode != "auto" or item.live or self.truth:
            return self.mode == "clip"
        return item.kind == "image" or clip_seconds(item.origin) <= _LONGEST_CLIP * self.recognizer.window

    def records(self, item: Input) -> Iterator[dict[str, Any]]:
        common = {"version": RESULTS_VERSION, "source": str(item)}
        if self._is_clip(item):
            yield common | {
                "classes": [
                    {"label": name, "score": round(score, 4)} for name, score in self.recognizer.classify(item.origin)
                ]
            }
            return
        spans = read_spans(self.truth, lambda: [frame.time for frame in open_video(item.origin)]) if self.truth else []
        events: list[Event] = []
        seconds = 0.0

        def on_frame(frame: Frame) -> None:
            nonlocal seconds
            seconds = frame.time or 0
            progress.update()
            if self.show_window:
                image = np.array(frame.image[:, :: -1 if item.kind == "camera" else 1])
                if events and seconds - events[-1].reported < _CAPTION_S:
                    draw_caption(image, f"{events[-1].label} {events[-1].confidence:.2f}")
                show(image, wait=False)

        with tqdm(
            total=expected_frames([item]),
            unit="frame",
            disable=None,
            leave=False,
        ) as progress:
            for event in self.recognizer.events_in(item.frames(), on_frame):
                events.append(event)
                yield common | {
                    name: value if name == "label" else round(value, 3) for name, value in asdict(event).items()
                }
        if self.truth:
            yield common | {"scores": self._scores(events, spans, seconds)}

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
