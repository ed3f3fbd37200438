import argparse
from pathlib import Path

from mmgp.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", choices=["pose", "gesture"], help="default: both")
    parser.add_argument(
        "--work-dir", type=Path, default=Path("work_dirs/demo"), metavar="DIR", help="numbered if it is in use"
    )
    parser.add_argument("--epochs", type=options.positive)


def run(arguments: argparse.Namespace) -> None:
    from mmgp.files.writing import new_folder
    from mmgp.samples.demo import gesture_demo, pose_demo

    folder = arguments.work_dir
    if any((folder / task).exists() for task in ("pose", "gesture")):
        folder = new_folder(folder.absolute())
    for task, demo in ("pose", pose_demo), ("gesture", gesture_demo):
        if arguments.task in (None, task):
            demo(folder / task, arguments.epochs)
