import argparse
import time

from mmgp.cli import pose_models, prediction
from mmgp.errors import UserError
from mmgp.predict.writers.formats import FORMATS

_FEW_PHOTOS = 30  # for so few, a faster runtime would take longer to start than it saves
# The arguments that do not change a video's results.
_WITHOUT_EFFECT = ("run", "sources", "out_dir", "per_video", "skip_finished", "threads", "show", "divide")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="an image, a folder, a video, a stream's address, or a camera's number",
    )
    pose_models.add_arguments(parser)
    parser.add_argument(
        "--smooth",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="smooth the keypoints over time. A video file is smoothed without lag (default: on)",
    )
    parser.add_argument(
        "--draw",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="write pictures and videos with the skeletons drawn on them (default: on)",
    )
    parser.add_argument(
        "--draw-threshold",
        type=prediction.score,
        default=0.3,
        metavar="SCORE",
        help="draw only the keypoints that score above this (default: 0.3)",
    )
    parser.add_argument("--coco", action="store_true", help="also write coco_results.json, in COCO's results format")
    parser.add_argument(
        "--format",
        nargs="+",
        choices=FORMATS,
        default=["jsonl"],
        help="the file formats in which to write the poses (default: jsonl)",
    )
    parser.add_argument("--per-video", action="store_true", help="write each video's poses to files of its own")
    parser.add_argument(
        "--skip-finished",
        action="store_true",
        help="like --per-video, but skip the videos that an earlier run has finished in --out-dir",
    )
    prediction.add_arguments(parser)
    parser.add_argument(
        "--runtime",
        choices=("auto", "plain", "engine", "onnxruntime", "openvino", "cuda"),
        help="the software that runs the networks (default: auto, the fastest; but plain, which starts soonest, for up "
        f"to {_FEW_PHOTOS} photos)",
    )


def run(arguments: argparse.Namespace) -> None:
    from mmgp.predict.jobs.pose import PoseJob
    from mmgp.predict.writers.finished import FinishedVideos

    if arguments.skip_finished and (arguments.coco or not arguments.out_dir):
        raise UserError("--skip-finished needs the earlier run's --out-dir, and cannot add to a --coco file")
    inputs = [item for found in prediction.inputs_by_source(arguments).values() for item in found]
    is_brief = len(inputs) <= _FEW_PHOTOS and all(item.kind == "image" for item in inputs)
    arguments.runtime = arguments.runtime or ("plain" if is_brief else "auto")
    settings = {name: value for name, value in vars(arguments).items() if name not in _WITHOUT_EFFECT}
    finished = FinishedVideos(settings) if arguments.per_video or arguments.skip_finished else None
    given = pose_models.given_boxes(arguments, inputs)
    if not (own_inputs := prediction.own_inputs(arguments, inputs)):
        return
    estimator = pose_models.open_estimator(
        arguments, smooth=arguments.smooth, runtime=arguments.runtime, precision=arguments.precision
    )
    with prediction.output_folder(arguments, "pose", inputs, arguments.boxes) as outputs:
        job = PoseJob(
            estimator, outputs, given, arguments.draw, arguments.draw_threshold, arguments.show, arguments.coco
        )
        job.formats = [name for name in arguments.format if not (arguments.coco and name == "coco")]
        job.finished, job.skip_finished = finished, arguments.skip_finished
        start = time.monotonic()
        try:
            job.run(own_inputs, arguments.whole_image)
        finally:
            if job.frames:
                rate = job.frames / (time.monotonic() - start)
                print(f"{job.poses} poses in {job.frames} frames, at {rate:.1f} frames a second: {outputs.folder}")
