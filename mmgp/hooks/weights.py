"""Weights that match the model, or an error; and the card that says what they are."""

import re
from collections.abc import Mapping
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import CheckpointLoader, Runner
from torch import Tensor, nn

from mmgp.errors import UserError, first_few
from mmgp.models import cards
from mmgp.tasks.task import bare_model, innermost, task_of

# What a checkpoint must share with the config. Testing at another input size is a valid experiment.
_IDENTITY = ("task", "keypoints", "classes", "architecture", "codec", "mean", "std")
_IDENTITY_AND_INPUT = (*_IDENTITY, "input_size", "clip_frames")


def weights_of(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """The tensors under today's names; MMPose 0.x called the head `keypoint_head`."""
    state = checkpoint.get("state_dict", checkpoint)
    return {
        re.sub(r"^keypoint_head\.", "head.", str(name).removeprefix("module.")): value
        for name, value in state.items()
        if isinstance(value, Tensor) and not str(name).startswith("data_preprocessor.")
    }


def card_of(checkpoint: Mapping[str, Any], source: str) -> cards.Card | None:
    meta = checkpoint.get("meta")
    return cards.read_card(meta[cards.KEY], source) if isinstance(meta, dict) and cards.KEY in meta else None


def require_match(model: nn.Module, weights: Mapping[str, Tensor], source: str) -> None:
    own = weights_of(model.state_dict())
    differences = {
        "missing": [name for name in own if name not in weights and not name.endswith("num_batches_tracked")],
        "unexpected": [name for name in weights if name not in own],
        "of another shape": [name for name in own if name in weights and weights[name].shape != own[name].shape],
    }
    if found := [f"{len(names)} {kind} ({first_few(names, 1)})" for kind, names in differences.items() if names]:
        raise UserError(f"{source}: its tensors do not match the model: {'; '.join(found)}. To fine-tune, use --init")


def require_same_model(stored: cards.Card, wanted: cards.Card, source: str, same_input: bool) -> None:
    theirs, ours = stored.as_data(), wanted.as_data()
    for field in _IDENTITY_AND_INPUT if same_input else _IDENTITY:
        if theirs.get(field) != ours.get(field):
            raise UserError(
                f"{source}: was trained with {field} {theirs.get(field)}, but this run has {ours.get(field)}"
            )


def take_what_fits(model: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """Load each tensor whose name and shape fit, and return the names of the model's others."""
    own, taken = model.state_dict(), {}
    for name, tensor in own.items():
        # Lite-HRNet's depthwise convolution is the first group of our SCS.
        given = weights.get(name, weights.get(name.replace(".scs.convs.0.", ".")))
        if given is not None and given.shape == tensor.shape:
            taken[name] = given
    model.load_state_dict(own | taken)
    return [name for name in own if name not in taken]


@HOOKS.register_module()
class WeightsHook(Hook):
    """Loads strictly, stores the card in each checkpoint, and fine-tunes from the config's `init_from`."""

    priority = "BELOW_NORMAL"  # after EMAHook, which swaps a checkpoint's two sets of weights

    def before_run(self, runner: Runner) -> None:
        loops = (runner._train_loop, runner._test_loop, runner._val_loop)
        built = next(loop for loop in loops if hasattr(loop, "dataloader"))
        self.training = built is runner._train_loop
        self.card = task_of(runner.cfg).describe(runner.cfg, innermost(built.dataloader.dataset))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        source, resuming = str(runner._load_from), self.training and runner._resume
        if stored := card_of(checkpoint, source):
            require_same_model(stored, self.card, source, resuming)
            if stored.input_size != self.card.input_size:
                runner.logger.warning(f"{source} was trained at {stored.input_size}, not {self.card.input_size} (w, h)")
        require_match(bare_model(runner), weights_of(checkpoint), source)
        if resuming and not {"optimizer", "meta", "message_hub"} <= checkpoint.keys():
            raise UserError(f"{source}: holds no optimizer state, so it cannot be resumed; use --init")

    def before_train(self, runner: Runner) -> None:
        source = runner.cfg.get("init_from")
        if not source or runner._resume:
            return
        model, checkpoint = bare_model(runner), CheckpointLoader.load_checkpoint(source, "cpu")
        weights = weights_of(checkpoint)
        fresh = take_what_fits(model, weights)
        total = len(model.state_dict())
        if len(fresh) == total:
            raise UserError(f"{source}: none of its tensors fits this model")
        unused = [name for name in weights if name not in model.state_dict()]
        layers = list(dict.fromkeys(re.sub(r"\.\d+", ".*", name.rpartition(".")[0]) for name in fresh))
        runner.logger.info(
            f"Took {total - len(fresh)} of {total} tensors from {source}. Not taken, so trained from scratch: "
            f"{', '.join(layers) or 'none'}. Names in the file that this model lacks: {first_few(unused) or 'none'}."
        )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint["meta"][cards.KEY] = self.card.as_data()
