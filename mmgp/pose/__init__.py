"""ACW-HRNet for MMPose. Importing this package registers its components."""

import mmgp.hooks  # noqa: F401  (first: it makes mmpose importable)
from mmgp.pose import exported, scoring, task, worst
from mmgp.pose.backbone import ACWHRNet
from mmgp.pose.data import coco, mpii, transforms

__all__ = ["ACWHRNet", "coco", "exported", "mpii", "scoring", "task", "transforms", "worst"]
