import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from mmgp.cli import options
from mmgp.errors import first_few


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print `problems` and `splits`")


def run(arguments: argparse.Namespace) -> int:
    from mmgp.training.data_check import check_dataset

    with redirect_stdout(sys.stderr):  # upstream's chatter
        cfg = options.config_from(arguments)
        report = check_dataset(cfg, Path(cfg.work_dir, "samples.png"))
    if arguments.json:
        print(json.dumps(report, indent=1))
        return bool(report["problems"])
    for split, counts in report["splits"].items():
        print(f"{split}: " + ", ".join(f"{count} {name}" for name, count in counts.items() if name != "classes"))
        for name, count in counts.get("classes", {}).items():
            print(f"  {count:6}  {name}")
    if report["sheet"]:
        print(f"Augmented samples: {report['sheet']}")
    print(f"Problems: {len(report['problems'])}", first_few(report["problems"], 100, "\n"), sep="\n")
    return bool(report["problems"])
