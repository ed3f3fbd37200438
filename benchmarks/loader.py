"""One loader worker with our quick transforms and stacked batches, beside the stock ones, taking turns.

python benchmarks/loader.py COCO_FOLDER
"""

import copy
import sys
import time
from itertools import islice

import numpy as np

import mmgp.pose  # noqa: F401 (first: it repairs MMPose)

# isort: split
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmpose.datasets.datasets.base import BaseCocoStyleDataset
from mmpose.registry import DATASETS

from mmgp.hooks.tuning import keep_freed_memory
from mmgp.pose.data.coco import CocoKeypointsDataset
from mmgp.tasks.settings import type_name
from mmgp.training.configs import load_config

BATCHES, ROUNDS = 5, 9


@DATASETS.register_module()
class StockSamples(CocoKeypointsDataset):
    get_data_info = BaseCocoStyleDataset.get_data_info


def main(root):
    keep_freed_memory()  # as in training, whose workers inherit it
    quick = load_config("acw_hrnet18_coco_256x192", root, {"train_dataloader.num_workers": 1}).train_dataloader
    init_default_scope("mmpose")
    stock = copy.deepcopy(quick)
    del stock["collate_fn"]
    stock.dataset.update(
        type="StockSamples",
        pipeline=[{**step, "type": type_name(step).replace("Checked", "")} for step in stock.dataset.pipeline],
    )
    loaders = {
        name: Runner.build_dataloader(settings, seed=0) for name, settings in (("stock", stock), ("ours", quick))
    }
    rates = {name: [] for name in loaders}
    for _ in range(ROUNDS):
        for name, loader in loaders.items():
            times = [time.perf_counter() for _ in islice(loader, 1 + BATCHES)]
            rates[name].append(BATCHES * loader.batch_size / (times[-1] - times[0]))
            time.sleep(1)  # until its worker has finished the batches that it fetches ahead
    print({name: round(np.median(own)) for name, own in rates.items()}, "samples a second")
    print(f"ours over stock: {np.median(np.divide(rates['ours'], rates['stock'])):.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
