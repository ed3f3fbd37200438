"""Lets MMEngine build a dataset without a pause."""

import gc
from functools import partial
from types import SimpleNamespace

from mmengine.dataset import base_dataset


def collect_only_young_garbage() -> None:
    """MMEngine runs a full garbage collection for each dataset, which goes through all that PyTorch has imported.

    That takes about a second. The list of samples that it wants to free has no cycles, so it is gone already.
    """
    base_dataset.gc = SimpleNamespace(collect=partial(gc.collect, 0))
