import argparse
from pathlib import Path

from mmgp.cli import options
from mmgp.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument("checkpoint", help="a checkpoint, its URL, or an exported model")
    parser.add_argument("--boxes", metavar="FILE", help="score a detector's boxes, in COCO's results format")
    parser.add_argument("--out", metavar="METRICS.json", help="save the scores")
    parser.add_argument("--dump", metavar="FILE.pkl", help="save every prediction, as upstream does")
    parser.add_argument("--badcase", action="store_true", help="draw the worst poses into --show-dir")
    options.add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmgp.files.writing import write_json
    from mmgp.tasks.task import innermost
    from mmgp.training.scoring import score_model

    cfg = options.config_from(arguments)
    options.apply_run_arguments(cfg, arguments)
    if (arguments.boxes or arguments.badcase) and cfg.default_scope != "mmpose":
        raise UserError("--boxes and --badcase are for pose configs")
    if arguments.out and Path(arguments.out).suffix != ".json":
        raise UserError(f"{arguments.out}: --out writes a .json file")
    if arguments.boxes:
        innermost(cfg.test_dataloader.dataset).bbox_file = str(Path(arguments.boxes).absolute())
    if arguments.badcase:
        drawing = cfg.default_hooks.visualization
        cfg.default_hooks.badcase.update(enable=True, show=arguments.show, out_dir=drawing.get("out_dir") or "badcase")
        drawing.enable = False
    if arguments.dump:
        if Path(arguments.dump).suffix not in (".pkl", ".pickle"):
            raise UserError(f"{arguments.dump}: --dump writes a .pkl file")
        metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
        cfg.test_evaluator = [*metrics, {"type": "DumpResults", "out_file_path": arguments.dump}]
    scores = score_model(cfg, arguments.checkpoint)
    if arguments.out and is_main_process():
        write_json(arguments.out, {name: float(value) for name, value in scores.items()})
