"""Adds a card to an ONNX file that has none. The card is made from a config that describes the same model."""

import copy
import math
from pathlib import Path

import numpy as np
import onnx
from mmengine.config import Config

from mmgp.errors import UserError
from mmgp.export.checkpoints import configured_card
from mmgp.files.reading import validated
from mmgp.models.cards import Card, DetectorCard
from mmgp.models.model_file import Model
from mmgp.models.onnx_file import input_shape, parsed_graph
from mmgp.models.probe import probe_batch
from mmgp.pose.detector.description import card_fields, preparing_steps
from mmgp.runtime.sessions import naming_failures, onnxruntime_session
from mmgp.threads import usable_cores
from mmgp.training.runner import blaming_config

_DETECTOR_STRIDE = 32


def _output_shapes(graph: onnx.ModelProto, card: Card) -> dict[str, tuple[int, ...]]:
    """Runs the graph to find the shapes of its outputs, since exporters often do not state them."""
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
    """Keeps the outputs of the shapes `wanted`, in that order.

    Some files also give decoded keypoints, which are dropped.
    """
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


def carded_detector(content: bytes, cfg: Config, source: Path) -> Model:
    """Adds a card to a detector's graph from MMDeploy that has come without its pipeline.json."""
    graph = parsed_graph(content, source)
    outputs, shape = [end.name for end in graph.graph.output], input_shape(graph, source)
    if outputs != ["dets", "labels"] or len(shape) != 4:
        raise UserError(
            f"{source}: gives {outputs}, but a detector's graph has to take a picture and give `dets` and `labels`, "
            "as MMDeploy exports it. If you have its mmdet checkpoint, use that in place of this file"
        )
    with blaming_config(cfg, "model or test pipeline", "cannot be read"):
        if (fields := card_fields(cfg)) is None:
            raise UserError(f"{cfg.filename}: only detectors that scale a picture in its shape and pad it are known")
        side = _DETECTOR_STRIDE * math.ceil(max(preparing_steps(cfg)[0]["scale"]) / _DETECTOR_STRIDE)
    height, width = shape[2:]
    fields |= {"input_size": (width or side, height or side), "output": "suppressed"}
    card = validated(DetectorCard, fields, str(cfg.filename))
    _output_shapes(graph, card)  # it has to run on such a picture
    return Model(card, {}, str(source), content)
