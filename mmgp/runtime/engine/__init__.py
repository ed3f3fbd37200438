"""The fused CPU engine for ACW-HRNet. docs/speed.md explains it."""

from mmgp.runtime.engine.runtime import PoseEngine

__all__ = ["PoseEngine"]
