import pytest

from mmgp.codecs.mirror import keypoint_flip_indices, partners


@pytest.mark.parametrize(
    "pair",
    [
        "left_eye right_eye",
        "LEye REye",
        "eye_L eye_R",
        "leftEar rightEar",
        "top-left top-right",
        "左手 右手",
        "LeftSwipe RightSwipe",
        "swipeleft swiperight",
        "turnClockwise turnCounterClockwise",
        "clockwise anti-clockwise",
    ],
)
def test_pairs_are_found_however_they_are_spelled(pair):
    assert partners(["nose", *pair.split()]) == [None, 2, 1]


def test_a_letter_inside_a_word_is_no_side():
    assert partners(["lip", "rip", "upright", "Lid", "Rid"]) == [None] * 5


@pytest.mark.parametrize(
    ("names", "expected"),
    [("nose l_eye r_eye", [0, 2, 1]), ("1 2 3", None), ("l_eye r_eye left_wrist", None), ("tip base", None)],
)
def test_keypoints_are_mirrored_only_when_every_side_has_its_partner(names, expected):
    assert keypoint_flip_indices(names.split()) == expected
