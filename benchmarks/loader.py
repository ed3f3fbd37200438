"""One loader worker with our quick transforms and stacked batches, beside the stock ones, taking turns.

The stock ones run twice: with their own reader, and with Pillow, which refuses a cut-off file as ours does. The latter
is the loader of release 0.1.0.

python benchmarks/loader.py COCO_FOLDER
"""

import copy
import sys
import time
from itertools import islice

import cv2
import numpy as np

import mmgp.pose  # noqa: F401 (first: it repairs MMPose)

# isort: split
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmpose.datasets.datasets.base import BaseCocoStyleDataset
from mmpose.registry import DATASETS, TRANSFORMS

from mmgp.hooks.tuning import keep_freed_memory
from mmgp.media.images import read_image
from mmgp.pose.data.coco import CocoKeypointsDataset
from mmgp.pose.data.transforms import LoadCheckedImage
from mmgp.tasks.settings import type_name
from mmgp.training.configs import load_config

BATCHES, ROUNDS = 5, 15


@DATASETS.register_module()
class StockSamples(CocoKeypointsDataset):
    get_data_info = BaseCocoStyleDataset.get_data_info


@TRANSFORMS.register_module()
class LoadWithPillow(LoadCheckedImage):
    def transform(self, results):
        return super().transform(results | {"img": cv2.cvtColor(read_image(results["img_path"]), cv2.COLOR_RGB2BGR)})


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
    with_pillow = copy.deepcopy(stock)
    with_pillow.dataset.pipeline[0] = {"type": "LoadWithPillow"}
    contenders = {"stock": stock, "stock with Pillow": with_pillow, "ours": quick}
    loaders = {name: Runner.build_dataloader(settings, seed=0) for name, settings in contenders.items()}
    rates = {name: [] for name in loaders}
    for _ in range(ROUNDS):
        for name, loader in loaders.items():
            times = [time.perf_counter() for _ in islice(loader, 1 + BATCHES)]
            rates[name].append(BATCHES * loader.batch_size / (times[-1] - times[0]))
            time.sleep(1)  # until its worker has finished the batches that it fetches ahead
    print({name: round(np.median(own)) for name, own in rates.items()}, "samples a second")
    for name in "stock", "stock with Pillow":
        low, median, high = np.percentile(np.divide(rates["ours"], rates[name]), [25, 50, 75])
        print(f"ours over {name}, turn by turn: {median:.2f} (quartiles {low:.2f} and {high:.2f})")


if __name__ == "__main__":
    main(sys.argv[1])
