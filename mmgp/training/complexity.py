"""Parameters and multiply-accumulates (MACs) of one sample."""

from collections import Counter
from typing import Any

import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope
from torch import Tensor, nn

from mmgp.training.tasks import task_of

COUNTED = "convolutions, linear layers, LSTMs, and BatchNorm at 2 a value, as MMEngine counts it"
NOT_COUNTED = "biases, activations, softmax, pooling, upsampling, sums, and multiplying by gates"


def _macs(layer: nn.Module, inputs: Tensor, outputs: Any) -> int:
    if isinstance(layer, nn.modules.conv._ConvNd):
        return (inputs if layer.transposed else outputs).numel() * layer.weight[0].numel()
    if isinstance(layer, nn.Linear):
        return outputs.numel() * layer.in_features
    if isinstance(layer, nn.modules.batchnorm._BatchNorm):
        return 2 * outputs.numel()
    if isinstance(layer, nn.LSTM):
        steps = inputs.numel() // layer.input_size
        return steps * sum(weight.numel() for name, weight in layer.named_parameters() if name.startswith("weight"))
    return 0


def _stage(name: str) -> str:
    parts = name.split(".")
    return ".".join(parts[: 2 if parts[0] == "backbone" else 1])


def count(cfg: Config) -> dict[str, Any]:
    """MMEngine's counter gives zero for an LSTM, and MMAction2's script skips the head."""
    shape, macs, params = task_of(cfg).input_shape(cfg), Counter[str](), Counter[str]()
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        model = revert_sync_batchnorm(MODELS.build(cfg.model)).eval().to("meta")  # shapes only, no arithmetic
    for name, layer in model.named_modules():
        layer.register_forward_hook(lambda own, inputs, outputs, name=name: macs.update({_stage(name): _macs(own, inputs and inputs[0], outputs)}))
    for name, parameter in model.named_parameters():
        params[_stage(name)] += parameter.numel()
    sample = torch.empty(1, *shape, device="meta")
    with torch.no_grad():
        model._forward(sample) if len(shape) == 3 else model._forward(sample[None], stage="head")
    return {
        "input": list(shape),
        "params": sum(params.values()),
        "macs": sum(macs.values()),
        "stages": {stage: {"params": total, "macs": macs[stage]} for stage, total in params.items()},
        "counted": COUNTED,
        "not_counted": NOT_COUNTED,
    }
