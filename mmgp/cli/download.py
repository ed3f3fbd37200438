import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=["coco", "mpii"])
    parser.add_argument("--data-root", type=Path, metavar="DIR", help="default: data/coco or data/mpii")
    parser.add_argument(
        "--parts", nargs="+", choices=["train", "val", "test"], default=["train", "val"], help="of COCO"
    )
    parser.add_argument("--mirror", metavar="URL", help="a folder on the web that has the official archives")


def run(arguments: argparse.Namespace) -> None:
    from mmgp.pose.data.archives import fetch_dataset

    root = arguments.data_root or Path("data", arguments.dataset)
    fetch_dataset(arguments.dataset, root, arguments.parts, arguments.mirror)
    print(f"{arguments.dataset} is in {root}")
