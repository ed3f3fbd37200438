"""`mmgp demo`: generates data, and then trains, tests and predicts with the same code as the other commands."""

import shlex
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mmgp.arrays import Pixels
from mmgp.codecs.sampling import spread_frames
from mmgp.export.exporting import export
from mmgp.media.clips import read_clip
from mmgp.media.drawing import draw_caption
from mmgp.predict.gesture.recognizer import GestureRecognizer
from mmgp.predict.pose.estimator import PoseEstimator
from mmgp.samples.figures import write_figures
from mmgp.samples.gestures import MOTIONS, write_gestures
from mmgp.tasks.requests import ScoringRequest, TrainingRequest
from mmgp.training import complexity, runs

_QUIET = {"log_level": "ERROR", "randomness": {"seed": 0}}


class Outcome(NamedTuple):
    """What the user is shown at the end of one network's demo."""

    picture: Path  # of the model's predictions on data that it was not trained on
    next_command: str  # runs the trained model, and needs no download


def _train_and_test(config: str, options: dict[str, Any], folder: Path, epochs: int | None) -> dict[str, Any]:
    """Trains the config in `folder`, exports the last epoch as model.mmgp, and returns its scores."""
    data, options = folder / "data", {**options, "work_dir": str(folder)}
    start = time.monotonic()
    runner = runs.train(TrainingRequest(config, data, options, epochs=epochs))
    checkpoint = folder / f"epoch_{runner.epoch}.pth"
    scores = runs.score_model(ScoringRequest(config, data, options, model=str(checkpoint)))
    counted = complexity.count(runner.cfg)
    print(f"  Trained and tested in {time.monotonic() - start:.0f} s")
    size = "x".join(map(str, counted["input"]))
    print(f"  {counted['params']:,} parameters, {counted['macs'] / 1e6:.1f} M MACs for an input of {size}")
    export(checkpoint, folder / "model.mmgp")
    return scores


def _save_grid(path: Path, tiles: list[Pixels], columns: int) -> None:
    rows = [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
    Image.fromarray(np.vstack(rows)).save(path)


def _command(*words: object) -> str:
    return shlex.join(["mmgp", *map(str, words)])


def pose_demo(folder: Path, epochs: int | None = None, images: int = 240) -> Outcome:
    """Trains ACW-HRNet-18 on `images` generated pictures, and draws its predictions for six others."""
    print("Pose: training ACW-HRNet-18 on generated stick figures. The first run also compiles the CPU kernels.")
    data, model, picture = folder / "data", folder / "model.mmgp", folder / "predictions.png"
    write_figures(data, train=images, val=max(6, images // 8))
    scores = _train_and_test("acw_hrnet18_figures_96x64_demo", _QUIET, folder, epochs)
    print(
        f"  AP {scores['gt_boxes/flip/coco/AP']:.3f} on unseen generated figures, with ground-truth boxes and flip test"
    )
    print(f"  The model is {model}, and its training curves are in {folder / 'curves.png'}")
    photos, boxes = data / "val2017", data / "annotations/person_keypoints_val2017.json"
    results = PoseEstimator(model, flip=True)(photos, boxes=boxes)
    _save_grid(picture, [next(results).draw(threshold=0) for _ in range(6)], columns=3)
    return Outcome(picture, _command("pose", photos, "--model", model, "--boxes", boxes))


def _classified_strip(recognizer: GestureRecognizer, clip: Path) -> Pixels:
    """Returns a few frames of the clip side by side, below its true class and the predicted one."""
    label, probability = recognizer.classify(clip)[0]
    frames = np.hstack(list(read_clip(clip, lambda count: spread_frames(count, 5), (96, 96))))
    strip = np.pad(frames, ((18, 4), (2, 2), (0, 0)))
    draw_caption(strip, f"True: {clip.parent.name}. Predicted: {label} ({probability:.2f})", 2, 2)
    return strip


def gesture_demo(folder: Path, epochs: int | None = None, clips: int = 24) -> Outcome:
    """Trains the lite C3D-CBAM-LSTM on `clips` generated clips of each class, and draws one prediction for each."""
    print("Gestures: training the lite C3D-CBAM-LSTM on generated clips of a moving disc.")
    data, model, picture = folder / "data", folder / "model.mmgp", folder / "predictions.png"
    write_gestures(data, train=clips, val=max(1, clips // 3))
    options = {**_QUIET, "clip_shape": (16, 48, 48), "least_steps_an_epoch": 12}
    scores = _train_and_test("c3d_cbam_lstm_lite_custom", options, folder, epochs or 15)
    print(f"  Top-1 accuracy {scores['acc/top1']:.3f} on unseen generated clips of {len(MOTIONS)} classes")
    print(f"  The model is {model}, and its training curves are in {folder / 'curves.png'}")
    print(f"  Its confusion matrix is in {folder / 'val_confusion.png'}")
    recognizer, examples = GestureRecognizer(model), [data / "val" / name / "0.mp4" for name in MOTIONS]
    _save_grid(picture, [_classified_strip(recognizer, clip) for clip in examples], columns=2)
    return Outcome(picture, _command("gesture", examples[-1], "--model", model))
