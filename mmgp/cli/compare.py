import argparse
import json
import re
from itertools import count
from pathlib import Path

from tabulate import tabulate

from mmgp.errors import UserError, notify

_TABLE_FORMATS = {"text": "simple", "markdown": "github", "latex": "latex_booktabs"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="WORK_DIR", help="the first is the baseline")
    parser.add_argument("--format", choices=[*_TABLE_FORMATS, "csv", "json"], default="text", help="of the table")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="as --format json")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="PNG, SVG or PDF (default: a new comparison.png)")


def _free_name() -> Path:
    paths = (Path(f"comparison{number if number > 1 else ''}.png") for number in count(1))
    return next(path for path in paths if not path.exists())


def _markdown_cell(value: object) -> object:
    return re.sub(r"([|*<\[`\\])", r"\\\1", value) if isinstance(value, str) else value


def run(arguments: argparse.Namespace) -> None:
    from mmgp.files.tables import csv_text
    from mmgp.training import comparing

    if (plot := arguments.plot or _free_name()).suffix not in (".png", ".svg", ".pdf"):
        raise UserError(f"{plot}: --plot writes .png, .svg or .pdf")
    folders = {folder.resolve(): folder for folder in arguments.folders}.values()
    groups = comparing.pooled([comparing.read_run(folder) for folder in folders])
    rows, notes = comparing.table(groups)
    if arguments.format == "json":
        print(json.dumps(rows, indent=1))
    elif arguments.format == "csv":
        print(csv_text([list(rows[0]), *(list(row.values()) for row in rows)]), end="")
    else:
        shown = rows
        if arguments.format == "markdown":
            shown = [{column: _markdown_cell(value) for column, value in row.items()} for row in rows]
        formats = [".1f" if column == "M MACs" else ".3f" for column in rows[0]]
        print(tabulate(shown, "keys", _TABLE_FORMATS[arguments.format], floatfmt=formats, disable_numparse=[0]))
    comparing.plot(groups, rows, plot)
    notify("\n".join([*notes, f"The plot is {plot}"]))
