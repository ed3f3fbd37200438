"""The stock models that ours are timed against, with random weights and nothing downloaded."""

import importlib
from pathlib import Path

from mmengine.config import Config

_CONFIGS = {
    "Lite-HRNet-18": "mmpose/body_2d_keypoint/topdown_heatmap/coco/td-hm_litehrnet-18_8xb64-210e_coco-256x192.py",
    "RTMPose-t": "mmpose/body_2d_keypoint/rtmpose/coco/rtmpose-t_8xb256-420e_coco-256x192.py",
    "RTMPose-s": "mmpose/body_2d_keypoint/rtmpose/coco/rtmpose-s_8xb256-420e_coco-256x192.py",
    "TSM-MobileNetV2": (
        "mmaction/recognition/tsm/tsm_imagenet-pretrained-mobilenetv2_8xb16-1x1x8-100e_kinetics400-rgb.py"
    ),
}


def peer_config(name: str) -> Config:
    package, _, path = _CONFIGS[name].partition("/")
    cfg = Config.fromfile(Path(str(importlib.import_module(package).__file__)).parent / ".mim/configs" / path)
    for source in ("init_cfg", "pretrained"):
        if source in cfg.model.backbone:
            cfg.model.backbone[source] = None
    return cfg
