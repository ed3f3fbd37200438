"""The whole of `mmgp pose` beside rtmlib, with the same files, threads and detector interval. It needs rtmlib.

python benchmarks/pipeline.py VIDEO POSE_ONNX MMDEPLOY_DETECTOR_FOLDER

POSE_ONNX is a heatmap or SimCC model at 256x192 that `mmgp export` has written. Neither side draws.
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import onnxruntime
import rtmlib

from mmgp import PoseEstimator
from mmgp.predict.sources.frames import clip_frames
from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import _PerProcess

EVERY, ROUNDS = 5, 3


def with_threads(tool, threads):
    """rtmlib has no setting for them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    tool.session = onnxruntime.InferenceSession(tool.onnx_model, options)
    return tool


def rtmlib_run(video, model, detector, threads):
    is_simcc = model_for("pose", model).card.codec == "simcc"
    parts = SimpleNamespace(
        det_model=with_threads(rtmlib.RTMDet(str(Path(detector, "end2end.onnx")), (320, 320)), threads),
        pose_model=with_threads((rtmlib.RTMPose if is_simcc else rtmlib.ViTPose)(model, (192, 256)), threads),
    )
    tracker = rtmlib.PoseTracker(lambda **_: parts, det_frequency=EVERY, tracking=False)

    def run():
        capture, counts = cv2.VideoCapture(video), []
        tracker.reset()
        while (read := capture.read())[0]:
            counts.append(len(tracker(read[1])[0]))
        return counts

    return run


def our_run(video, model, detector, threads):
    estimator = PoseEstimator(model, detector=detector, detect_every=EVERY, threads=threads)
    return lambda: [len(result.people) for result in estimator(video)]


def milliseconds_around_the_networks(video, model, detector):
    """For each pose that is reported, on one thread. The frames are decoded beforehand."""
    estimator = PoseEstimator(model, detector=detector, detect_every=EVERY, threads=1)
    frames, real_call, in_networks = list(clip_frames(Path(video))), _PerProcess.__call__, []

    def timed_call(runtime, batch):
        start, output = time.perf_counter(), real_call(runtime, batch)
        in_networks.append(time.perf_counter() - start)
        return output

    with patch.object(_PerProcess, "__call__", timed_call):
        for _ in range(1 + ROUNDS):
            in_networks.clear()
            start, poses = (
                time.perf_counter(),
                sum(len(people) for _, people in estimator.people_in_video(frames, False)),
            )
            yield 1000 * np.array([time.perf_counter() - start - sum(in_networks), sum(in_networks)]) / poses


def main(video, model, detector):
    for threads in 2, 1:
        runs = {"mmgp": our_run(video, model, detector, threads), "rtmlib": rtmlib_run(video, model, detector, threads)}
        seconds = {name: [] for name in runs}
        for _ in range(ROUNDS):
            for name, run in runs.items():
                start, counts = time.perf_counter(), run()
                seconds[name].append(time.perf_counter() - start)
                print(
                    f"{threads} threads, {name}: {sum(counts)} poses, "
                    f"{len(counts) / seconds[name][-1]:.0f} frames a second"
                )
        print(f"mmgp's time over rtmlib's: {np.median(np.divide(seconds['mmgp'], seconds['rtmlib'])):.2f}", flush=True)
    cv2.setNumThreads(1)
    for around, inside in list(milliseconds_around_the_networks(video, model, detector))[1:]:
        print(f"For each pose: {inside:.1f} ms in the networks, and {around:.2f} ms around them")


if __name__ == "__main__":
    main(*sys.argv[1:])
