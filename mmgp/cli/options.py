"""Arguments that several commands share."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmgp.errors import UserError

if TYPE_CHECKING:
    from mmengine.config import Config


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


class _ConfigOptions(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, values: Any, option: str | None = None) -> None:
        from mmengine.config import DictAction  # late: it imports torch

        if wrong := [value for value in values if "=" not in value]:
            parser.error(f"{option} takes KEY=VALUE, but got {wrong[0]!r}")
        DictAction(self.option_strings, self.dest)(parser, namespace, values, option)
        for key, _, names in (value.partition("=") for value in values):
            if key.rpartition(".")[2] in ("classes", "symmetric"):  # MMEngine would drop the spaces in each name
                getattr(namespace, self.dest)[key] = [name.strip(" '\"") for name in names.strip("[]()").split(",")]


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cfg-options", nargs="+", action=_ConfigOptions, metavar="KEY=VALUE", help="change settings")


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of one of ours")
    parser.add_argument("--data-root", metavar="DIR", help="the dataset's folder; every path moves with it")
    parser.add_argument("--work-dir", metavar="DIR", help="where results go (default: work_dirs/CONFIG)")
    add_cfg_options(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--show-dir", metavar="DIR", help="draw predictions into this folder")
    parser.add_argument("--show", action="store_true", help="draw predictions in a window")
    parser.add_argument("--interval", type=positive, default=1, help="draw every so many samples")
    parser.add_argument("--wait-time", type=float, default=1, help="seconds that a window stays")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def config_from(arguments: argparse.Namespace) -> "Config":
    from mmgp.training.configs import load_config

    cfg = load_config(arguments.config, arguments.data_root, arguments.cfg_options)
    cfg.work_dir = arguments.work_dir or cfg.work_dir
    return cfg


def apply_run_arguments(cfg: "Config", arguments: argparse.Namespace) -> None:
    os.environ.setdefault("LOCAL_RANK", str(arguments.local_rank))
    cfg.launcher = arguments.launcher
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and cfg.launcher == "none":
        raise UserError("several processes were started, which needs --launcher pytorch")
    if arguments.show or arguments.show_dir:
        if "visualization" not in cfg.default_hooks:
            raise UserError(f"{cfg.filename}: has no default_hooks.visualization to draw with")
        folder = arguments.show_dir and str(Path(arguments.show_dir).absolute())
        cfg.default_hooks.visualization.update(
            enable=True, show=arguments.show, wait_time=arguments.wait_time, interval=arguments.interval, out_dir=folder
        )


def add_prediction_arguments(parser: argparse.ArgumentParser, runtimes: tuple[str, ...]) -> None:
    parser.add_argument("--out-dir", type=Path, metavar="DIR", help="default: a new folder in predictions/")
    parser.add_argument("--show", action="store_true", help="show a window; Q or Esc ends")
    parser.add_argument(
        "--live", action="store_true", help="play a video at its own pace, as a camera, dropping frames"
    )
    parser.add_argument("--runtime", choices=("auto", *runtimes), default="auto")
    parser.add_argument("--threads", type=positive, help="default: one a core")
