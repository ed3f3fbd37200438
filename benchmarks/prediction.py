"""Times each way of predicting, in one or more checkouts that take turns. docs/results.md has the figures.

    python benchmarks/prediction.py DATA POSE_MODEL [--trees OLD_CHECKOUT .] [--gesture-models FILE...] [--only WORD...]

DATA has the folders coco, models, phone, tracking and videos. A command is timed from a cold start, and a Python call
without opening its models. Each case is run once before it is timed, so that the caches are filled.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from tabulate import tabulate

from mmgp.predict.sources.frames import clip_frames
from mmgp.samples.gestures import write_video

PYTHON_CALL = """
import time
from mmgp import GestureRecognizer, PoseEstimator
model = {opening}
list({call})
start = time.perf_counter()
list({call})
print(time.perf_counter() - start)
"""


def make_inputs(data, folder):
    """The 1080p video is a small one that has been enlarged."""
    for name, files in (
        ("photos", sorted(data.glob("coco/val2017/*"))[:100]),
        ("clips", sorted(data.glob("phone/val/*/*"))[:8]),
    ):
        (folder / name).mkdir()
        for number, file in enumerate(files):
            shutil.copy(file, folder / name / f"{number}{file.suffix}")
    frames = islice(clip_frames(data / "videos/gestures.mp4"), 200)
    write_video(
        folder / "1080p.mp4", [cv2.resize(one.image, (1920, 1080), None, 0, 0, cv2.INTER_CUBIC) for one in frames], 25
    )


def cases(data, pose_model, gesture_models, inputs):
    """Yields each case's name, and its arguments of Python for a number of threads."""
    detector, hands = str(data / "models/rtmdet-nano"), str(data / "models/mediapipe")
    body, crowd = ["--model", pose_model, "--detector", detector], data / "tracking/TUD-Stadtmitte.mp4"
    commands = {
        "one photo": ["pose", inputs / "photos/0.jpg", *body],
        "100 photos": ["pose", inputs / "photos", *body],
        "one person": ["pose", data / "videos/gestures.mp4", *body, "--no-draw"],
        "crowd": ["pose", crowd, *body, "--no-draw"],
        "crowd, drawn": ["pose", crowd, *body],
        "1080p": ["pose", inputs / "1080p.mp4", *body, "--no-draw"],
        "1080p, drawn": ["pose", inputs / "1080p.mp4", *body],
        "hands in 8 videos, drawn": ["pose", inputs / "clips", "--model", hands],
        "built-in gestures in 8 videos": ["gesture", inputs / "clips", "--pose-model", hands, "--no-draw"],
    }
    for model in gesture_models:
        commands[f"events of {Path(model).name}"] = ["gesture", data / "videos/gestures.mp4", "--model", model]
    for name, words in commands.items():
        yield f"mmgp {words[0]}: {name}", lambda threads, words=words: ["-m", "mmgp", *words, "--threads", threads]
    poses = f"PoseEstimator({pose_model!r}, detector={detector!r}, threads=THREADS)"
    gestures = f"GestureRecognizer(pose_model={hands!r}, threads=THREADS)"
    calls = {
        "100 photos": (poses, f"model({str(inputs / 'photos')!r})"),
        "crowd": (poses, f"model({str(crowd)!r})"),
        "built-in events": (gestures, f"model.events({str(inputs / '1080p.mp4')!r})"),
    }
    for name, (opening, call) in calls.items():
        code = PYTHON_CALL.format(opening=opening, call=call)
        yield f"Python: {name}", lambda threads, code=code: ["-c", code.replace("THREADS", str(threads))]


def seconds_of(arguments, tree, threads):
    """The process gets only so many cores, since decoders and encoders start threads of their own."""
    cores, environment = sorted(os.sched_getaffinity(0))[:threads], os.environ | {"PYTHONPATH": str(tree.absolute())}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=environment,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stderr
    return float(done.stdout) if arguments[0] == "-c" else seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("pose_model", type=os.path.abspath)
    parser.add_argument("--trees", nargs="+", type=Path, default=[Path()])
    parser.add_argument("--gesture-models", nargs="+", type=os.path.abspath, default=[])
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        make_inputs(given.data, Path(folder))
        for name, arguments in cases(given.data, given.pose_model, given.gesture_models, Path(folder)):
            if not any(word in name for word in given.only):
                continue
            seconds_of(arguments(max(given.threads)), given.trees[-1], max(given.threads))
            turns = [(tree, threads) for threads in given.threads for tree in given.trees]
            times = [[seconds_of(arguments(count), tree, count) for tree, count in turns] for _ in range(given.rounds)]
            rows.append([name, *np.median(times, axis=0).round(2)])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(tabulate(rows, ["Seconds", *(f"{tree}, {threads} threads" for tree, threads in turns)], "github"))


if __name__ == "__main__":
    main()
