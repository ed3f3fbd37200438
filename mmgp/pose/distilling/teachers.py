"""Any model that `mmgp pose` can run, as a function from crops to its output and its features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mmgp.models.cards import PoseCard
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import parsed_graph
from mmgp.pose.network import PoseNetwork
from mmgp.runtime.sessions import onnxruntime_session
from mmgp.tasks.weights import with_weights_of


class Teacher(NamedTuple):
    # From a normalised batch to the network's output, and its last features at each resolution, the finest first.
    teach: Callable[[Tensor], tuple[Tensor, list[Tensor]]]
    device: torch.device  # where it computes


_FEWEST_CHANNELS = 16


class FeatureTap:
    """Keeps a backbone's last features at each resolution: those of its head's steps, or else its own output."""

    def __init__(self, backbone: nn.Module) -> None:
        self.features: list[Tensor] = []
        self.handle = getattr(backbone, "head_layer", backbone).register_forward_hook(self._keep)

    def _keep(self, _: nn.Module, inputs: object, outputs: object) -> None:
        maps = outputs if isinstance(outputs, list | tuple) else [outputs]
        self.features = sorted((x for x in maps if torch.is_tensor(x) and x.ndim == 4), key=lambda x: -x.shape[3])


def _in_pytorch(model: Model, device: torch.device) -> Teacher:
    assert isinstance(model.card, PoseCard)
    with torch.random.fork_rng(devices=[]):
        network = PoseNetwork(model.card)
    with_weights_of(model, network).to(device)
    tap = FeatureTap(network.backbone)
    return Teacher(lambda batch: (network(batch), tap.features), device)


def _last_activations(graph: onnx.ModelProto, card: PoseCard) -> list[str]:
    """For each size of feature map in the graph's second half, the last activation that is wide enough."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(graph)
    for side, size in zip(fixed.graph.input[0].type.tensor_type.shape.dim, (1, *card.input_shape), strict=True):
        side.dim_value = size
    inferred = onnx.shape_inference.infer_shapes(fixed, data_prop=True).graph.value_info
    shapes = {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in inferred}
    by_width = {}
    for node in graph.graph.node[len(graph.graph.node) // 2 :]:
        shape = shapes.get(node.output[0], [])
        is_map = len(shape) == 4 and shape[1] >= _FEWEST_CHANNELS and shape[3] > 1
        if (
            node.op_type in ("Relu", "HardSwish", "Mul")
            and is_map
            and shape[2] * card.input_size[0] == shape[3] * card.input_size[1]
        ):
            by_width[shape[3]] = node.output[0]
    return [by_width[width] for width in sorted(by_width, reverse=True)]


def _on_onnxruntime(model: Model, device: torch.device, with_features: bool) -> Teacher:
    import onnxruntime

    assert isinstance(model.card, PoseCard)
    graph = parsed_graph(model.graph or b"", model.source)
    ends = len(graph.graph.output)
    if with_features:  # further outputs cost time, since ONNX Runtime can no longer fuse their layers
        graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in _last_activations(graph, model.card))
    on_gpu = device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    providers = [("CUDAExecutionProvider", {"device_id": device.index or 0})] if on_gpu else []
    session = onnxruntime_session(graph.SerializeToString(), torch.get_num_threads(), providers)
    entry = session.get_inputs()[0]
    on_gpu = "CUDAExecutionProvider" in session.get_providers()  # it falls back to the CPU if it cannot start

    def teach(batch: Tensor) -> tuple[Tensor, list[Tensor]]:
        crops = batch.contiguous().cpu().numpy()
        parts = [crops] if on_gpu and entry.shape[0] != 1 else crops[:, None]  # one by one, they stay in the cache
        answers = zip(*(session.run(None, {entry.name: part}) for part in parts), strict=True)
        outputs = [torch.from_numpy(np.concatenate(own)).to(device) for own in answers]
        return torch.cat(outputs[:ends], dim=-1), outputs[ends:]

    return Teacher(teach, device if on_gpu else torch.device("cpu"))


def opened_teacher(model: Model, device: torch.device, with_features: bool = True) -> Teacher:
    return _on_onnxruntime(model, device, with_features) if model.graph else _in_pytorch(model, device)
