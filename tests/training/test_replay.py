"""The replayed step and the decision to use it, without a GPU. A list of PyTorch's operations stands in for a graph."""

import copy
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from mmengine.model import BaseModel
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmgp.hooks.replaying import reason_against_trial
from mmgp.replay import backbone, recording, trial
from mmgp.replay.backbone import ReplayedBackbone
from mmgp.replay.compiling import maximum_over
from mmgp.replay.trial import Outcome, measure, try_apart


class Tape(TorchDispatchMode):
    """Like a CUDA graph, a replay runs no Python code of the model, and works on the memory that was recorded."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view:
            # Aliases, since autograd copies a gradient that something else refers to.
            kept = [one.detach() if torch.is_tensor(one) else None for one in tree_leaves(result)]
            self.calls.append((function, args, kwargs or {}, kept))
        return result

    @torch.no_grad()
    def replay(self):
        with torch.autocast("cpu", enabled=False):
            for function, args, kwargs, kept in self.calls:
                for old, new in zip(kept, tree_leaves(function(*args, **kwargs)), strict=True):
                    if old is not None:
                        old.data.copy_(new)


class TapeRecorder:
    warming_up = nullcontext

    def __init__(self, device):
        pass

    @contextmanager
    def recording(self):
        with Tape() as tape:
            yield tape.replay


@pytest.fixture(autouse=True)
def _tapes(monkeypatch):
    monkeypatch.setattr(recording, "CudaRecorder", TapeRecorder)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 2, 1))


def replayed_after(outcome, network, monkeypatch):
    monkeypatch.setattr(backbone, "try_apart", lambda *_, **__: outcome)
    said = []
    return ReplayedBackbone(network, None, said.append), said


GOOD = Outcome(plain_seconds=0.1, replayed_seconds=0.02)


def train(network, batches, before_step=lambda step: None, accumulated=1):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for step, batch in enumerate(batches, 1):
        before_step(step)
        sum(network(view).square().mean() for view in batch).backward()
        if step % accumulated == 0:
            optimizer.step()
            optimizer.zero_grad()
    return network.state_dict()


@pytest.mark.parametrize(("accumulated", "views"), [(1, 1), (2, 1), (1, 2)])
def test_replayed_training_ends_with_the_plain_weights(network, monkeypatch, accumulated, views):
    batches = [torch.randn(views, size, 3, 6, 6) for size in (4, 4, 3, 4, 4, 4)]
    expected = train(copy.deepcopy(network), batches, accumulated=accumulated)
    replayed, said = replayed_after(GOOD, network, monkeypatch)
    calls, tanh = [], network[2].forward
    network[2].forward = lambda x: calls.append(len(x)) or tanh(x)
    torch.testing.assert_close(train(network, batches, lambda _: replayed.begin_step(), accumulated), expected)
    assert "is replayed" in said[-1]
    assert len(calls) == 3 + 1 + 6 * (views - 1)  # for the recording, the smaller batch, and each second view
    assert "forward" not in vars(network)


@pytest.mark.parametrize("change", [lambda net: net[1].eval(), lambda net: net[0].requires_grad_(False)])
def test_a_backbone_that_changes_goes_on_plainly(network, monkeypatch, change):
    batches, plain = torch.randn(4, 1, 4, 3, 6, 6), copy.deepcopy(network)
    expected = train(plain, batches, lambda step: step == 3 and change(plain))
    replayed, said = replayed_after(GOOD, network, monkeypatch)
    found = train(network, batches, lambda step: (step == 3 and change(network), replayed.begin_step()))
    torch.testing.assert_close(found, expected)
    assert "no longer replayed" in said[-1]


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        (Outcome(failure="out of memory"), "its trial failed (out of memory)"),
        (Outcome(None, 0.2, 0.01, 0.1, 0.02), "gradients differ"),
        (Outcome(None, float("nan"), 0.01, 0.1, 0.02), "gradients differ"),
        (Outcome(None, 0, 0.01, 0.1, 0.099), "not clearly faster (the backbone takes 99 ms replayed and 100 ms plain)"),
        (GOOD, "a hook reads"),
    ],
)
def test_a_replay_that_is_not_proven_is_not_used(network, monkeypatch, outcome, reason):
    batches = torch.randn(2, 1, 4, 3, 6, 6)
    expected = train(copy.deepcopy(network), batches)
    if outcome is GOOD:
        network[0].register_forward_hook(lambda *_: None)
    replayed, said = replayed_after(outcome, network, monkeypatch)
    torch.testing.assert_close(train(network, batches, lambda _: replayed.begin_step()), expected, rtol=0, atol=0)
    assert reason in said[-1] and replayed.recorded is None


class ScaledByAPixel(nn.Module):
    def forward(self, x):
        return x * float(x.detach()[0, 0, 0, 0])  # a recording keeps the number of its own batch


def test_the_trial_passes_a_true_replay_and_finds_a_false_one(network):
    batch = torch.randn(4, 3, 6, 6)
    true, false = (measure(one, batch, None) for one in (network, nn.Sequential(*network, ScaledByAPixel())))
    assert true.difference < 1e-6 < true.allowed_difference
    assert "gradients differ" in false.objection()


@pytest.mark.slow
def test_a_trial_that_cannot_run_reports_it(network, monkeypatch):
    batch = torch.randn(4, 3, 6, 6)
    assert "cuda" in try_apart(network, batch, compiled=False).failure.lower()  # its process has no stand-in
    monkeypatch.setattr(trial.sys, "executable", "false")
    assert try_apart(network, batch, compiled=False).failure == "its process ended with status 1"
    network.unpicklable = lambda: None
    assert "lambda" in try_apart(network, batch, compiled=False).failure


def test_which_runs_get_a_trial(network):
    class Model(BaseModel):
        forward = None

    model = Model()
    model.backbone = network

    def reason(is_asked_for=False, **changes):
        state = {"model": model, "distributed": False, "cfg": {}, "iter": 0, "max_iters": 5000} | changes
        return reason_against_trial(SimpleNamespace(**state), is_asked_for)

    assert reason() is None
    assert "distributed" in reason(True, distributed=True)
    assert "steps left" in reason(iter=4500) and reason(True, iter=4500) is None
    network.append(ScaledByAPixel())
    assert "ScaledByAPixel" in reason() and reason(True) is None


@pytest.mark.parametrize("dimensions", [(1,), (2, 3, 4), (3, 4)], ids=str)
def test_the_compiled_form_of_a_maximum_has_the_value_and_gradient_of_amax(dimensions, monkeypatch):
    x = torch.randperm(720, generator=torch.Generator().manual_seed(0)).float().view(2, 3, 4, 5, 6).requires_grad_()
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    found, expected = maximum_over(x, dimensions[0], dimensions[-1]), x.amax(dimensions)
    assert torch.equal(found, expected)
    assert torch.equal(*(torch.autograd.grad(one.square().sum(), x)[0] for one in (found, expected)))
