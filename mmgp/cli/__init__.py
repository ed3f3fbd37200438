"""The `mmgp` command. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from mmgp import __version__
from mmgp.errors import UserError
from mmgp.runtime.plugin import require_plugin

COMMANDS = {
    "pose": "find the keypoints of people in photos, videos or a camera's stream",
    "label": "choose frames to correct in a labelling tool, and write them with their predicted keypoints",
    "gesture": "recognise gestures in a short clip, a long video or a camera's stream",
    "record": "record labelled gesture clips with a camera",
    "teach": "learn hand or body gestures from a few clips, in seconds",
    "models": "list the published models that mmgp can download by name",
    "train": "train the model that a config describes",
    "test": "score a checkpoint or an exported model on a dataset",
    "compare": "compare the scores of training runs in a table and a plot",
    "reproduce": "train, test and print one of the papers' tables, with their figures beside ours",
    "check": "look for problems in a dataset before you train on it",
    "export": "convert a checkpoint to a .mmgp or .onnx file, which runs without PyTorch",
    "flops": "count a model's parameters and multiply-accumulate operations (MACs)",
    "benchmark": "measure the speed of our models and of comparable ones on this machine",
    "download": "download the COCO or MPII dataset",
    "demo": "train and test both networks on generated data, without any download",
}
_LIGHT_COMMANDS = ("pose", "label", "gesture", "record", "teach", "models")  # they run without PyTorch


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mmgp",
        description="Pose estimation and gesture recognition, as a plugin for MMPose and MMAction2.",
        epilog="`mmgp COMMAND --help` describes the options of a command.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            if name not in _LIGHT_COMMANDS and not {"-h", "--help"} & set(arguments):
                require_plugin(f"`mmgp {name}`")
            module = importlib.import_module(f"mmgp.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(arguments)


def _shorten_openmp_wait() -> None:
    """Makes PyTorch's OpenMP threads go to sleep sooner when they wait.

    By default they spin for milliseconds, which stalls training if two of them share a core. OpenMP reads the setting
    when torch is imported, so this must be called before that.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def main(arguments: Sequence[str] | None = None) -> int:
    _shorten_openmp_wait()
    gc.set_threshold(50_000)  # by default, collections take a sixth of the time that the imports take
    # OpenMMLab uses deprecated parts of torch and setuptools. A user can do nothing about these warnings.
    for category in (FutureWarning, DeprecationWarning, UserWarning):
        warnings.filterwarnings(
            "ignore", category=category, module=r"(mmengine|mmcv|mmpose|mmdet|mmaction|torch\.jit|torch\.functional)\b"
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may have letters that the terminal lacks, and a program behind a pipe needs each event at once.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        parsed = _parse(sys.argv[1:] if arguments is None else arguments)
        return parsed.run(parsed) or 0
    except (UserError, OSError) as error:
        # An error from a data loader's worker has that worker's traceback before the message.
        print(f"mmgp: {str(error).rpartition('UserError: ')[2].strip()}", file=sys.stderr)
        return 1
    except MemoryError:
        print("mmgp: there is not enough memory for this input", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        with suppress(OSError):  # the terminal may be gone
            print("mmgp: interrupted", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
