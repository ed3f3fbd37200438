"""From a config to MMEngine's Runner, and the hooks that guard a run. Importing it registers them."""

import mmgp.upstream  # noqa: F401
from mmgp.training import checkpointing, curves, data_check, losses, progress, seeding, tuning, weights

__all__ = ["checkpointing", "curves", "data_check", "losses", "progress", "seeding", "tuning", "weights"]
