import numpy as np

from mmgp.codecs.motion_features import motion_features
from mmgp.samples.gestures import gesture_frames


def test_only_what_moves_shows_in_the_first_two_channels_whatever_the_light():
    clip = np.stack(gesture_frames("swipe right", np.random.default_rng(0), 8, 64))
    features = motion_features(clip).astype(int)
    still = (clip == clip[0]).all((0, 3))
    assert 0.5 < still.mean() < 0.95
    assert (features[:, still, :2] == 120).all()
    grey = clip @ [0.299, 0.587, 0.114]
    change = grey - grey.mean(0)
    expected = 120 + 40 * np.sign(change) * np.sqrt(np.abs(change) / change.std())
    assert np.abs(features[..., 0] - expected.clip(0, 255)).mean() < 1
    assert np.abs(motion_features(clip // 4) - features).mean() < 2
