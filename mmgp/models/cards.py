"""A model's card: all that prediction needs beside the weights, as plain data.

Checkpoints, model files and ONNX files all carry one. docs/formats.md describes the fields.
"""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from mmgp.codecs.person_features import row_length
from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.models.architecture import BRANCH_CHANNELS, check_clip_shape, check_input_size

VERSION = 2
KEY = "mmgp"  # where a file's metadata holds the card

Side = Annotated[int, Field(gt=0, le=4096)]
OddKernel = Annotated[int, Field(ge=1, le=999)]
_MOST_CLIP_PIXELS = 64 * 512 * 512


def _require_distinct(names: tuple[str, ...]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the name {repeated[0]!r} is used twice")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Card(_Frozen):
    version: int = VERSION
    input_size: tuple[Side, Side]  # width, height
    mean: tuple[float, float, float]  # of RGB in 0..255
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    # Digests of the files that were held out of training, where the data had no val split. None: not recorded.
    held_out: tuple[str, ...] | None = Field(default=(), repr=False)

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
    """Describes a top-down pose model: how a person is cropped, how the output is decoded, and the skeleton."""

    task: Literal["pose"] = "pose"
    architecture: PoseArchitecture | None  # None: a network that the engine does not know, which runs as ONNX
    codec: Literal["msra", "dark", "udp", "megvii", "simcc"] | None  # None: an output that we cannot decode
    channel_order: Literal["rgb", "bgr"] = "rgb"  # of the input, and of `mean` and `std`
    udp_crop: bool = False  # the crop is measured between pixel centres
    flip_shift: bool = True  # flip test moves the mirrored heatmaps by one pixel
    simcc_blur: tuple[OddKernel, OddKernel] | None = None  # for x and y, if SimCC is refined by DARK
    blur_kernel: Annotated[int, Field(ge=3, le=99)] = 11
    box_padding: PositiveFloat = 1.25
    flip_test: bool
    keypoints: Annotated[tuple[str, ...], Field(min_length=1)]
    skeleton: tuple[tuple[int, int], ...]
    flip_indices: tuple[int, ...] | None  # None: it is not known how this skeleton mirrors
    sigmas: tuple[PositiveFloat, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.keypoints

    @model_validator(mode="after")
    def _consistent(self) -> "PoseCard":
        indices = list(range(len(self.keypoints)))
        _require_distinct(self.keypoints)
        if any(kernel % 2 == 0 for kernel in (self.blur_kernel, *(self.simcc_blur or ()))):
            raise ValueError("a blur's kernel must be odd")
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


class ModelReference(_Frozen):
    """Another model that this one needs."""

    name: str  # of a published one, or a path
    sha256: str


class PersonModels(_Frozen):
    """What found the people in a person model's training clips."""

    pose_model: ModelReference
    detector: ModelReference


class Spotting(_Frozen):
    """What training has measured for finding gestures in a stream. The defaults stand for no measurement."""

    motion_level: PositiveFloat = 16  # the least change that is a move: in grey levels, or in shoulder widths
    brightness: PositiveFloat | None = None  # the grey level of the clips' bright parts
    cut_share: Annotated[float, Field(gt=0, le=1)] | None = None  # of a frame: a larger sudden change is a cut
    least_sweep: Annotated[float, Field(ge=0)] = 0  # of a frame: a movement that passes over less is a nudge
    longest_burst: Annotated[float, Field(ge=1, le=4)] = 1.6  # in windows: motion that can still be one gesture
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5  # the lowest probability of an event
    least_familiarity: float | None = None  # the lowest logarithm of the sum of the logits' exponentials


class GestureCard(_Card):
    """Describes a gesture model: how a clip is sampled and prepared, and its classes."""

    task: Literal["gesture"] = "gesture"
    architecture: GestureArchitecture
    clip_frames: Annotated[int, Field(gt=0, le=1000)]
    features: Literal["rgb", "motion", "person"] = "rgb"  # what the frames are turned into, before `mean` and `std`
    person: PersonModels | None = None
    spotting: Spotting = Spotting()
    clip_seconds: PositiveFloat  # the median training clip
    classes: Annotated[tuple[str, ...], Field(min_length=1)]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes

    @model_validator(mode="after")
    def _consistent(self) -> "GestureCard":
        _require_distinct(self.classes)
        if (self.features == "person") != bool(self.person):
            raise ValueError("a person model, and no other, names its pose model and its detector")
        if self.clip_frames * self.input_size[0] * self.input_size[1] > _MOST_CLIP_PIXELS:
            raise ValueError("a clip is over the limit of 64 frames of 512x512, or as many pixels")
        if self.architecture.trunk == "paper":
            check_clip_shape(*self.clip_shape)
        return self

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.clip_frames, row_length(self.input_size)) if self.person else (3, *self.clip_shape)

    @property
    def clip_shape(self) -> tuple[int, int, int]:
        return self.clip_frames, self.input_size[1], self.input_size[0]


class DetectorCard(_Card):
    """Describes a detector: how a picture is scaled and padded, and the form of its boxes."""

    task: Literal["detector"] = "detector"
    classes: tuple[str, ...]
    channel_order: Literal["rgb", "bgr"]  # of the input, and of `mean` and `std`
    output: Literal["dense", "suppressed"] = "dense"  # docs/formats.md has their shapes
    pad_value: Annotated[int, Field(ge=0, le=255)]
    nms_iou: Annotated[float, Field(ge=0, le=1)]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes


Card = PoseCard | GestureCard | DetectorCard
_KINDS: dict[Any, Any] = {"pose": PoseCard, "gesture": GestureCard, "detector": DetectorCard}


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    is_udp = data.get("codec") == "udp"
    geometry = {"udp_crop": is_udp, "flip_shift": not is_udp} if data["task"] == "pose" else {}
    return data | geometry | {"version": 2, "held_out": None}


def read_card(data: Any, source: str) -> Card:
    if not isinstance(data, dict) or str(data.get("task")) not in _KINDS:
        raise UserError(f"{source}: its description of the model is damaged")
    if data.get("version") == 1:
        data = _from_version_1(data)
    if data.get("version") != VERSION:
        raise UserError(
            f"{source}: has format {data.get('version')!r}, and this mmgp reads up to {VERSION}; upgrade mmgp"
        )
    return validated(_KINDS[data["task"]], data, str(source))
