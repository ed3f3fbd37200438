"""Python runs this at the start of each process that a test starts. conftest.py puts its folder on PYTHONPATH."""

import atexit
import gc
import json
import os

# Garbage collections during PyTorch's import, for each dataset and at the exit take a third of such a process's time.
gc.set_threshold(2_000_000)
gc.set_threshold = lambda *_: None  # or `mmgp` would set its own, lower threshold
# With that threshold all objects are young, so collecting only the young ones is as slow as collecting all.
_collect = gc.collect
gc.collect = lambda generation=2: _collect(generation) if generation else 0
atexit.register(gc.freeze)

if stages := os.environ.get("MMGP_TEST_SHALLOW"):  # see the fixture `shallow`
    from mmgp.models import architecture

    architecture.MODULES_PER_STAGE.update(json.loads(stages))
    architecture.BLOCKS_PER_MODULE = 1
