"""PyTorch's own ONNX exporter, for networks that we do not write out ourselves."""

import io
import warnings

import onnx
import torch
from torch import nn

from mmgp.runtime.graphs.graph import OPSET


def traced_graph(
    module: nn.Module, shape: tuple[int, ...], names: tuple[str, str], dynamic: bool = True
) -> onnx.ModelProto:
    file, axes = io.BytesIO(), {name: {0: "batch"} for name in names if dynamic}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that this exporter is the older one; the newer needs more packages
        torch.onnx.export(
            module.eval(), (torch.zeros(shape),), file, input_names=names[:1], output_names=names[1:],  # type: ignore[arg-type]
            dynamic_axes=axes, opset_version=OPSET, dynamo=False,
        )  # fmt: skip
    return onnx.load_model_from_string(file.getvalue())
