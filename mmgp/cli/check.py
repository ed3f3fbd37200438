import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from tabulate import tabulate

from mmgp.cli import options
from mmgp.errors import first_few


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print `layout`, `mirrors`, `splits` and `problems`")


def run(arguments: argparse.Namespace) -> int:
    from mmgp.training.data_check import check_dataset

    with redirect_stdout(sys.stderr):  # upstream's chatter
        cfg = options.config_from(arguments)
        report = check_dataset(cfg, Path(cfg.work_dir, "samples.png"))
    if arguments.json:
        print(json.dumps(report, indent=1))
        return bool(report["problems"])
    for line in report["understood"]:
        print(line)
    by_class = {split: counts["classes"] for split, counts in report["splits"].items() if "classes" in counts}
    if by_class:
        names = dict.fromkeys(name for counts in by_class.values() for name in counts)
        print(
            tabulate(
                [[name, *(counts.get(name, 0) for counts in by_class.values())] for name in names],
                ["", *by_class],
                disable_numparse=[0] if names else False,
            )
        )
    if report["sheet"]:
        print(f"Augmented samples: {report['sheet']}")
    print(f"Problems: {len(report['problems'])}", first_few(report["problems"], 100, "\n"), sep="\n")
    return bool(report["problems"])
