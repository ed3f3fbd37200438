"""From a pose config to its card, refusing settings that would shift the keypoints."""

from typing import Any

from mmengine.config import Config
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS

from mmgp.errors import UserError
from mmgp.files.reading import validated
from mmgp.models.architecture import BRANCH_CHANNELS, MODULES_PER_STAGE, check_input_size
from mmgp.models.cards import PoseArchitecture, PoseCard
from mmgp.pose.data.skeletons import DEFAULT_SIGMA, stock_metainfo
from mmgp.tasks.settings import dataset_settings, pipeline_steps, type_name


def _architecture(model: Any) -> PoseArchitecture | None:
    backbone, head = model.backbone, model.head
    plain_head = (
        head.type == "HeatmapHead" and not head.get("deconv_out_channels", True) and not head.get("conv_out_channels")
    )
    norm = backbone.get("norm_cfg") or {"type": "BN"}
    plain_norm = norm["type"] in ("BN", "SyncBN") and norm.get("eps", 1e-5) == 1e-5
    if not plain_head or model.get("neck") or not plain_norm:
        return None
    if backbone.type == "ACWHRNet":
        arguments = {name: backbone[name] for name in PoseArchitecture.model_fields if name in backbone}
        return validated(PoseArchitecture, arguments, "model.backbone")
    if backbone.type == "LiteHRNet":
        stages = backbone.extra.stages_spec
        depth = {modules: depth for depth, modules in MODULES_PER_STAGE.items()}.get(tuple(stages.num_modules))
        if depth and set(stages.module_type) == {"LITE"} and tuple(stages.num_channels[-1]) == BRANCH_CHANNELS:
            return PoseArchitecture.model_validate({"depth": depth, "acm": False, "csc": False, "ca": False})
    return None


def _codec_name(codec: Any) -> Any:
    if codec.type == "MSRAHeatmap":
        return "dark" if codec.get("unbiased") else "msra"
    return "udp" if codec.type == "UDPHeatmap" and codec.get("heatmap_type", "gaussian") == "gaussian" else None


def _check_geometry(cfg: Config, name: str) -> None:
    codec, test_cfg, udp = cfg.model.head.decoder, cfg.model.get("test_cfg") or {}, name == "udp"
    size = tuple(codec.input_size)
    for crop in pipeline_steps(cfg, "TopdownAffine"):
        if tuple(crop["input_size"]) != size or crop.get("use_udp", False) != udp:
            raise UserError(f"the {codec.type} codec needs input_size={size} and use_udp={udp} in every TopdownAffine")
    for target in pipeline_steps(cfg, "GenerateTarget"):
        if any(target["encoder"].get(key) != codec.get(key) for key in ("type", "input_size", "heatmap_size")):
            raise UserError("GenerateTarget's encoder and the head's decoder differ")
    if test_cfg.get("flip_test") and test_cfg.get("shift_heatmap", False) == udp:
        raise UserError(f"flip test with the {codec.type} codec needs shift_heatmap={not udp}, or x is shifted")


def configured_metainfo(cfg: Config) -> dict[str, Any]:
    """The skeleton that a config names, without reading its data."""
    settings = dataset_settings(cfg)[-1]
    if skeleton := settings.get("skeleton") or ("mpii" if "Mpii" in settings.type else None):
        return parse_pose_metainfo(stock_metainfo(skeleton))
    if not (metainfo := settings.get("metainfo") or DATASETS.get(settings.type).METAINFO):
        raise UserError(f"{cfg.filename}: names no skeleton")
    return parse_pose_metainfo(metainfo)


def is_top_down(cfg: Config) -> bool:
    """Whether the model is one that a card can describe: a top-down one with one head and one codec."""
    model = cfg.model
    decoder = (model.get("head") or {}).get("decoder")
    has_parts = (
        isinstance(decoder, dict) and "input_size" in decoder and "mean" in (model.get("data_preprocessor") or {})
    )
    return type_name(model) == "TopdownPoseEstimator" and has_parts and "out_channels" in model.head


def pose_card(cfg: Config, metainfo: dict[str, Any], held_out: tuple[str, ...] = ()) -> PoseCard:
    model, names = cfg.model, list(metainfo["keypoint_id2name"].values())
    codec, architecture = model.head.decoder, _architecture(model)
    if name := _codec_name(codec):
        _check_geometry(cfg, name)
    if architecture:
        check_input_size(*codec.input_size[::-1])
        if [4 * side for side in codec.heatmap_size] != list(codec.input_size):
            raise UserError(f"the codec's heatmap_size must be a quarter of its input_size {codec.input_size}")
    outputs = len((model.get("test_cfg") or {}).get("output_keypoint_indices") or []) or model.head.out_channels
    if outputs != len(names) and (name or codec.type == "SimCCLabel"):
        raise UserError(f"the head has {model.head.out_channels} outputs, but the data has {len(names)} keypoints")
    paddings = [step.get("padding", 1.25) for step in pipeline_steps(cfg, "GetBBoxCenterScale", ("test", "val"))]
    return PoseCard(
        architecture=architecture if model.data_preprocessor.get("bgr_to_rgb") else None,
        input_size=codec.input_size,
        mean=model.data_preprocessor.mean,
        std=model.data_preprocessor.std,
        codec=name,
        blur_kernel=codec.get("blur_kernel_size", 11),
        box_padding=paddings[0] if paddings else 1.25,
        flip_test=(model.get("test_cfg") or {}).get("flip_test", False),
        keypoints=tuple(names),
        skeleton=metainfo["skeleton_links"],
        flip_indices=metainfo["flip_indices"] if metainfo["flip_pairs"] else None,
        sigmas=metainfo["sigmas"].tolist() or (DEFAULT_SIGMA,) * len(names),
        held_out=held_out,
    )
