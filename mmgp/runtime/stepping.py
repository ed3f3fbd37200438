"""Runs a graph that takes one tick at a time: from `features` and `state` to `outputs` and `next_state`."""

import numpy as np

from mmgp.arrays import Floats
from mmgp.errors import UserError
from mmgp.runtime.sessions import naming_failures, onnxruntime_session

INPUTS, OUTPUTS = ("features", "state"), ("outputs", "next_state")


class SteppingNetwork:
    """Holds no state itself, so any number of streams can share it. A step is too small for more than one thread."""

    def __init__(self, graph: bytes, source: object) -> None:
        self._session = onnxruntime_session(graph, 1)
        self._source = source
        sizes = {end.name: end.shape[-1] for end in self._session.get_inputs()}
        if tuple(sizes) != INPUTS or not all(isinstance(size, int) for size in sizes.values()):
            raise UserError(f"{source}: its graph takes {list(sizes)}, but a keypoint model takes {list(INPUTS)}")
        self.first_state = np.zeros((1, sizes["state"]), np.float32)

    def step(self, features: Floats, state: Floats) -> tuple[Floats, Floats]:
        """Takes one tick's (features,), and returns its (outputs,) and the next state."""
        with naming_failures("ONNX Runtime"):
            outputs, state = self._session.run(OUTPUTS, {"features": features[None], "state": state})
        if not np.isfinite(outputs).all():
            raise UserError(f"{self._source}: its output is not finite, so its weights are damaged")
        return outputs[0], state

    def from_start(self, features: Floats) -> Floats:
        """From the (ticks, features) of a whole stream to its (ticks, outputs)."""
        rows, state = [], self.first_state
        for tick in features:
            row, state = self.step(tick, state)
            rows.append(row)
        return np.array(rows)
