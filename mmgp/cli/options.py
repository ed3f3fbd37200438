"""Arguments that several commands share."""

import argparse
import os
from pathlib import Path
from typing import Any

from mmgp.addresses import is_web_address, without_secrets
from mmgp.errors import UserError
from mmgp.tasks.requests import Drawing


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _key_and_value(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"takes KEY=VALUE, but got {text!r}")
    return text


def _names(key: str, text: str) -> Any:
    """Reads a list of names, or of pairs of names. MMEngine would drop their spaces, and turn 007 into 7."""
    import yaml

    text = text.strip()
    try:
        return yaml.load(f"[{text[1:-1] if text[:1] in '[(' else text}]", yaml.BaseLoader)  # it builds only strings
    except yaml.YAMLError as error:
        raise UserError(f"{key} takes a list such as [a,b]; put a name with punctuation in quotes") from error


def cfg_options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    from mmengine.config import DictAction

    options = {}
    for key, _, text in (option.partition("=") for option in arguments.cfg_options or ()):
        is_names = key.rpartition(".")[2] in ("classes", "symmetric", "flip_pairs")
        options[key] = _names(key, text) if is_names else DictAction._parse_iterable(text)
    return options


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        type=_key_and_value,
        metavar="KEY=VALUE",
        help="change settings of the config, as in train_dataloader.batch_size=16",
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a config that comes with mmgp")
    parser.add_argument(
        "--data-root", metavar="DIR", help="the dataset's folder. It replaces the config's data_root in every path"
    )
    parser.add_argument(
        "--work-dir", metavar="DIR", help="the folder for checkpoints, logs and scores (default: work_dirs/CONFIG)"
    )
    parser.add_argument(
        "--layout",
        metavar="NAME",
        help="the dataset's layout, such as coco or yolo, if the folder can be read in two ways",
    )
    parser.add_argument("--category", metavar="NAME", help="the category to read, if the keypoint labels have several")
    parser.add_argument(
        "--pose-model",
        metavar="MODEL",
        help="what finds the keypoints for a gesture config (default: hands for a keypoint model, else rtmpose-s)",
    )
    parser.add_argument(
        "--detector",
        metavar="MODEL",
        help="the detector that finds the people for a gesture config. In a pose test, its boxes replace the true ones",
    )
    parser.add_argument(
        "--either-hand",
        action="store_const",
        const=True,
        help="every gesture may be made with the left or the right hand",
    )
    add_cfg_options(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--show-dir", metavar="DIR", help="draw predictions into this folder")
    parser.add_argument("--show", action="store_true", help="draw predictions in a window")
    parser.add_argument("--interval", type=positive, default=1, help="draw only every Nth sample (default: 1)")
    parser.add_argument(
        "--wait-time", type=float, default=1, help="the seconds for which --show shows each sample (default: 1)"
    )
    parser.add_argument(
        "--device",
        choices=["auto", "cpu", "cuda", "mps"],
        default="auto",
        help="the device that PyTorch uses (default: a CUDA GPU if there is one, and otherwise the CPU)",
    )
    parser.add_argument(
        "--verbose", action="store_true", help="print the whole log, and not only a few lines for each epoch"
    )
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="none",
        help="the program that started the processes of a distributed run (default: none)",
    )
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def recorded_source(source: str) -> str:
    """How a run's config, log and checkpoints name a model or a file.

    A path becomes absolute. An address with a password or a token is fetched now, and named by its file in the cache.
    """
    from mmgp.runtime.loading import local_file

    if is_web_address(source) and without_secrets(source) != source:
        return str(local_file(source))
    return os.path.abspath(source) if os.path.exists(source) else source


def config_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The `--cfg-options`, together with the flags of `add_config_arguments` that stand for one of them."""
    names = ("layout", "category", "pose_model", "detector", "either_hand")
    stated = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    stated |= {name: recorded_source(stated[name]) for name in ("pose_model", "detector") if name in stated}
    if arguments.work_dir:
        stated["work_dir"] = arguments.work_dir
    return cfg_options_of(arguments) | stated


def prepare_process(arguments: argparse.Namespace) -> None:
    """Chooses the device for `train` and `test`. Call it before anything imports torch."""
    from mmgp.training.devices import use_device

    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and arguments.launcher == "none":
        raise UserError("several processes were started, which needs --launcher pytorch")
    os.environ.setdefault("LOCAL_RANK", str(arguments.local_rank))
    use_device(arguments.device)


def run_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Like `config_options`, and with the flags of `add_run_arguments` that stand for one setting."""
    return config_options(arguments) | {"launcher": arguments.launcher, "verbose": arguments.verbose}


def drawing_of(arguments: argparse.Namespace) -> Drawing | None:
    if not arguments.show and not arguments.show_dir:
        return None
    folder = arguments.show_dir and str(Path(arguments.show_dir).absolute())
    return Drawing(folder, arguments.show, arguments.interval, arguments.wait_time)


def add_precision_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=["auto", "float32"],
        default="auto",
        help="auto allows 16-bit arithmetic where that agrees with float32, and float32 forbids it",
    )
