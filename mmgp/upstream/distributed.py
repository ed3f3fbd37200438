"""Distributed runs on CPUs, where MMEngine would call CUDA."""

import torch
from mmengine.config import Config
from mmengine.device import get_device


def start_cpu_group(cfg: Config) -> None:
    if cfg.get("launcher") != "pytorch" or get_device() != "cpu":
        return
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo")
    cfg.model_wrapper_cfg = {"type": "MMDistributedDataParallel", "device_ids": None, "broadcast_buffers": False}
