"""Reading an ONNX graph's card and the shapes of its ends."""

from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import helper

from mmgp import __version__
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.models import cards
from mmgp.models.model_file import card_from_metadata

MOST_ONNX_BYTES = 2 * 10**9  # ONNX itself allows hardly more in one file


def parsed_graph(graph: bytes, path: PathLike) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(graph)
    except DecodeError as error:
        raise UserError(f"{path}: not an ONNX file, or cut off") from error
    if not model.graph.output:
        raise UserError(f"{path}: not an ONNX file, or cut off")
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
        raise UserError(f"{path}: keeps its weights in another file; save it as one file")
    return model


def stored_card(model: onnx.ModelProto, path: PathLike) -> cards.Card | None:
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return card_from_metadata(metadata, path) if cards.KEY in metadata else None


def constants_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    nodes = [node for node in graph.node if node.op_type == "Constant" and node.attribute[0].name == "value"]
    return {one.name: one for one in graph.initializer} | {node.output[0]: node.attribute[0].t for node in nodes}


def shape_of(end: Any) -> list[int | None]:
    """Returns the shape of a graph's input or output, with None for a dynamic axis."""
    return [side.dim_value if side.dim_value > 0 else None for side in end.type.tensor_type.shape.dim]


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older exporters also list the weights as inputs."""
    constants = {tensor.name for tensor in graph.initializer}
    return [end for end in graph.input if end.name not in constants]


def input_shape(model: onnx.ModelProto, path: PathLike) -> list[int | None]:
    inputs = true_inputs(model.graph)
    if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise UserError(f"{path}: has the inputs {[end.name for end in inputs]}, but one float32 picture is needed")
    return shape_of(inputs[0])


def described(model: onnx.ModelProto, card: cards.Card) -> onnx.ModelProto:
    model.producer_name, model.producer_version = "mmgp", __version__
    helper.set_model_props(model, {cards.KEY: card.model_dump_json()})
    return model
