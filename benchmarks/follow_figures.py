"""Train an RTMDet-nano briefly on generated figures, then follow two of them through a video.

python benchmarks/follow_figures.py FOLDER POSE_MODEL   (the model of `mmgp demo pose`)
"""

import sys
from pathlib import Path

import numpy as np
from mmengine.runner import Runner
from PIL import Image

from mmgp import PoseEstimator
from mmgp.export.detectors import detector_config
from mmgp.samples.figures import Figure, background, write_figures
from mmgp.samples.gestures import write_video

SIDE, EPOCHS, FPS = 160, 4, 30


def train_detector(folder):
    write_figures(folder / "data", train=640, val=1)
    cfg = detector_config(None)
    fit = [
        dict(type="Resize", scale=(SIDE, SIDE), keep_ratio=True),
        dict(type="Pad", size=(SIDE, SIDE), pad_val=dict(img=(114,) * 3)),
    ]
    cfg.test_dataloader.dataset.pipeline[1:3] = fit
    cfg.dump(folder / "detector.py")
    load = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations"), dict(type="RandomFlip", prob=0.5)]
    cfg.train_dataloader.update(batch_size=8, num_workers=0, persistent_workers=False)
    cfg.train_dataloader.dataset.update(
        data_root=str(folder / "data"),
        ann_file="annotations/person_keypoints_train2017.json",
        pipeline=[*load, *fit, dict(type="PackDetInputs")],
    )
    cfg.train_cfg = dict(by_epoch=True, max_epochs=EPOCHS)
    cfg.param_scheduler = [dict(type="CosineAnnealingLR", end=EPOCHS, convert_to_iter_based=True)]
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = cfg.custom_hooks = None
    cfg.update(work_dir=str(folder), randomness=dict(seed=0))
    Runner.from_cfg(cfg).train()


def scene(paths, moving):
    """The frames, with sensor noise, and each one's true keypoints."""
    rng = np.random.default_rng(3)
    empty, figures = (
        background(rng, 320, 200),
        [Figure.random(rng, (0, 0), height) for height in (110, 135)[: len(paths)]],
    )
    for time in np.arange(5 * FPS) / FPS:
        image = empty.copy()
        for number, (figure, path) in enumerate(zip(figures, paths, strict=True)):
            figure.centre = np.array(path(time))
            figure.swing(3 * time * moving + 2 * number)
            figure.draw(image)
        yield (image + rng.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8), [f.keypoints() for f in figures]


def main(folder, model):
    if not (checkpoint := folder / f"epoch_{EPOCHS}.pth").exists():
        train_detector(folder)

    def results(name, smooth=True):
        return list(
            PoseEstimator(model, detector=checkpoint, detector_config=str(folder / "detector.py"), smooth=smooth)(
                folder / name
            )
        )

    sway = [
        lambda t: (85 + 30 * np.sin(1.5 * t), 100 + 8 * np.sin(4 * t)),
        lambda t: (225 + 30 * np.sin(1.5 * t + 1), 105),
    ]
    cross = [lambda t: (60 + 40 * t, 85), lambda t: (260 - 40 * t, 115)]
    for name, paths in ("side_by_side", sway), ("crossing", cross):
        frames, truth = zip(*scene(paths, moving=True), strict=True)
        write_video(folder / f"{name}.mp4", frames, FPS)
        found = results(f"{name}.mp4")
        pairs = [
            (person.track_id, np.linalg.norm(person.keypoints - np.array(points), axis=2).mean(1))
            for result, points in zip(found, truth, strict=True)
            for person in result.people
        ]
        counts = np.unique([(track, errors.argmin()) for track, errors in pairs], axis=0, return_counts=True)
        print(f"{name}: (track id, nearest figure) {counts[0].tolist()} in {counts[1].tolist()} frames")
        print(f"  median error {np.median([errors.min() for _, errors in pairs]):.1f} pixels")
        Image.fromarray(np.hstack([found[frame].draw() for frame in (12, 73, 134)])).save(
            folder / f"{name}.jpg", quality=90
        )
    write_video(folder / "still.mp4", [image for image, _ in scene([lambda t: (160, 100)], moving=False)], FPS)
    for smooth in False, True:
        points = [result.people[0].keypoints for result in results("still.mp4", smooth)]
        print(f"still, smooth={smooth}: {np.linalg.norm(np.diff(points, axis=0), axis=2).mean():.3f} pixels a frame")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
