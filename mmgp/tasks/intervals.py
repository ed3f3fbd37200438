"""How far a score may be from that on endless data of the same kind: the bootstrap's 95% interval."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_DRAWS = 500


def interval(name: str, count: int, score: Callable[[NDArray], float]) -> dict[str, float]:
    """`NAME_low` and `NAME_high`. `score` is given how often each of `count` independent units was drawn."""
    rng = np.random.default_rng(0)
    scores = [score(np.bincount(rng.integers(count, size=count), minlength=count)) for _ in range(_DRAWS)]
    low, high = np.percentile(scores, [2.5, 97.5]).tolist()
    return {f"{name}_low": low, f"{name}_high": high}
