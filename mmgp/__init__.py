"""Light pose and gesture networks for MMPose and MMAction2. Importing this package imports nothing heavy."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmgp.predict.estimator import PoseEstimator
    from mmgp.predict.recognizer import GestureRecognizer

__version__ = "0.1.0"
__all__ = ["GestureRecognizer", "PoseEstimator"]


def __getattr__(name: str) -> Any:
    if module := {"PoseEstimator": "estimator", "GestureRecognizer": "recognizer"}.get(name):
        return getattr(importlib.import_module(f"mmgp.predict.{module}"), name)
    raise AttributeError(f"module 'mmgp' has no attribute {name!r}")
