"""These need a GPU."""

import numpy as np
import pytest
import torch
from support import (
    GESTURE,
    POSE,
    gesture_card,
    pose_card,
    random_model,
    read_json,
    relative_error,
    run,
    small_gesture,
    small_pose,
)

from mmgp.runtime.runtimes import run_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("card", [pose_card((192, 256)), gesture_card(trunk="lite")], ids=["pose", "gesture"])
def test_replayed_graphs_give_the_cpus_result(card):
    model = random_model(card)
    on_gpu, on_cpu = run_model(model, "cuda", 1), run_model(model, "onnxruntime", 4)
    for size in 1, 3, 19, 1:
        batch = np.random.default_rng(size).standard_normal((size, *card.input_shape), np.float32)
        assert relative_error(on_gpu(batch), on_cpu(batch)) < 0.03  # half precision


@pytest.mark.parametrize("config", [POSE, GESTURE])
def test_compiled_mixed_precision_training_learns(config, figures, clips):
    small = small_pose(figures, "run") if config == POSE else small_gesture(clips, "run")
    assert run("train", config, "--amp", "--compile", "--epochs", 15, *small) == 0
    history = read_json("run/history.json")
    assert history[-1]["train/loss"] < history[0]["train/loss"]
