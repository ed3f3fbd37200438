"""From the settings of an MMPose codec, in a config or in MMDeploy's pipeline.json, to the fields of a pose card."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def codec_fields(codec: Mapping[str, Any]) -> dict[str, Any]:
    kind, blur = codec.get("type"), {"blur_kernel": codec.get("blur_kernel_size", 11)}
    if kind == "MSRAHeatmap":
        return {"codec": "dark" if codec.get("unbiased") else "msra", **blur}
    if kind == "UDPHeatmap" and codec.get("heatmap_type", "gaussian") == "gaussian":
        return {"codec": "udp", **blur}
    if kind == "MegviiHeatmap":
        return {"codec": "megvii", "blur_kernel": codec.get("kernel_size", 11)}
    if kind == "SimCCLabel":
        sizes = [int((sigma * 20 - 7) // 3) for sigma in np.broadcast_to(codec.get("sigma", 6.0), 2)]
        return {
            "codec": "simcc",
            "simcc_blur": [size - 1 + size % 2 for size in sizes] if codec.get("use_dark") else None,
        }
    return {"codec": None}
