"""Our pose graph and RTMPose-t's under ncnn and onnxruntime-web, on one thread, checked against ONNX Runtime.

python benchmarks/other_runtimes.py

It needs `pip install pnnx ncnn`, Node, and what benchmarks/web.mjs names.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import ncnn
import numpy as np

from mmgp.benchmark.contenders import pose_contenders
from mmgp.models.probe import relative_difference
from mmgp.runtime.sessions import on_onnxruntime

ROUNDS = 21
CROP = np.sin(np.arange(3 * 256 * 192)).astype(np.float32).reshape(1, 3, 256, 192)


def on_ncnn(path):
    command = ["pnnx", path.name, "inputshape=[1,3,256,192]", "fp16=0"]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    network = ncnn.Net()
    network.opt.num_threads = 1
    network.load_param(str(path.with_suffix(".ncnn.param")))
    network.load_model(str(path.with_suffix(".ncnn.bin")))

    def run():
        extractor = network.create_extractor()
        extractor.input("in0", ncnn.Mat(CROP[0]).clone())
        return np.array(extractor.extract("out0")[1])

    return run


def main(folder):
    contenders = pose_contenders()
    paths = [folder / "ours.onnx", folder / "rtmpose_t.onnx"]
    for path, contender in zip(paths, (contenders[0], contenders[-1]), strict=True):
        path.write_bytes(contender.graph(1))
    subprocess.run(["node", Path(__file__).with_name("web.mjs"), *paths], check=True)
    runs, seconds = {path: on_ncnn(path) for path in paths}, {path: [] for path in paths}
    for _ in range(ROUNDS):
        for path, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[path].append(time.perf_counter() - start)
    for path, run in runs.items():
        expected = on_onnxruntime(path.read_bytes(), 1)(CROP).ravel()
        in_ncnn, in_web = run().ravel(), np.fromfile(f"{path}.web", np.float32)
        print(f"{path.name}: {1000 * np.median(seconds[path]):.1f} ms on ncnn")
        for runtime, found in ("ncnn", in_ncnn), ("onnxruntime-web", in_web):
            print(f"  on {runtime}, off by {relative_difference(found, expected):.0e} of the largest output")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
