"""The CPU engine, for ACW-HRNet and for the convolutions of ONNX graphs. docs/speed.md explains it."""

from mmgp.runtime.engine.integers import HAS_FAST_INTEGERS
from mmgp.runtime.engine.runtime import PoseEngine

__all__ = ["HAS_FAST_INTEGERS", "PoseEngine"]
