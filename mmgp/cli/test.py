import argparse
from pathlib import Path

from mmgp.cli import options
from mmgp.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument("checkpoint", help="a checkpoint, an exported model, a URL, or a name from `mmgp models`")
    parser.add_argument("--split", choices=["train", "val", "test", "all"], help="default: test, or else val")
    parser.add_argument("--runtime", choices=["auto", "engine", "onnxruntime", "openvino", "cuda"], default="auto")
    options.add_precision_argument(parser)
    parser.add_argument("--boxes", metavar="FILE", help="score a detector's boxes, in COCO's results format")
    parser.add_argument("--out", type=Path, metavar="METRICS.json", help="save the scores")
    parser.add_argument("--dump", type=Path, metavar="FILE.pkl", help="save every prediction, as upstream does")
    parser.add_argument("--badcase", action="store_true", help="draw the worst samples into --show-dir")
    options.add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    cfg = options.run_config_from(arguments)

    from mmengine.dist import is_main_process

    from mmgp.files.writing import write_json
    from mmgp.tasks.task import task_of
    from mmgp.training import score_files
    from mmgp.training.runs import score_model

    task = task_of(cfg)
    if not cfg.get("test_dataloader"):
        raise UserError(f"{cfg.filename}: has no test_dataloader")
    if arguments.out:
        score_files.check_scores_path(arguments.out)
    if arguments.split:
        task.choose_split(cfg, arguments.split)
    if arguments.boxes and arguments.detector:
        raise UserError("give --boxes or --detector, not both")
    if arguments.boxes:
        task.use_boxes(cfg, str(Path(arguments.boxes).absolute()))
    if arguments.badcase:
        task.draw_worst(
            cfg, str(Path(arguments.show_dir).absolute()) if arguments.show_dir else "badcase", arguments.show
        )
    if arguments.dump:
        score_files.dump_predictions(cfg, arguments.dump, arguments.checkpoint)
    scores = score_files.plain_scores(score_model(cfg, arguments.checkpoint, arguments.runtime, arguments.precision))
    if not is_main_process():
        return
    for name, value in scores.items():
        print(f"{name}: {value}" if isinstance(value, str) else f"{name}: {value:.4f}")
    if arguments.out:
        write_json(arguments.out, scores)
