"""What `mmgp pose` and `mmgp gesture` share: their arguments, their inputs, and how they stop."""

import argparse
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmgp.cli.options import add_precision_argument, positive
from mmgp.errors import UserError, notify

if TYPE_CHECKING:
    from mmgp.predict.sources.inputs import Input
    from mmgp.predict.writers.folder import OutputFolder


def score(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"a score is from 0 to 1, but got {text}")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out-dir", type=Path, metavar="DIR", help="default: a new folder in predictions/")
    parser.add_argument("--show", action="store_true", help="show a window; Q or Esc ends")
    parser.add_argument(
        "--live",
        action="store_true",
        help="treat a video as a camera: play it at its own pace, and drop the frames that there is no time for",
    )
    add_precision_argument(parser)
    parser.add_argument("--threads", type=positive, help="default: one a core")
    parser.add_argument(
        "--divide",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="under torchrun or in a Slurm array, each process takes a part of the folders that are given, and writes "
        "to a subfolder of its own (default: on)",
    )


def own_inputs(arguments: argparse.Namespace, inputs: list["Input"]) -> list["Input"]:
    """Returns this process's part of the inputs, and points the arguments at its own folder and share of the cores."""
    from mmgp.predict.jobs.parts import own_part
    from mmgp.threads import usable_cores

    has_folder = any(os.path.isdir(os.path.expanduser(source)) for source in arguments.sources)
    if not (arguments.divide and has_folder and (part := own_part())):
        return inputs
    if not arguments.out_dir:
        raise UserError(
            f"this is process {part.number} of {part.total}, so they need one --out-dir; or give --no-divide"
        )
    own = inputs[part.number - 1 :: part.total]
    arguments.out_dir /= part.name
    arguments.threads = arguments.threads or max(1, usable_cores() // part.neighbours)
    notify(
        f"Process {part.number} of {part.total} takes {len(own)} of {len(inputs)} inputs. --no-divide takes them all."
    )
    return own


def inputs_by_source(arguments: argparse.Namespace, for_gestures: bool = False) -> dict[str, list["Input"]]:
    """Gestures are also found in keypoint files, and in several live sources at once."""
    from mmgp.predict.sources.inputs import inputs_of, require_readable_in_turn

    results = arguments.out_dir or Path("predictions")
    sources = dict.fromkeys(arguments.sources)
    by_source = {source: inputs_of(source, arguments.live, results, for_gestures) for source in sources}
    inputs = [item for found in by_source.values() for item in found]
    if not (for_gestures and all(item.live for item in inputs)):
        require_readable_in_turn(inputs)
    return by_source


@contextmanager
def stopping_like_ctrl_c() -> Iterator[None]:
    """So that a kill or a closed terminal also leaves files that can be read."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]  # not nohup's

    def stop(received: int, _: Any) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)  # a second one would cut the cleaning up short
        raise KeyboardInterrupt(received)

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def output_folder(
    arguments: argparse.Namespace, command: str, inputs: list["Input"], side_file: Path | None
) -> Iterator["OutputFolder"]:
    from mmgp.predict.jobs.window import Quit
    from mmgp.predict.writers.folder import OutputFolder, reserved_folder

    with stopping_like_ctrl_c(), reserved_folder(arguments.out_dir, command) as folder, suppress(Quit):
        yield OutputFolder(folder, inputs, [side_file, arguments.model])
