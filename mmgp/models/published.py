"""Published models by short name. The addresses and scores are those of MMPose's metafiles and of rtmlib."""

from typing import NamedTuple

_SDK = "https://download.openmmlab.com/mmpose/v1/projects/rtmposev1/onnx_sdk"
_LITE = "https://download.openmmlab.com/mmpose/top_down/litehrnet"
_COCO_VAL = "COCO val2017, boxes of a detector with AP 56.4, flip test"
_APACHE, _MIXED = "Apache-2.0", "Apache-2.0; some of its training data is not for commercial use"


class Published(NamedTuple):
    """A model that others have trained and published, and where to fetch it."""

    finds: str
    url: str
    score: str  # the publisher's, which we have not measured
    protocol: str
    megabytes: int  # of the float32 weights
    licence: str
    detector: str | None = None  # None: it is one

    @property
    def needs_plugin(self) -> bool:
        return self.url.endswith(".pth")


def _rtmpose(file: str, score: float, megabytes: int) -> Published:
    return Published(
        "17 body keypoints", f"{_SDK}/{file}.zip", f"AP {score}", _COCO_VAL, megabytes, _MIXED, DEFAULT_DETECTOR
    )


def _lite_hrnet(file: str, score: float, megabytes: int) -> Published:
    return Published(
        "17 body keypoints", f"{_LITE}/{file}.pth", f"AP {score}", _COCO_VAL, megabytes, _APACHE, DEFAULT_DETECTOR
    )


def _yolox(file: str, score: float, megabytes: int) -> Published:
    return Published(
        "people", f"{_SDK}/{file}.zip", f"box AP {score}", "people of Human-Art and COCO", megabytes, _MIXED
    )


DEFAULT_POSE_MODEL, DEFAULT_DETECTOR, HAND_DETECTOR = "rtmpose-s", "yolox-tiny", "rtmdet-nano-hand"
PUBLISHED = {
    "rtmpose-t": _rtmpose("rtmpose-t_simcc-body7_pt-body7_420e-256x192-026a1439_20230504", 65.9, 13),
    "rtmpose-s": _rtmpose("rtmpose-s_simcc-body7_pt-body7_420e-256x192-acd4a1ef_20230504", 69.7, 22),
    "rtmpose-m": _rtmpose("rtmpose-m_simcc-body7_pt-body7_420e-256x192-e48f03d0_20230504", 74.9, 54),
    "litehrnet-18": _lite_hrnet("litehrnet18_coco_256x192-6bace359_20211230", 64.2, 5),
    "litehrnet-30": _lite_hrnet("litehrnet30_coco_256x192-4176555b_20210626", 67.6, 7),
    "rtmpose-m-hand": Published(
        "21 hand keypoints",
        f"{_SDK}/rtmpose-m_simcc-hand5_pt-aic-coco_210e-256x256-74fb594_20230320.zip",
        "AUC 83.9", "five hand datasets, true boxes", 55, _MIXED, HAND_DETECTOR,
    ),
    "rtmw-m": Published(
        "133 whole-body keypoints",
        "https://download.openmmlab.com/mmpose/v1/projects/rtmw/onnx_sdk/"
        "rtmw-dw-l-m_simcc-cocktail14_270e-256x192_20231122.zip",
        "whole AP 58.2", "COCO-WholeBody val, boxes of a detector with AP 56.4", 129, _MIXED, DEFAULT_DETECTOR,
    ),
    "yolox-nano": _yolox("yolox_nano_8xb8-300e_humanart-40f6f0d0", 38.9, 4),
    "yolox-tiny": _yolox("yolox_tiny_8xb8-300e_humanart-6f3252f9", 47.7, 20),
    "yolox-m": _yolox("yolox_m_8xb8-300e_humanart-c2c7a14a", 59.1, 101),
    "rtmdet-nano": Published(
        "people",
        "https://download.openmmlab.com/mmpose/v1/projects/rtmpose/"
        "rtmdet_nano_8xb32-100e_coco-obj365-person-05d8511e.pth",
        "box AP 40.3", "people of COCO val2017", 4, _MIXED,
    ),
    "rtmdet-nano-hand": Published(
        "hands", f"{_SDK}/rtmdet_nano_8xb32-300e_hand-267f9c8f.zip", "box AP 76.0", "five hand datasets", 4, _MIXED
    ),
}  # fmt: skip
