import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmgp.cli import options
from mmgp.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a video, a folder, or a camera's number")
    parser.add_argument("--model", required=True, help="a model file, ONNX or checkpoint")
    parser.add_argument(
        "--mode", choices=["auto", "clip", "events"], default="auto", help="auto: events past two windows"
    )
    parser.add_argument("--window", type=float, metavar="SECONDS", help="default: the length of the training clips")
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest confidence of an event")
    parser.add_argument("--motion", type=float, default=0.002, metavar="SHARE", help="of the picture that must move")
    parser.add_argument("--background", nargs="*", metavar="CLASS", help="classes that are never events")
    parser.add_argument("--truth", type=Path, metavar="FILE", help="score the events against this CSV of spans")
    options.add_prediction_arguments(parser, ("onnxruntime", "openvino", "cuda"))


def _line(record: dict[str, Any]) -> str:
    if "classes" in record:
        return f"{record['source']}: " + ", ".join(
            f"{entry['label']} {entry['score']:.2f}" for entry in record["classes"][:5]
        )
    if "scores" in record:
        return "\n".join(
            f"{name}: {round(value, 3) if isinstance(value, float) else value}"
            for name, value in record["scores"].items()
        )
    return "{source}: {start:.2f} to {end:.2f} s: {label} {confidence:.2f}".format_map(record)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from mmgp.files.writing import fresh_folder
    from mmgp.predict.gesture_files import GestureJob, gesture_inputs
    from mmgp.predict.outputs import OutputFolder, Quit, write_line
    from mmgp.predict.recognizer import GestureRecognizer
    from mmgp.predict.sources import despite_broken

    folder = arguments.out_dir or fresh_folder(Path("predictions/gesture"))
    inputs = [
        item
        for source in arguments.sources
        for item in gesture_inputs(source, arguments.live, arguments.out_dir or folder.parent)
    ]
    if arguments.truth and (len(inputs) > 1 or arguments.mode == "clip"):
        raise UserError("--truth scores the events of one video")
    names = ("window", "threshold", "motion", "background", "runtime", "threads")
    recognizer = GestureRecognizer(arguments.model, **{name: getattr(arguments, name) for name in names})
    job, count = GestureJob(recognizer, arguments.mode, arguments.show, arguments.truth), 0
    path = OutputFolder(folder, [arguments.truth, *(item.path for item in inputs)]).claim("gestures", ".jsonl")
    with path.open("w") as lines, suppress(Quit):
        for count, record in enumerate(despite_broken(inputs, job.records), 1):  # noqa: B007
            write_line(lines, record)
            tqdm.write(_line(record))
    print(f"{'Results are in' if count else 'No gestures were found, so nothing is in'} {path}")
