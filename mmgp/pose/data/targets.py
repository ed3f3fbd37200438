"""The stock target heatmaps, without a loop over the keypoints."""

from typing import Any

import numpy as np
from mmpose.codecs import MSRAHeatmap
from mmpose.datasets.transforms import GenerateTarget
from mmpose.registry import TRANSFORMS
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray


class WindowedHeatmap(MSRAHeatmap):
    """MSRA's Gaussians sit on whole pixels, so each heatmap is a window on one larger picture of a Gaussian."""

    def __init__(self, stock: MSRAHeatmap) -> None:
        super().__init__(stock.input_size, stock.heatmap_size, stock.sigma)
        width, height = self.heatmap_size
        radius = int(3 * self.sigma)
        offsets = np.arange(-radius, radius + 1, dtype=np.float32)
        gaussian = np.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * self.sigma**2))
        self.canvas = np.pad(gaussian, [(height, height), (width, width)])
        self.peak = np.array([width, height]) + radius

    def encode(self, keypoints: NDArray, keypoints_visible: NDArray | None = None) -> dict[str, NDArray]:
        if keypoints_visible is None or len(keypoints) != 1:
            return super().encode(keypoints, keypoints_visible)
        windows = sliding_window_view(self.canvas, tuple(self.heatmap_size)[::-1])
        corners = self.peak - (keypoints[0] / self.scale_factor + 0.5).astype(np.int64)
        is_labelled = keypoints_visible[0] >= 0.5
        is_near = ((corners > 0) & (corners < windows.shape[1::-1])).all(1)
        corners[~(is_labelled & is_near)] = 0  # that window is empty
        weights = keypoints_visible.copy()
        weights[0, is_labelled & ~is_near] = 0
        return {"heatmaps": windows[corners[:, 1], corners[:, 0]], "keypoint_weights": weights}


@TRANSFORMS.register_module()
class QuickTarget(GenerateTarget):
    """GenerateTarget, which is quicker for a plain MSRAHeatmap."""

    encoder: Any

    def __init__(self, **stock: Any) -> None:
        super().__init__(**stock)
        if type(self.encoder) is MSRAHeatmap and not self.encoder.unbiased and (3 * self.encoder.sigma) % 1 == 0:
            self.encoder = WindowedHeatmap(self.encoder)
