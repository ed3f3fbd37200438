"""Weights that match the model, or an error; and the card that says what they are."""

import re
from collections.abc import Mapping

import torch
from mmengine.config import Config
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import CheckpointLoader, Runner
from torch import Tensor, nn

from mmgp.errors import UserError, first_few, on_one_line
from mmgp.models import cards
from mmgp.models.skeletons import unnamed_skeleton
from mmgp.runtime.loading import file_kind, local_file, open_model
from mmgp.tasks.console import tell
from mmgp.tasks.exported import ExportedModel
from mmgp.tasks.settings import bare_model, leaves
from mmgp.tasks.task import task_of
from mmgp.tasks.tracing import weightless_graph
from mmgp.tasks.weights import (
    GRAPH_KEY,
    PROBE_FAILURE_KEY,
    PROBE_KEY,
    answer_to_probe,
    built_on_cpu,
    card_in,
    load_strictly,
    tensors_of,
    weights_of,
)
from mmgp.upstream.checkpoints import meta_of

STUDENT_CODECS = ("msra", "dark", "udp")  # a model with one of these can learn from a teacher


def require_same_model(stored: cards.Card, wanted: cards.Card, source: str, same_input: bool) -> None:
    theirs, ours = stored.as_data(), wanted.as_data()
    # Testing at another input size is a valid experiment.
    for field in ("task", *wanted.identity_fields, *(wanted.input_fields if same_input else ())):
        if theirs.get(field) != ours.get(field):
            raise UserError(
                f"{source}: was trained with {field} {theirs.get(field)}, but this run has {ours.get(field)}"
            )


def require_same_labels(card: cards.Card, labels: list[str], source: str) -> None:
    is_unnamed = list(card.labels) == unnamed_skeleton(len(labels))["keypoints"]
    if list(card.labels) != labels and not is_unnamed:
        raise UserError(
            f"{source}: was trained on {first_few(list(card.labels), 20)}, but the data has {first_few(labels, 20)}"
        )


def _weights_in(source: str, student: cards.Card | None) -> dict[str, Tensor]:
    if file_kind(path := local_file(source)) == "checkpoint":
        return weights_of(CheckpointLoader.load_checkpoint(str(path), "cpu"))
    model = open_model(path)
    if not model.tensors:
        can_teach = model.card.task == "pose" and getattr(student, "codec", None) in STUDENT_CODECS
        raise UserError(
            f"{source}: holds an ONNX graph, from which --init cannot take weights. Give --init the checkpoint (.pth) "
            "that it was exported from" + (", or learn from this file with --teacher" if can_teach else "")
        )
    return tensors_of(model)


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
        self.twin: nn.Module | None = None
        self.graph: bytes | None = None
        self.has_warned = False
        dataset, model = built.dataloader.dataset, bare_model(runner)
        parts = leaves(dataset)
        self.card = task_of(runner.cfg).describe(runner.cfg, parts[0] if len(parts) == 1 else dataset)
        if isinstance(model, ExportedModel):
            require_same_labels(model.stored.card, task_of(runner.cfg).labels(dataset), model.source)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        source, resuming = str(runner._load_from), self.training and runner._resume
        if self.card and (stored := card_in(meta_of(checkpoint), source)):
            require_same_model(stored, self.card, source, resuming)
            if stored.input_shape != self.card.input_shape:
                runner.logger.warning(
                    f"{source} was trained on inputs of {stored.input_shape}, not {self.card.input_shape}"
                )
            if resuming and self.card.held_out and stored.held_out not in (None, self.card.held_out):
                raise UserError(
                    f"{source}: the files that it held out are gone, so val would have ones that it trained on"
                )
        load_strictly(bare_model(runner), weights_of(checkpoint), source)
        if resuming and not {"optimizer", "meta", "message_hub"} <= checkpoint.keys():
            raise UserError(f"{source}: holds no optimizer state, so it cannot be resumed; use --init")

    def before_train(self, runner: Runner) -> None:
        source = runner.cfg.get("init_from")
        if not source or runner._resume:
            return
        model, weights = bare_model(runner), _weights_in(source, self.card)
        if converted := task_of(runner.cfg).converted_weights(model, weights, runner.train_dataloader):
            broadcast_object_list(shared := [converted])  # each process has measured batches of its own
            weights = shared[0]
            tell(f"{source} is a Lite-HRNet, so its weights are rearranged for ACW-HRNet, whose new gates start open.")
        fresh = take_what_fits(model, weights)
        total = len(own := model.state_dict())
        if len(fresh) == total:
            raise UserError(f"{source}: none of its tensors fits this model")
        unused = [name for name in weights if name not in own]
        layers = list(dict.fromkeys(re.sub(r"\.\d+", ".*", name.rpartition(".")[0]) for name in fresh))
        tell(
            f"Took {total - len(fresh)} of {total} tensors from {source}. Not taken, so trained from scratch: "
            f"{', '.join(layers) or 'none'}. Names in the file that this model lacks: {first_few(unused) or 'none'}."
        )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if self.card is None:
            return
        checkpoint["meta"][cards.KEY] = task_of(runner.cfg).calibrated(self.card, bare_model(runner)).as_data()
        try:
            self._add_what_export_needs(runner.cfg, self.card, checkpoint)
        except Exception as error:  # a user's block may need a GPU, or fail in any other way. The weights come first.
            failure = f"{type(error).__name__}: {on_one_line(error)}"
            checkpoint["meta"][PROBE_FAILURE_KEY] = failure
            if not self.has_warned:
                runner.logger.warning(
                    f"A copy of the model could not be run on the CPU ({failure}). The checkpoints are saved, and "
                    "they resume and test. They can be exported only once the model runs on a CPU."
                )
            self.has_warned = True

    def _add_what_export_needs(self, cfg: Config, card: cards.Card, checkpoint: dict) -> None:
        # A twin on the CPU, since the checkpoint may hold averaged weights, and a GPU rounds more coarsely.
        if self.twin is None:
            self.twin = built_on_cpu(cfg)
        load_strictly(self.twin, weights_of(checkpoint), "the checkpoint")
        checkpoint["meta"][PROBE_KEY] = answer_to_probe(task_of(cfg), self.twin, card)
        if self.graph is None:
            self.graph = weightless_graph(task_of(cfg), self.twin, card)
        if self.graph:
            checkpoint["meta"][GRAPH_KEY] = torch.frombuffer(bytearray(self.graph), dtype=torch.uint8)
