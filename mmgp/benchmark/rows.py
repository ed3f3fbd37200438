"""What every benchmark reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def timing_row(model: str, runtime: str, threads: int, batch: int, seconds: Sequence[float]) -> dict[str, Any]:
    low, median, high = (np.percentile(seconds, [10, 50, 90]) * 1000).round(2).tolist()
    setting = {"model": model, "runtime": runtime, "threads": threads, "batch": batch}
    return setting | {
        "median_ms": median,
        "p10_ms": low,
        "p90_ms": high,
        "samples_per_s": round(batch / float(np.median(seconds)), 1),
    }
