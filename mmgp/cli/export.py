import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a checkpoint, its URL, or a model file")
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="MODEL.mmgp, or MODEL.onnx")
    parser.add_argument("--detector", action="store_true", help="it is an RTMDet (by default, the nano one for people)")
    parser.add_argument("--config", help="only for a Lite-HRNet or a detector that was trained without mmgp")


def run(arguments: argparse.Namespace) -> None:
    from mmgp.export.exporting import export
    from mmgp.runtime.loading import local_file

    difference = export(local_file(arguments.checkpoint), Path(arguments.out), arguments.config, arguments.detector)
    print(f"Wrote {arguments.out}. It differs from PyTorch by {difference:.1e} of the largest output.")
