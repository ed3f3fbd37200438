import argparse
import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from mmgp.cli import options, prediction
from mmgp.errors import UserError, first_few, notify


def _threshold(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name or "*", prediction.score(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number such as 0.8, or CLASS=0.8, but got {text}") from None


def _add_model_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--model", help="a model file, ONNX file or checkpoint (default: the built-in swipes, stop and thumbs)")
    add("--pose-model", metavar="MODEL", help="what finds the keypoints (default: the one that the model learnt with)")
    add("--detector", metavar="MODEL", help="what finds the people (default: the one that the model learnt with)")
    add("--detector-size", type=options.positive, metavar="PIXELS", help="a larger input finds smaller people")


def _add_event_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--threshold",
        type=_threshold,
        action="append",
        metavar="[CLASS=]NUMBER",
        help="the lowest confidence of an event, for all classes or for one; it can be repeated (default: the model's)",
    )
    add(
        "--zone",
        type=float,
        nargs=4,
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="give events only in this box, in pixels",
    )
    add("--nearest", action="store_true", help="give events only for the person or hand that is nearest to the camera")
    add(
        "--return-time",
        type=float,
        metavar="SECONDS",
        help="for so long after a movement, its reverse is the return stroke and gives no event; 0 turns this off",
    )
    add(
        "--reject",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="drop movements that are unlike all in training, and people who are too small, walking or turned away",
    )
    add("--background", nargs="*", metavar="CLASS", help="classes that are never events (default: `No gesture`)")
    add(
        "--window",
        type=float,
        metavar="SECONDS",
        help="for a whole-frame or person model: the usual length of a gesture (default: as in training)",
    )
    add(
        "--motion",
        type=float,
        metavar="FRACTION",
        help="for a whole-frame model: how much of the picture must change to count as movement (default: 0.002)",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a camera's number, a stream's address, a video, a keypoint file (.npz), or a folder of clips. "
        "Several cameras or streams are read side by side",
    )
    add(
        "--mode",
        choices=["auto", "clip", "events"],
        default="auto",
        help="name the one gesture of each clip, or find the events in it. auto takes a few seconds as one clip",
    )
    add("--json", action="store_true", help="print each result at once as one line of JSON, and nothing else")
    add("--explain", action="store_true", help="also list what gave no event, with its best classes and the reason")
    add("--truth", type=Path, metavar="FILE", help="score the events against this CSV with the columns start,end,label")
    add(
        "--draw",
        action=argparse.BooleanOptionalAction,
        help="write a video with the skeletons and events (default: for video files, if the model finds keypoints)",
    )
    add("--fps", type=float, help="the frames a second of a folder of frames (default: 12)")
    prediction.add_arguments(parser)
    parser.add_argument(
        "--runtime",
        choices=("auto", "onnxruntime", "openvino", "cuda"),
        default="auto",
        help="the software that runs the networks (default: auto, the fastest)",
    )
    _add_model_arguments(parser.add_argument_group("the model"))
    _add_event_arguments(parser.add_argument_group("what counts as an event"))


def _classes(entries: list[dict[str, Any]]) -> str:
    return ", ".join(f"{entry['label']} {entry['score']:.2f}" for entry in entries[:5])


def _line(record: dict[str, Any], noun: str) -> str:
    if "classes" in record:
        rate = f" (taken as {record['fps']:g} frames a second)" if "fps" in record else ""
        return f"{record['source']}{rate}: {_classes(record['classes'])}"
    if "scores" in record:
        return "\n".join(
            f"{name}: {round(value, 3) if isinstance(value, float) else value}"
            for name, value in record["scores"].items()
        )
    event = record.get("candidate", record)
    who = f"{noun} {event['track_id']}: " if "track_id" in event else ""
    what = _classes(event.get("best") or [{"label": event["label"], "score": event["confidence"]}])
    what = f"no event ({what}), because {record['dropped']}" if "dropped" in record else what
    return f"{record['source']}: {event['start']:.2f} to {event['end']:.2f} s: {who}{what}"


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from mmgp.predict.gesture.model import RETURN_TIME_S
    from mmgp.predict.gesture.recognizer import GestureRecognizer
    from mmgp.predict.jobs.gesture import GestureJob, as_clips
    from mmgp.runtime.runtimes import thread_count

    by_source = prediction.inputs_by_source(arguments, for_gestures=True)
    inputs = [clip for source, found in by_source.items() for clip in as_clips(found, source)]
    if (arguments.truth or arguments.explain) and arguments.mode == "clip":
        raise UserError("--truth and --explain are about events, so they do not go with --mode clip")
    if arguments.truth and len(inputs) > 1:
        raise UserError("--truth scores the events of one video")
    if arguments.fps is not None and not (0 < arguments.fps <= 1000 and any(item.kind == "image" for item in inputs)):
        raise UserError("--fps is from above 0 to 1000, and is only for folders of frames: a video has its own times")
    if not (own_inputs := prediction.own_inputs(arguments, inputs)):
        return
    recognizer = GestureRecognizer(
        arguments.model,
        pose_model=arguments.pose_model,
        detector=arguments.detector,
        detector_size=arguments.detector_size,
        reject=arguments.reject,
        window=arguments.window,
        threshold=dict(arguments.threshold) if arguments.threshold else None,
        motion=arguments.motion,
        background=arguments.background,
        zone=arguments.zone and tuple(arguments.zone),
        nearest=arguments.nearest,
        return_time=RETURN_TIME_S if arguments.return_time is None else arguments.return_time,
        runtime=arguments.runtime,
        precision=arguments.precision,
        threads=arguments.threads,
    )
    if any(item.kind != "keypoints" for item in inputs):
        _ = recognizer.model.skeleton  # its pose model is opened now, so that a failure is not blamed on an input
    if arguments.model is None or any(item.is_endless for item in inputs):
        gestures = [name for name in recognizer.card.classes if name not in recognizer.background]
        notify(f"Looking for {first_few(gestures, 30)}.")
    mode, found_any = "events" if arguments.explain else arguments.mode, False
    with prediction.output_folder(arguments, "gesture", inputs, arguments.truth) as outputs:
        job = GestureJob(
            recognizer, outputs, mode, arguments.show, arguments.truth, arguments.draw, arguments.fps, arguments.explain
        )
        # Closed on the way out, even by Ctrl-C, which finishes the video.
        with (
            outputs.writing(None, "gestures.jsonl", by_lines=True) as path,
            path.open("w", buffering=1) as file,
            closing(job.all_records(own_inputs, thread_count(arguments.threads))) as records,
        ):
            for record in records:
                print(line := json.dumps(record, allow_nan=False), file=file)
                tqdm.write(line if arguments.json else _line(record, recognizer.model.performer))
                found_any = found_any or "dropped" not in record
        summary = (
            "" if found_any else "No gestures were found. " + ("" if arguments.explain else "--explain says why. ")
        )
        print(f"{summary}Results are in {outputs.folder}", file=sys.stderr if arguments.json else sys.stdout)
