import argparse
from functools import partial
from pathlib import Path

from mmgp.cli import options
from mmgp.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", help="a checkpoint, a model file, an ONNX file, a URL, or a name from `mmgp models`"
    )
    parser.add_argument(
        "-o",
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help="the file to write. Its suffix, .mmgp or .onnx, chooses the format",
    )
    parser.add_argument(
        "--detector",
        action="store_true",
        help="the checkpoint is an RTMDet detector. Without --config, it is read as RTMDet-nano for people",
    )
    parser.add_argument(
        "--config", help="the model's MMPose or MMDetection config, if the file does not contain its settings"
    )
    options.add_cfg_options(parser)
    group = parser.add_argument_group("8 bits")
    group.add_argument("--int8", action="store_true", help="quantize a pose model or a detector. It needs --calibrate")
    group.add_argument(
        "--calibrate", type=Path, metavar="PHOTOS", help="a folder of at least 16 photos like those that it will see"
    )
    boxes = group.add_mutually_exclusive_group()
    boxes.add_argument(
        "--calibrate-boxes", type=Path, metavar="FILE", help="the boxes in those photos, as for `mmgp pose --boxes`"
    )
    boxes.add_argument(
        "--calibrate-detector", metavar="MODEL", help="what finds those boxes (default: as for `mmgp pose`)"
    )


def run(arguments: argparse.Namespace) -> None:
    from mmgp.export.exporting import export, require_new_file
    from mmgp.export.int8 import Calibration, export_in_8_bits
    from mmgp.runtime.loading import local_file

    calibration = Calibration(arguments.calibrate, arguments.calibrate_boxes, arguments.calibrate_detector)
    if arguments.int8 != any(calibration) or (arguments.int8 and not calibration.photos):
        raise UserError("--int8 and --calibrate PHOTOS go together")
    source, changes = local_file(arguments.checkpoint), options.cfg_options_of(arguments)
    write = partial(export, source, config=arguments.config, detector=arguments.detector, options=changes)
    require_new_file(source, arguments.out)
    checked = export_in_8_bits(write, arguments.out, calibration) if arguments.int8 else write(arguments.out)
    print(f"Wrote {arguments.out}. {checked}")
