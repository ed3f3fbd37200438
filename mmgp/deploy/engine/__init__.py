"""The fused CPU engine for ACW-HRNet. docs/speed.md explains it."""

from mmgp.deploy.engine.runtime import PoseEngine

__all__ = ["PoseEngine"]
