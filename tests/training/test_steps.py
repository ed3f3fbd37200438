"""What a training step asks of a GPU, counted without one, and the parts that were merged to ask less."""

from collections import Counter
from contextlib import nullcontext

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, DefaultScope
from mmengine.runner import Runner
from mmpose.engine import ExpMomentumEMA
from support import GESTURE, POSE, run, small_gesture
from torch import nn
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmgp.optim.averaging import QuickExpMomentumEMA
from mmgp.optim.muon import MuonAdamW, orthogonalised
from mmgp.pose.layers.casting import weights_cast_at_once
from mmgp.tasks.requests import Request
from mmgp.training.resolving import data_config
from mmgp.upstream.checkpoints import load_from_local

aten = torch.ops.aten


class Traffic(TorchDispatchMode):
    """Counts what crosses between the host and the GPU. Reading a fake tensor's value raises by itself."""

    def __init__(self):
        super().__init__()
        self.copies = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        places = [getattr(one, "device", one) for one in tree_leaves([args, kwargs])]
        uses_gpu = any(isinstance(place, torch.device) and place.type == "cuda" for place in places)
        with nullcontext() if uses_gpu else unset_fake_temporarily():  # the host may read its own values
            result = function(*args, **(kwargs or {}))
        tensors = [one for one in tree_leaves([args, result]) if torch.is_tensor(one)]
        if {"cpu", "cuda"} <= {one.device.type for one in tensors if one.ndim or function is aten._to_copy.default}:
            self.copies["non-blocking" if (kwargs or {}).get("non_blocking") else "blocking"] += 1
        return result


def traffic_of(cfg):
    """Of the step up to its loss. Without a driver, PyTorch refuses a backward pass on CUDA, even a fake one."""
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        loader = {**cfg.train_dataloader, "batch_size": 2, "num_workers": 0, "persistent_workers": False}
        batch, model = next(iter(Runner.build_dataloader(loader, seed=0))), MODELS.build(cfg.model)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        for layer in model.modules():
            for table in layer._parameters, layer._buffers:
                table.update(
                    {
                        name: torch.empty(one.shape, dtype=one.dtype, device="cuda:0")
                        for name, one in table.items()
                        if one is not None
                    }
                )
        model.data_preprocessor._device = torch.device("cuda:0")
        with enable_python_dispatcher(), Traffic() as traffic:  # without it, an LSTM asks the driver
            loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))
    assert loss.is_cuda
    return traffic.copies


@pytest.mark.slow
@pytest.mark.usefixtures("shallow")
def test_a_pose_step_makes_three_copies_and_never_waits(figures):
    cfg = data_config(Request(POSE, figures, {"input_size": (64, 64)}))
    assert traffic_of(cfg) == {"non-blocking": 3}
    cfg.model.data_preprocessor.type = "PoseDataPreprocessor"
    assert traffic_of(cfg) == {"non-blocking": 3, "blocking": 1}


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")
def test_a_gesture_step_never_waits(clips):
    cfg = data_config(Request(GESTURE, clips, {"clip_shape": (8, 32, 32)}))
    assert traffic_of(cfg) == {"non-blocking": 4}  # two clips and their labels
    cfg.model.data_preprocessor.type = "ActionDataPreprocessor"
    assert traffic_of(cfg) == {"blocking": 4}


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 1), nn.BatchNorm2d(4))


def test_weights_that_are_cast_at_once_give_autocasts_results_and_gradients():
    batch, results = torch.randn(2, 3, 8, 8), []
    for at_once in True, False:
        network = small_network()
        network[3].bias.requires_grad_(False)
        with torch.autocast("cpu"), weights_cast_at_once(network, batch.device) if at_once else nullcontext():
            assert network[0].weight.dtype == (torch.bfloat16 if at_once else torch.float32)
            output = network(batch)
        (output * batch[:, :1, 2:, 2:]).sum().backward()
        results.append([output, *(weight.grad for weight in network.parameters())])
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_a_users_layer_keeps_its_float32_weights():
    class Exact(nn.Conv2d):
        def forward(self, x):
            with torch.autocast("cpu", enabled=False):
                return super().forward(x.float())

    network = small_network().append(Exact(4, 4, 1))
    with torch.autocast("cpu"), weights_cast_at_once(network, torch.device("cpu")):
        assert network(torch.randn(2, 3, 8, 8)).dtype == torch.float32


@pytest.mark.parametrize("settings", [{"update_buffers": True}, {"update_buffers": True, "interval": 2}, {}], ids=str)
def test_the_quick_average_is_mmposes(settings):
    network = small_network()
    averages = [kind(network, momentum=0.1, gamma=3, **settings) for kind in (QuickExpMomentumEMA, ExpMomentumEMA)]
    for _ in range(6):
        network(torch.randn(2, 3, 8, 8))
        nn.init.normal_(network[0].weight)
        for average in averages:
            average.update_parameters(network)
    torch.testing.assert_close(*(average.state_dict() for average in averages))


def test_muon_gives_each_weight_the_update_that_it_would_get_alone():
    torch.manual_seed(0)
    shapes = [(8, 20, 1, 1), (30, 8, 1, 1), (8, 20, 1, 1), (8, 4, 3, 1), (16, 9)]
    weights = [nn.Parameter(torch.randn(shape)) for shape in shapes]
    expected, velocities = [weight.detach().clone() for weight in weights], [0] * len(weights)
    optimizer = MuonAdamW(weights, lr=0.1, weight_decay=0.5)
    for _ in range(2):
        for place, weight in enumerate(weights):
            weight.grad = torch.randn_like(weight)
            velocities[place] = 0.9 * velocities[place] + weight.grad
            matrix = (weight.grad + 0.9 * velocities[place]).flatten(1)
            update = orthogonalised(matrix[None]).reshape(weight.shape) * 0.2 * max(matrix.shape) ** 0.5
            expected[place] = expected[place] * 0.95 - 0.1 * update
        optimizer.step()
    torch.testing.assert_close([weight.detach() for weight in weights], expected)


def test_merged_groups_give_each_weight_its_stock_settings():
    network, found = small_network(), []
    rules = {"norm_decay_mult": 0, "bias_decay_mult": 0, "custom_keys": {"3.weight": {"lr_mult": 2}}}
    for name in "Merging", "Default":
        settings = {"optimizer": {"type": "AdamW", "lr": 0.1, "weight_decay": 0.05}, "paramwise_cfg": rules}
        wrapper = build_optim_wrapper(network, {**settings, "constructor": f"{name}OptimWrapperConstructor"})
        groups = wrapper.optimizer.param_groups
        found.append({id(one): (group["lr"], group["weight_decay"]) for group in groups for one in group["params"]})
        assert len(groups) == (3 if name == "Merging" else 8)
    assert found[0] == found[1]


@pytest.mark.slow
@pytest.mark.usefixtures("no_charts")
def test_a_run_with_a_group_for_each_weight_resumes_with_merged_groups(clips, capsys):
    rules = "optim_wrapper.paramwise_cfg.norm_decay_mult=0", "optim_wrapper.paramwise_cfg.bias_lr_mult=2"
    train, older = (
        ("train", GESTURE, "--seed", 0, "--epochs", 2),
        "optim_wrapper.constructor=DefaultOptimWrapperConstructor",
    )
    assert run(*train, *small_gesture(clips, "older", *rules, older)) == 0
    assert run(*train, "--resume", "older/epoch_1.pth", *small_gesture(clips, "resumed", *rules)) == 0
    assert "schedule has changed" not in capsys.readouterr().out
    whole, resumed = (load_from_local(f"{folder}/epoch_2.pth") for folder in ("older", "resumed"))
    assert len(resumed["optimizer"]["param_groups"]) == 3 < len(whole["optimizer"]["param_groups"])
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"])
