"""Stock RTMPose-s on given boxes, beside rtmlib with the same file. It needs rtmlib.

python benchmarks/given_boxes.py PHOTO

The weights are random. They magnify every rounding error, so `auto` may refuse a way that real weights would pass.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import rtmlib
import torch
from pipeline import with_threads

from mmgp import PoseEstimator
from mmgp.benchmark.peers import peer_config
from mmgp.benchmark.preparing import settled
from mmgp.export.exporting import export
from mmgp.export.quantizing import quantized
from mmgp.models.onnx_file import described
from mmgp.models.probe import probe_batch
from mmgp.runtime.loading import model_for
from mmgp.tasks.weights import built_on_cpu

SHAPE, ROUNDS, CALLS = (3, 256, 192), 8, 6


def write_models(folder):
    """Returns the stock export, the same with our card, and that in 8 bits."""
    paths = [str(folder / f"{name}.onnx") for name in ("stock", "float32", "int8")]
    (cfg := peer_config("RTMPose-s")).dump(folder / "config.py")
    torch.manual_seed(0)
    model = built_on_cpu(cfg)
    model.forward = model._forward
    torch.onnx.export(settled(model, SHAPE), (torch.zeros(1, *SHAPE),), paths[0], opset_version=13, dynamo=False)
    export(Path(paths[0]), Path(paths[1]), str(folder / "config.py"))
    small = quantized(onnx.load(paths[1]), list(probe_batch(SHAPE, 4)[:, None]))
    onnx.save(described(small, model_for("pose", paths[1]).card), paths[2])
    return paths


def compare(image, stock, ours, threads, people):
    boxes = [[10.0 * number, 10, 150 + 10 * number, 220] for number in range(people)]
    peer = with_threads(rtmlib.RTMPose(stock, (192, 256)), threads)
    runs = {"rtmlib": lambda: peer(image, boxes)}
    for path in ours:
        estimator = PoseEstimator(path, threads=threads)
        for shift in range(40):  # different crops, on which a faster way proves itself
            estimator.predict(image, boxes=np.add(boxes[:1], shift))
        runs[Path(path).stem] = lambda estimator=estimator: estimator.predict(image, boxes=boxes)
    seconds = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            time.sleep(0.1)  # until the threads of the one before have stopped spinning
            for _ in range(CALLS):
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
    medians = {name: np.median(own) for name, own in seconds.items()}
    text = (f"{name} {1000 * one / people:.1f} ms ({one / medians['rtmlib']:.2f})" for name, one in medians.items())
    print(f"{threads} threads, {people} people:", ", ".join(text), flush=True)


def main(photo):
    with tempfile.TemporaryDirectory() as folder:
        stock, *ours = write_models(Path(folder))
        for threads, people in (1, 1), (1, 6), (2, 1), (2, 6):
            cv2.setNumThreads(threads)
            compare(cv2.imread(photo), stock, ours, threads, people)


if __name__ == "__main__":
    main(*sys.argv[1:])
