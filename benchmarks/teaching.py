"""Scores taught and built-in keypoint models on real clips. docs/results.md has the figures.

    python benchmarks/teaching.py DATA BODY_MODEL "webcam(3, 'val')" "built_in('val')" ...

DATA has the folders webcam, phone, commands, signing, tracking, videos and models. Each further argument is a call of
one of the functions below. Keypoints are found once, and then cached.
"""

import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from mmgp.codecs.background import BACKGROUND, is_background
from mmgp.codecs.keypoints.ticks import by_frame
from mmgp.errors import UserError
from mmgp.files.spans import Span
from mmgp.layouts import Clip, read_layout
from mmgp.media.clips import clip_seconds
from mmgp.models.model_file import read_model_file
from mmgp.predict.gesture.keypoints import KeypointModel
from mmgp.predict.gesture.model import Settings
from mmgp.predict.gesture.recognizer import BUILT_IN_MODEL
from mmgp.predict.gesture.scores import matched_events
from mmgp.predict.gesture.spotter import Spotter
from mmgp.predict.sources.frames import clip_frames
from mmgp.samples.gestures import write_video
from mmgp.teaching.reading import ClipReader
from mmgp.teaching.teach import RATE, teach

DATA = Path(sys.argv[1])
HANDS = ClipReader(str(DATA / "models/mediapipe"), None)
BODIES = ClipReader(sys.argv[2], str(DATA / "models/rtmdet-nano"))
SIGNING, BACKGROUND_S = str(DATA / "signing/signing.npz"), 180
seconds_of = cache(clip_seconds)


@cache
def clips_of(name, split):
    return read_layout(DATA / name).splits[split].clips


@cache
def rows_of(reader, path):
    reader.prepare([path])
    return np.array(reader.observations(path))


def drawn(clips, count, seed):
    rng, labels = np.random.default_rng(seed), sorted({clip.label for clip in clips})
    by_class = ([clip for clip in clips if clip.label == label] for label in labels)
    return [own[index] for own in by_class for index in rng.permutation(len(own))[:count]]


def taught(reader, clips, seed=0, with_signing=False):
    clips = clips + ([Clip("signing", BACKGROUND, SIGNING, span=(0, BACKGROUND_S))] if with_signing else [])
    examples = reader.examples(clips, RATE)[0]
    return runnable(teach(examples, sorted({one.label for one in examples}), reader.subject, {}, seed=seed).model)


def runnable(stored, **settings):
    model = KeypointModel(stored, Settings(**settings))
    model.stored = stored
    return model


def top1(model, reader, clips):
    """A clip without a hand counts as wrong."""
    mistakes = Counter()
    for clip in clips:
        try:
            found = model.card.classes[model.classify(rows_of(reader, clip.path), clip.path).probabilities.argmax()]
        except UserError:
            found = "nothing"
        mistakes.update([] if found == clip.label else [f"{clip.label} as {found}"])
    return 1 - mistakes.total() / len(clips), mistakes


def events_in(model, rows):
    spotter = Spotter(model)
    spotter._has_pictures = True  # so that the rules treat the coordinates as pixels
    return [event for frame in by_frame(rows) for event in spotter.push_observations(*frame)] + spotter.finish()


def with_pause(rows, end, pause):
    """The clip's last frame stays on screen."""
    last = rows[rows["time"] > end - 1.5 / RATE]
    last, parts = last[last["time"] == last["time"].max(initial=0)], [rows]
    for held in np.arange(1 / RATE, pause, 1 / RATE):
        parts.append(last.copy())
        parts[-1]["time"] += held
    return np.concatenate(parts)


@cache
def joined(split):
    """One video of the clips in a random order, and its spans. Each clip's last frame is held for 1 to 3 s."""
    rng, clips, frames, spans = np.random.default_rng(1), clips_of("webcam", split), [], []
    for clip in (clips[index] for index in rng.permutation(len(clips))):
        own = [frame.image for frame in clip_frames(clip.path)]
        spans.append(Span(clip.label, len(frames) / RATE, (len(frames) + len(own)) / RATE))
        frames += own + own[-1:] * round(rng.uniform(1, 3) * RATE)
    if not (path := Path(tempfile.gettempdir(), f"webcam_{split}_joined.mp4")).exists():
        write_video(path, frames, RATE)
    return str(path), spans, len(frames) / RATE


def live(model, split):
    """Recall and false events a minute on that video."""
    path, spans, seconds = joined(split)
    events = events_in(model, rows_of(HANDS, path))
    right = len(matched_events(events, spans))
    return right / len(spans), (len(events) - right) * 60 / seconds


def on_unrelated(model, reader=HANDS):
    paths = [DATA / "videos/people.mp4", *DATA.glob("tracking/*.mp4"), *DATA.glob("commands/*/no gesture/*.mp4")]
    return sum(len(events_in(model, rows_of(reader, str(path)))) for path in paths) * 60 / sum(map(seconds_of, paths))


def on_signing(model, until):
    rows = rows_of(HANDS, SIGNING)
    rows = rows[(rows["time"] >= BACKGROUND_S) & (rows["time"] < until)]
    return len(events_in(model, rows)) * 60 / np.ptp(rows["time"])


def show(name, models_and_clips, split):
    """Settings are chosen on train, and on the next four minutes of signing."""
    rows, mistakes = [], Counter()
    for model, clips in models_and_clips:
        accuracy, own = top1(model, HANDS, clips)
        signing = on_signing(model, np.inf if split == "val" else BACKGROUND_S + 240)
        rows.append([accuracy, *live(model, split), on_unrelated(model), signing])
        mistakes += own
    text = "{}: top-1 {:.3f}, live recall {:.3f}; false a minute: live {:.2f}, unrelated {:.2f}, signing {:.2f}"
    print(text.format(name, *np.mean(rows, 0)), np.round(rows, 2)[:, 0], mistakes.most_common(4), flush=True)


def webcam(count, split, draws=5, with_signing=False):
    def draw(seed):
        clips = drawn(clips_of("webcam", "train"), count, seed)
        scored = [clip for clip in clips_of("webcam", split) if clip not in clips]
        return taught(HANDS, clips, seed, with_signing), scored if split == "val" else scored[seed % 2 :: 2]

    show(f"{count} a class{', with signing' if with_signing else ''}", map(draw, range(draws)), split)


def built_in(split, stored=None, **settings):
    model = runnable(stored or read_model_file(BUILT_IN_MODEL), **settings)
    show("built-in", [(model, clips_of("webcam", split))], split)


def phone(seeds=3):
    for seed in range(seeds):
        print("phone:", top1(taught(HANDS, clips_of("phone", "train"), seed), HANDS, clips_of("phone", "val")))


def bodies(splits=("train", "val"), every_distance=True):
    """Each person's clips at two distances teach their clips at the third."""
    clips = [clip for split in splits for clip in clips_of("commands", split) if not is_background(clip.label)]
    scores, distances = [], ["1m", "4m", "6m"]
    for number, person in enumerate(sorted({Path(clip.path).name[:3] for clip in clips})):
        own = [clip for clip in clips if Path(clip.path).name.startswith(person)]
        for distance in distances if every_distance else [distances[number % 3]]:
            scored = [clip for clip in own if clip.path.endswith(f"_{distance}.mp4")]
            scores.append(top1(taught(BODIES, [clip for clip in own if clip not in scored]), BODIES, scored)[0])
    print(f"bodies: {np.mean(scores):.3f}", np.round(scores, 2), flush=True)


def strokes(model, split):
    """Each swipe that is found alone is followed by its reverse, or by a quick way back and itself again."""
    rng, returns, repeats = np.random.default_rng(0), [], []
    for clip in (clip for clip in clips_of("webcam", split) if "swipe" in clip.label):
        rows = rows_of(HANDS, clip.path)
        if not (alone := [event for event in events_in(model, rows) if event.label == clip.label]):
            continue
        rows = rows[rows["track_id"] == alone[0].track_id]
        end, pause, back = rows["time"][-1], rng.uniform(0, 2), rows[::-1].copy()
        back["time"] = 2 * end + pause + 1 / RATE - back["time"]
        labels = [event.label for event in events_in(model, np.concatenate([with_pause(rows, end, pause), back]))]
        returns.append(any("swipe" in label and label != clip.label for label in labels))
        back["time"], again = end + np.linspace(0.05, 0.95, len(rows)), rows.copy()
        again["time"] += end + 1 - rows["time"][0]
        labels = [event.label for event in events_in(model, np.concatenate([rows, back, again]))]
        repeats.append([label for label in labels if "swipe" in label] == [clip.label] * 2)
    print(f"Of {len(returns)} swipes, the reverse fires in {np.mean(returns):.0%}.", end=" ")
    print(f"A repeat gives just two events in {np.mean(repeats):.0%}.")


if __name__ == "__main__":
    for call in sys.argv[3:]:
        eval(call)
