"""Join labelled clips into streams with pauses, and score the events.

python benchmarks/spot_streams.py MODEL CLASS_FOLDERS OUT_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np

from mmgp import GestureRecognizer
from mmgp.media.video import Video
from mmgp.predict.event_scores import Span, score_events
from mmgp.samples.gestures import write_video

CLIP_FPS = 12


def main(model, clips, folder):
    recognizer, rng = GestureRecognizer(model, threads=1), np.random.default_rng(0)
    paths = rng.permutation(sorted(clips.glob("*/*.mp4")))
    for pause in "empty", "frozen":
        frames, spans = [], []
        for path in paths:
            clip = [frame.image for frame in Video(path)]
            spans.append(Span(path.parent.name, len(frames) / CLIP_FPS, (len(frames) + len(clip)) / CLIP_FPS))
            frames += clip + [clip[-1] * (pause == "frozen")] * rng.integers(CLIP_FPS, 3 * CLIP_FPS)
        found, seconds = {}, len(frames) / CLIP_FPS
        for fps in 12, 30:
            if not (video := folder / f"{pause}{fps}.mp4").exists():
                write_video(video, [frames[index * CLIP_FPS // fps] for index in range(int(seconds * fps))], fps)
            start = time.process_time()
            found[fps] = list(recognizer.events(video))
            print(
                pause,
                fps,
                score_events(found[fps], spans, seconds),
                f"{seconds / (time.process_time() - start):.0f} times real time",
            )
        same = sum(
            any(a.label == b.label and max(abs(a.start - b.start), abs(a.end - b.end)) < 0.25 for b in found[30])
            for a in found[12]
        )
        print(f"{pause}: {same} of {len(found[12])} and {len(found[30])} events agree to 0.25 s")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
