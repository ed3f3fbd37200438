"""Reads the weights and the card of a checkpoint, and loads weights into a PyTorch model."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor, nn

from mmgp.errors import UserError, first_few
from mmgp.models import cards
from mmgp.models.model_file import Model
from mmgp.models.probe import probe_answer, probe_batch
from mmgp.tasks.task import Task
from mmgp.tasks.tracing import joined_outputs

# The keys that we add to a checkpoint's `meta`, beside the card. The probe is a fixed batch of input.
GRAPH_KEY = "mmgp_graph"  # the ONNX graph, without weights, of a model that has the user's own code
PROBE_KEY = "mmgp_probe"  # the output of the trained model for the probe
PROBE_FAILURE_KEY = "mmgp_probe_failure"  # the reason why the model could not be run on the probe


def weights_of(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """Returns a checkpoint's tensors under their current names. MMPose 0.x called the head `keypoint_head`."""
    state = checkpoint.get("state_dict", checkpoint)
    return {
        re.sub(r"^keypoint_head\.", "head.", str(name).removeprefix("module.")): value
        for name, value in state.items()
        if isinstance(value, Tensor) and not str(name).startswith("data_preprocessor.")
    }


def card_in(meta: Mapping[str, Any], source: str) -> cards.Card | None:
    """Returns the card in a checkpoint's `meta`. A checkpoint that mmgp did not train has none."""
    return cards.read_card(meta[cards.KEY], source) if cards.KEY in meta else None


def load_strictly(model: nn.Module, weights: Mapping[str, Tensor], source: str) -> None:
    """Loads all the weights, or raises a UserError that says how they differ from the model's."""
    own = model.state_dict()
    misshapen = [name for name in weights if name in own and weights[name].shape != own[name].shape]
    result = model.load_state_dict({name: weights[name] for name in weights if name not in misshapen}, strict=False)
    optional = ("num_batches_tracked", "data_preprocessor.mean", "data_preprocessor.std")
    differences = {
        "missing": [name for name in result.missing_keys if name not in misshapen and not name.endswith(optional)],
        "unexpected": result.unexpected_keys,
        "of another shape": misshapen,
    }
    if found := [f"{len(names)} {kind} ({first_few(names, 1)})" for kind, names in differences.items() if names]:
        raise UserError(f"{source}: its tensors do not match the model: {'; '.join(found)}. To fine-tune, use --init")


def tensors_of(model: Model) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in model.tensors.items()}


def with_weights_of(model: Model, module: nn.Module) -> nn.Module:
    """Loads the weights of a model file into the module, and returns the module ready to predict."""
    load_strictly(module, tensors_of(model), model.source)
    return module.eval().requires_grad_(False)


def built_on_cpu(cfg: Config) -> nn.Module:
    """The config's model with untrained weights, ready to predict. It draws no random numbers of the run's."""
    with torch.random.fork_rng(devices=[]), DefaultScope.overwrite_default_scope(cfg.default_scope):
        return revert_sync_batchnorm(MODELS.build(cfg.model)).eval()


def answer_to_probe(task: Task, model: nn.Module, card: cards.Card) -> Tensor:
    """Returns a sample of the model's output for the probe, which is the fixed input that exports are verified on."""

    def answer_in(kind: torch.dtype) -> Tensor:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            output = task.network_output(model.to(kind), torch.from_numpy(probe_batch(card.input_shape)).to(kind))
        return torch.from_numpy(probe_answer(joined_outputs(output).numpy()))

    # A picture is cheap in float64, where PyTorch's own operators run and not our training kernels.
    if len(card.input_shape) == 3:
        with suppress(Exception):  # a user's block may work only in float32
            return answer_in(torch.float64)
    return answer_in(torch.float32)
