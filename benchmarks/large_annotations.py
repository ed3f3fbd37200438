"""Start-up time and memory with COCO's train annotations repeated so many times (Linux).

python benchmarks/large_annotations.py COCO_FOLDER OUT_FOLDER TIMES
"""

import json
import resource
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import psutil

TRAIN = "annotations/person_keypoints_train2017.json"


def replicate(source, folder, times):
    content = json.loads((source / TRAIN).read_bytes())
    for key, ids in ("images", ["id"]), ("annotations", ["id", "image_id"]):
        content[key] = [
            r | {name: r[name] * times + copy for name in ids} for copy in range(times) for r in content[key]
        ]
    (folder / "annotations").mkdir(parents=True)
    (folder / TRAIN).write_text(json.dumps(content))
    (folder / "train2017").symlink_to(source / "train2017")


def measure(folder):
    from mmengine.registry import init_default_scope
    from mmengine.runner import Runner

    from mmgp.pose import task
    from mmgp.training.configs import load_config

    cfg = load_config("acw_hrnet18_coco_128x96_quick", folder, {"train_dataloader.num_workers": 2})
    init_default_scope("mmpose")
    process, start = psutil.Process(), time.process_time()
    before = process.memory_info().rss
    loader = Runner.build_dataloader(cfg.train_dataloader, seed=0)
    task.PoseTask().inspect({"train": [loader.dataset]}, thorough=False)
    seconds, kept = time.process_time() - start, process.memory_info().rss - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    sum(1 for _ in islice(loader, 60))
    private = max(worker.memory_full_info().uss for worker in process.children())
    print(f"{len(loader.dataset)} people in {seconds:.1f} s")
    print(f"MB: peak {peak >> 20}, kept {kept >> 20}, a worker's own {private >> 20}")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(sys.argv[1])
    else:
        replicate(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
        subprocess.run([sys.executable, __file__, sys.argv[2]], check=True)  # a new process, for its peak
