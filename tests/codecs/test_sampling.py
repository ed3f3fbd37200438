import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmgp.codecs.sampling import jittered_frames, spread_frames, warped_frames


def test_every_length_is_covered_in_order_from_end_to_end():
    for available in range(1, 1001):
        chosen = spread_frames(available, 30)
        assert (len(chosen), chosen[0], chosen[-1]) == (30, 0, available - 1)
        assert np.diff(chosen).min() >= 0
        assert np.ptp(np.diff(chosen)) <= 1
    assert spread_frames(30, 30).tolist() == list(range(30))


@given(st.integers(1, 1000), st.integers(1, 64), st.integers(0, 99), st.sampled_from([jittered_frames, warped_frames]))
def test_jitter_never_goes_back_or_out(available, wanted, seed, sample):
    np.random.seed(seed)
    chosen = sample(available, wanted).tolist()
    assert len(chosen) == wanted
    assert chosen == sorted(chosen)
    assert 0 <= chosen[0] <= chosen[-1] < available


def test_jitter_varies_and_reaches_both_ends():
    np.random.seed(0)
    draws = np.array([jittered_frames(70, 30) for _ in range(200)])
    assert (draws.min(), draws.max()) == (0, 69)
    assert len(np.unique(draws, axis=0)) > 190
