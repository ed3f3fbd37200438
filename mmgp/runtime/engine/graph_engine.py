"""Runs an ONNX graph's convolutions on the engine, and its end, such as a head or NMS, on ONNX Runtime."""

from typing import Any

import onnx
from onnx import helper

from mmgp.arrays import Floats
from mmgp.codecs.normalising import normalised_levels
from mmgp.errors import UserError
from mmgp.models.cards import DetectorCard, PoseCard
from mmgp.models.onnx_file import parsed_graph, true_inputs
from mmgp.runtime.engine.graph_backend import GraphBackend
from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.engine.runtime import Engine, Recording
from mmgp.runtime.engine.translating import Translation
from mmgp.runtime.sessions import joined_outputs, naming_failures, onnxruntime_session


def _needed_for_outputs(graph: onnx.GraphProto, known: set[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """Returns the nodes that compute the graph's outputs from the `known` tensors, and every tensor that they need."""
    nodes, needed = [], {end.name for end in graph.output}
    for node in reversed(graph.node):
        if any(name in needed and name not in known for name in node.output):
            nodes.append(node)
            needed.update(node.input)
    return nodes[::-1], needed


class GraphEngine(Engine):
    """One graph, for samples of one (C, H, W) shape."""

    def __init__(
        self, model: onnx.ModelProto, shape: tuple[int, ...], levels: Floats, threads: int, integers: bool
    ) -> None:
        graph, program = model.graph, GraphBackend(integers and HAS_FAST_INTEGERS)
        source = program.allocate(shape[0], shape[2], shape[1])
        maps = Translation(graph, program, true_inputs(graph)[0].name, source).maps
        if not program.steps:
            raise UserError("the engine does not know this graph's first layer")
        self._names = sorted(maps.keys() & _needed_for_outputs(graph, {*maps})[1])
        results = [program.gathered(maps[name]) for name in self._names]
        super().__init__(Recording(program, source, results), levels, threads)
        self._rest = self._session_of_the_rest(model)

    def _session_of_the_rest(self, whole: onnx.ModelProto) -> Any:
        graph = whole.graph
        nodes, needed = _needed_for_outputs(graph, {*self._names})
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.tensor_shape)
            for name, x in zip(self._names, self.recording.results, strict=True)
        ]
        constants = [tensor for tensor in graph.initializer if tensor.name in needed]
        rest = helper.make_graph(nodes, graph.name, inputs, graph.output, constants)
        model = helper.make_model(rest, opset_imports=whole.opset_import, ir_version=whole.ir_version)
        return onnxruntime_session(model.SerializeToString(), 1)

    def finished(self, results: list[Floats]) -> Floats:
        with naming_failures("ONNX Runtime"):
            return joined_outputs(self._rest.run(None, dict(zip(self._names, results, strict=True))))


def on_engine(graph: bytes, card: PoseCard | DetectorCard, threads: int, integers: bool) -> GraphEngine:
    levels = normalised_levels(card.mean, card.std)
    return GraphEngine(parsed_graph(graph, "the model"), card.input_shape, levels, threads, integers)
