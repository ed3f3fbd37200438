"""Loading and augmenting a clip. `imgs` is one (T, H, W, 3) RGB array, and a change acts on all frames alike."""

from typing import Any

import cv2
import numpy as np
from mmaction.registry import TRANSFORMS
from mmcv.transforms import BaseTransform

from mmgp.codecs.sampling import jittered_frames, spread_frames
from mmgp.media.clips import read_clip


@TRANSFORMS.register_module()
class LoadClip(BaseTransform):
    """Sample, decode and resize. No stock sampler spreads 30 frames over a whole clip in order.

    Args:
        clip_shape: Frames, height and width.
        jitter: Sample at random times, for training.
        zoom: Scale each axis at random by up to this share.
        shift: Move at random by up to this share of the size.
    """

    def __init__(
        self, clip_shape: tuple[int, int, int], jitter: bool = False, zoom: float = 0, shift: float = 0
    ) -> None:
        self.frames, self.size = clip_shape[0], np.array(clip_shape[1:])
        self.sample, self.zoom, self.shift = jittered_frames if jitter else spread_frames, zoom, shift

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        zoomed = np.rint(self.size * np.random.uniform(1 - self.zoom, 1 + self.zoom, 2)).astype(int)
        clip = read_clip(
            results["filename"], lambda count: self.sample(count, self.frames), tuple(zoomed[::-1].tolist())
        )
        if self.zoom or self.shift:
            corner = np.rint((zoomed - self.size) / 2 + self.size * np.random.uniform(-self.shift, self.shift, 2))
            for axis, (start, side) in enumerate(zip(corner.astype(int), self.size, strict=True), 1):
                clip = clip.take(np.arange(start, start + side), axis, mode="clip")  # repeats the edge
        return results | {"imgs": clip, "img_shape": clip.shape[1:3], "num_clips": 1, "clip_len": self.frames}


@TRANSFORMS.register_module()
class ShadeClip(BaseTransform):
    """Change gain, offset and gamma at random. The stock ColorJitter costs more than the lite network."""

    def __init__(self, strength: float = 0.25) -> None:
        self.strength = strength

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        gain, offset, gamma = np.random.uniform(-self.strength, self.strength, 3)
        table = 255 * ((1 + gain) * np.linspace(0, 1, 256) ** np.exp(gamma) + offset / 3).clip(0, 1)
        clip = results["imgs"]
        return results | {
            "imgs": cv2.LUT(clip.reshape(len(clip), -1), table.round().astype(np.uint8)).reshape(clip.shape)
        }


@TRANSFORMS.register_module()
class MirrorClip(BaseTransform):
    """Flip left and right, and the label with them. A class with no known mirror image is left alone."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if results.get("mirror_label") is None or np.random.uniform() >= self.prob:
            return results
        return results | {
            "imgs": np.stack([cv2.flip(frame, 1) for frame in results["imgs"]]),
            "label": results["mirror_label"],
        }
