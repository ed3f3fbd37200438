"""A model's card: all that prediction needs beside the weights, as plain data.

Checkpoints, model files and ONNX files all carry one. docs/formats.md describes the fields.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.models.architecture import BRANCH_CHANNELS, check_input_size

VERSION = 1
KEY = "mmgp"  # where a file's metadata holds the card

Side = Annotated[int, Field(gt=0, le=4096)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Card(_Frozen):
    version: int = VERSION
    input_size: tuple[Side, Side]  # width, height
    mean: tuple[float, float, float]  # of RGB in 0..255
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one sample, as the network takes it."""
        return 3, self.input_size[1], self.input_size[0]

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class PoseArchitecture(_Frozen):
    """The arguments of ACWHRNet."""

    depth: Literal[18, 30] = 18
    acm: bool = True
    csc: bool = True
    ca: bool = True
    groups: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (1, 1, 2, 4)

    @model_validator(mode="after")
    def _groups_divide(self) -> "PoseArchitecture":
        if self.csc and any(width // 2 % count for width, count in zip(BRANCH_CHANNELS, self.groups, strict=True)):
            raise ValueError("groups must divide each branch's half")
        return self


class PoseCard(_Card):
    task: Literal["pose"] = "pose"
    architecture: PoseArchitecture | None  # None: some other network, which we train but do not export
    codec: Literal["msra", "dark", "udp"] | None
    blur_kernel: Annotated[int, Field(ge=3, le=99)] = 11
    box_padding: PositiveFloat = 1.25
    flip_test: bool
    keypoints: Annotated[tuple[str, ...], Field(min_length=1)]
    skeleton: tuple[tuple[int, int], ...]
    flip_indices: tuple[int, ...] | None  # None: it is not known how this skeleton mirrors
    sigmas: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _consistent(self) -> "PoseCard":
        indices = list(range(len(self.keypoints)))
        if self.architecture:
            check_input_size(*self.input_size[::-1])
        if sorted(self.flip_indices or indices) != indices or len(self.sigmas) != len(indices):
            raise ValueError("flip_indices and sigmas need one entry a keypoint")
        if any(end not in indices for link in self.skeleton for end in link):
            raise ValueError("the skeleton links a keypoint that does not exist")
        return self


class GestureArchitecture(_Frozen):
    """The parts of C3DCBAMLSTM."""

    trunk: Literal["paper", "lite", "none"] = "paper"
    cbam: bool = True
    lstm_layers: Annotated[int, Field(ge=0, le=8)] = 1  # 0: a linear layer on all steps
    hidden: Annotated[int, Field(gt=0, le=4096)] = 128
    bottleneck: Annotated[int, Field(ge=0, le=4096)] = 0  # a linear layer after the LSTM


class GestureCard(_Card):
    task: Literal["gesture"] = "gesture"
    architecture: GestureArchitecture
    clip_frames: Annotated[int, Field(gt=0, le=1000)]
    clip_seconds: PositiveFloat  # the median training clip
    classes: Annotated[tuple[str, ...], Field(min_length=1)]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return 3, self.clip_frames, self.input_size[1], self.input_size[0]


class DetectorCard(_Card):
    task: Literal["detector"] = "detector"
    classes: tuple[str, ...]
    channel_order: Literal["rgb", "bgr"]  # of the input, and of `mean` and `std`
    pad_value: int
    nms_iou: float


Card = PoseCard | GestureCard | DetectorCard
_KINDS: dict[Any, Any] = {"pose": PoseCard, "gesture": GestureCard, "detector": DetectorCard}


def read_card(data: Any, source: str) -> Card:
    if not isinstance(data, dict) or str(data.get("task")) not in _KINDS:
        raise UserError(f"{source}: its description of the model is damaged")
    if data.get("version") != VERSION:
        raise UserError(f"{source}: has format {data.get('version')!r}, and this mmgp reads {VERSION}; upgrade mmgp")
    return validated(_KINDS[data["task"]], data, str(source))
