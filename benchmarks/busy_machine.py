"""One person on one and on two threads of the engine, taking turns, beside 0, 1 and 2 other busy processes.

python benchmarks/busy_machine.py MODEL
"""

import subprocess
import sys
import time

import numpy as np

from mmgp.runtime.loading import model_for
from mmgp.runtime.runtimes import run_model

ROUNDS, CALLS = 8, 60


def main(model):
    model = model_for("pose", model)
    networks = {threads: run_model(model, "engine", threads) for threads in (1, 2)}
    crop = np.random.default_rng(0).standard_normal((1, *model.card.input_shape), np.float32)
    for count in 0, 1, 2:
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        seconds = dict.fromkeys(networks, 0.0)
        try:
            for _ in range(ROUNDS):
                for threads, network in networks.items():
                    start = time.perf_counter()
                    for _ in range(CALLS):
                        network(crop)
                    seconds[threads] += time.perf_counter() - start  # the mean, so that stalls count
        finally:
            for other in others:
                other.kill()
        means = ", ".join(f"{1000 * total / ROUNDS / CALLS:.2f}" for total in seconds.values())
        print(f"{count} busy: {means} ms; two threads over one: {seconds[2] / seconds[1]:.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
