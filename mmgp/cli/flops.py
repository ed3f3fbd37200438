import argparse
import json
from pathlib import Path

from tabulate import tabulate

from mmgp.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help="one for its stages, or several for one table")
    parser.add_argument("--json", action="store_true", help="an object, or a list of them for several configs")
    options.add_cfg_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmgp.training.complexity import COUNTED, NOT_COUNTED, count
    from mmgp.training.configs import load_config

    reports = [
        {"config": Path(name).stem, **count(load_config(name, options=options.cfg_options_of(arguments)))}
        for name in arguments.configs
    ]
    if arguments.json:
        print(json.dumps(reports if len(reports) > 1 else reports[0], indent=1))
        return
    stages = reports[0]["stages"] if len(reports) == 1 else {}
    rows = [[name, "", stage["params"], stage["macs"] / 1e6] for name, stage in stages.items()]
    rows += [
        [report["config"], "x".join(map(str, report["input"])), report["params"], report["macs"] / 1e6]
        for report in reports
    ]
    print(tabulate(rows, ["", "input", "parameters", "M MACs"], intfmt=",", floatfmt=",.1f"))
    print(f"\nCounted: {COUNTED}.\nNot counted: {NOT_COUNTED}.")
