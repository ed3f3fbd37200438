"""Giving an ONNX file the card of the config that it was trained like."""

import copy
from pathlib import Path

import numpy as np
import onnx
from mmengine.config import Config

from mmgp.errors import UserError
from mmgp.export.checkpoints import configured_card
from mmgp.models.cards import Card
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import input_shape, parsed_graph
from mmgp.models.probe import probe_batch
from mmgp.runtime.runtimes import naming_failures, onnxruntime_session, usable_cores


def _output_shapes(graph: onnx.ModelProto, card: Card) -> dict[str, tuple[int, ...]]:
    """By running it, since exporters often leave them unstated."""
    session = onnxruntime_session(graph.SerializeToString(), usable_cores())
    with naming_failures("ONNX Runtime"):
        outputs = session.run(None, {session.get_inputs()[0].name: probe_batch(card.input_shape)})
    return {end.name: np.shape(output)[1:] for end, output in zip(session.get_outputs(), outputs, strict=True)}


def _require_input(graph: onnx.ModelProto, card: Card, source: Path) -> None:
    stated, wanted = input_shape(graph, source), (1, *card.input_shape)
    if len(stated) != len(wanted) or any(side not in (None, own) for side, own in zip(stated, wanted, strict=True)):
        raise UserError(
            f"{source}: takes {[side or 'any' for side in stated]}, but the config gives {list(wanted)}, as batch, "
            "colours, height and width. Choose a config of its size, or add --cfg-options input_size=W,H"
        )


def _keep_outputs(graph: onnx.ModelProto, wanted: list[tuple[int, ...]], card: Card, source: Path) -> None:
    """In the order of `wanted`. Some files also give a decoded result, which is dropped."""
    shapes, ends = _output_shapes(graph, card), {end.name: end for end in graph.graph.output}
    fitting = [name for shape in dict.fromkeys(wanted) for name in shapes if shapes[name] == shape]
    if len(set(wanted)) < len(wanted) and fitting[:1] == ["simcc_y"]:  # a square crop's x and y differ only by name
        fitting.reverse()
    if len(fitting) != len(wanted):
        raise UserError(f"{source}: gives {shapes}, but the config's model gives {' and '.join(map(str, wanted))}")
    kept = [copy.deepcopy(ends[name]) for name in fitting]
    del graph.graph.output[:]
    graph.graph.output.extend(kept)


def carded_pose_model(content: bytes, cfg: Config, source: Path) -> Model:
    card, graph = configured_card(cfg).model_copy(update={"architecture": None}), parsed_graph(content, source)
    codec, count = cfg.model.head.decoder, len(card.keypoints)
    if card.codec is None:
        raise UserError(f"{cfg.filename}: only top-down models with a heatmap or SimCC head can be run")
    _require_input(graph, card, source)
    wanted: list[tuple[int, ...]]
    if card.codec == "simcc":
        wanted = [(count, round(side * codec.get("simcc_split_ratio", 2.0))) for side in card.input_size]
    else:
        wanted = [(count, *codec.heatmap_size[::-1])]
    _keep_outputs(graph, wanted, card, source)
    return Model(card, {}, str(source), graph.SerializeToString())
