"""Finding a config, and applying the command line's changes to it."""

import difflib
from pathlib import Path
from typing import Any

from mmengine.config import Config

import mmgp
from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.tasks.task import SPLITS, task_of


def shipped_configs() -> dict[str, Path]:
    """By name. They lie inside an installed package, and beside a checked-out one."""
    package = Path(mmgp.__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.rglob("*.py")) if path.parent.name != "_base_"}


def find_config(name: PathLike) -> Path:
    if Path(name).is_file():
        return Path(name)
    shipped, stem = shipped_configs(), Path(name).name.removesuffix(".py")
    if stem in shipped and Path(name).parts[:-1] in ((), ("configs",), ("configs", "ablations")):
        return shipped[stem]
    nearest = difflib.get_close_matches(stem, shipped, cutoff=0)
    raise UserError(f"{name}: no such config; the nearest names are {', '.join(nearest)}")


def _moved(value: Any, old: Path, new: Path) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, old, new) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_moved(item, old, new) for item in value)
    if isinstance(value, str) and value and Path(value).is_relative_to(old):
        return str(new / Path(value).relative_to(old))
    return value


def move_data_root(cfg: Config, root: PathLike) -> None:
    """Every path of the loaders and evaluators that starts with the config's `data_root`."""
    if "data_root" not in cfg:
        raise UserError(f"{cfg.filename}: has no data_root to move")
    new = Path(root).expanduser().absolute()
    if not new.is_dir():
        raise UserError(f"{root}: no such folder")
    for key in [key for key in cfg if key.endswith(("_dataloader", "_evaluator"))]:
        cfg[key] = _moved(cfg[key], Path(cfg.data_root), new)
    cfg.data_root = str(new)


def load_config(name: PathLike, data_root: PathLike | None = None, options: dict[str, Any] | None = None) -> Config:
    path = find_config(name)
    try:
        cfg = Config.fromfile(path, import_custom_modules=True)
    except Exception as error:  # a config is a program, and can fail in any way
        raise UserError(f"{path}: not a valid config: {error}") from error
    # As plain options these would change only a variable, which the config has already copied.
    options = dict(options or {})
    task_of(cfg).set_variables(cfg, options)
    if root := data_root or options.pop("data_root", None):
        move_data_root(cfg, root)
    try:
        cfg.merge_from_dict(options)
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise UserError(f"--cfg-options does not fit {path}: {error}") from error
    for loader in (cfg.get(f"{split}_dataloader") for split in SPLITS):
        if loader and loader.get("num_workers") == 0:
            loader.persistent_workers = False
    cfg.setdefault("work_dir", str(Path("work_dirs", path.stem)))
    return cfg


def set_epochs(cfg: Config, epochs: int) -> None:
    """Change the length of training, and the schedule with it: `max_epochs` alone would cut it off."""
    scale = epochs / cfg.train_cfg.max_epochs
    cfg.train_cfg.max_epochs = epochs
    for scheduler in cfg.get("param_scheduler") or []:
        if scheduler.get("by_epoch", True):
            if "end" in scheduler:
                scheduler.end = max(1, round(scheduler.end * scale))
            if "milestones" in scheduler:
                scheduler.milestones = [max(1, round(epoch * scale)) for epoch in scheduler.milestones]
