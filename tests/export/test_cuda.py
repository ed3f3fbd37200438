"""These need a GPU."""

import copy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import (
    GESTURE,
    POSE,
    gesture_card,
    pose_card,
    python,
    random_model,
    read_json,
    relative_error,
    small_gesture,
    small_pose,
)

from mmgp.gesture import CBAM3D
from mmgp.pose import ACWHRNet
from mmgp.pose.layers.csc import CSC
from mmgp.replay.backbone import ReplayedBackbone
from mmgp.replay.compiling import compile_parts
from mmgp.runtime.runtimes import run_model
from mmgp.upstream.checkpoints import load_from_local

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

# In the second of three steps, PyTorch raises at any operation that waits for the GPU.
STRICT_CONFIG = """
_base_ = "mmgp::{config}.py"
custom_imports = dict(imports=["mmgp.pose", "strict_hook"])
default_hooks = dict(strict=dict(type="StrictHook"))
"""
STRICT_HOOK = """
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class StrictHook(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        torch.cuda.set_sync_debug_mode("error" if batch_idx == 1 else "default")
"""


@pytest.mark.parametrize("card", [pose_card((192, 256)), gesture_card(trunk="lite")], ids=["pose", "gesture"])
def test_replayed_graphs_give_the_cpus_result(card):
    model = random_model(card)
    on_gpu, on_cpu = run_model(model, "cuda", 1), run_model(model, "onnxruntime", 4)
    for size in 1, 3, 19, 1:
        batch = np.random.default_rng(size).standard_normal((size, *card.input_shape), np.float32)
        assert relative_error(on_gpu(batch), on_cpu(batch)) < 0.03  # half precision


@pytest.fixture
def frame_folders():
    """Clips of a bar that moves down or up, as JPEG files, since a GPU host may lack PyAV."""
    for split, label, number in product(("train", "val"), ("down", "up"), range(6)):
        (folder := Path("clips", split, label, f"{split}{number}")).mkdir(parents=True)
        for step in range(8):
            frame = np.random.default_rng([len(split), number, step]).integers(60, size=(48, 48, 3), dtype=np.uint8)
            frame[5 * (step if label == "down" else 7 - step) :][:8] = 255
            Image.fromarray(frame).save(folder / f"{step + 1:05}.jpg")
    return "clips"


def gradients_of(network, batch):
    network.zero_grad()
    (network(batch)[0].float() * batch[:, :1, ::4, ::4]).mean().backward()
    return torch.cat([weight.grad.flatten().cpu().double() for weight in network.parameters()])


def test_the_replayed_branches_give_the_cpus_gradients_and_statistics(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    on_cpu = ACWHRNet().double()
    on_gpu = copy.deepcopy(on_cpu).float().cuda()
    replayed = ReplayedBackbone(on_gpu, None, print)
    for _ in range(3):
        batch = torch.randn(16, 3, 64, 64)
        replayed.begin_step()
        found, expected = gradients_of(on_gpu, batch.cuda()), gradients_of(on_cpu, batch.double())
        assert replayed.recorded
        assert (found - expected).norm() < 0.02 * expected.norm()
    torch.testing.assert_close(on_gpu.cpu().double().state_dict(), on_cpu.state_dict(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["CSC", "CBAM"])
def test_compiled_maxima_give_the_plain_gradients_in_mixed_precision(kind):
    torch.manual_seed(0)
    if kind == "CSC":
        plain, shape = CSC(20).cuda(), (8, 20, 16, 12)
    else:
        plain, shape = torch.nn.Sequential(torch.nn.BatchNorm3d(32), CBAM3D(32)).cuda(), (4, 32, 4, 8, 8)
    compile_parts(compiled := copy.deepcopy(plain))
    batch, gradients = torch.randn(shape, device="cuda").bfloat16(), []
    for module in plain, compiled:
        with torch.autocast("cuda", torch.bfloat16):
            output = module(inputs := batch.clone().requires_grad_())
        output.float().square().sum().backward()
        gradients.append(inputs.grad.float())
    assert (gradients[1] - gradients[0]).norm() < 0.05 * gradients[0].norm()


def test_a_recording_that_fails_does_not_harm_the_run():
    network, said = torch.nn.BatchNorm2d(3, momentum=None).cuda(), []  # it reads its count of batches on the host
    ReplayedBackbone(network, None, said.append).begin_step()
    network(torch.randn(2, 3, 4, 4, device="cuda")).sum().backward()
    assert "trial failed" in said[-1]
    assert network.bias.grad.tolist() == [32] * 3


@pytest.mark.parametrize("config", [POSE, f"{POSE}_recommended"])
def test_a_whole_step_never_waits_for_the_gpu(config, figures):
    options = "input_size=64,64", "train_dataloader.batch_size=4", "train_dataloader.num_workers=1"
    Path("strict_hook.py").write_text(STRICT_HOOK)
    Path("strict.py").write_text(STRICT_CONFIG.format(config=config))
    python(
        "-m",
        "mmgp",
        "train",
        "strict.py",
        "--amp",
        "--epochs",
        1,
        "--no-validate",
        "--data-root",
        figures,
        "--cfg-options",
        *options,
    )


@pytest.mark.parametrize("flags", ["--replay", "--replay --compile", "--compile"])
@pytest.mark.parametrize("config", [POSE, GESTURE])
def test_mixed_precision_training_learns(config, flags, request):
    data = request.getfixturevalue("figures" if config == POSE else "frame_folders")
    small = (small_pose if config == POSE else small_gesture)(data, "run", "default_hooks.checkpoint.interval=15")
    said = python("-m", "mmgp", "train", config, "--amp", *flags.split(), "--epochs", 15, *small)
    assert config != POSE or ("is replayed" in said) == ("--replay" in flags), said
    history = read_json("run/history.json")
    assert history[-1]["train/loss"] < history[0]["train/loss"]


def test_deterministic_runs_end_alike_with_and_without_the_replay(figures):
    for flag in "replay", "no-replay":
        small = small_pose(figures, flag)
        print(
            python(
                "-m", "mmgp", "train", POSE, "--amp", "--deterministic", "--seed", 0, "--epochs", 2, f"--{flag}", *small
            )
        )
    weights = (load_from_local(f"{folder}/epoch_2.pth")["state_dict"] for folder in ("replay", "no-replay"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
