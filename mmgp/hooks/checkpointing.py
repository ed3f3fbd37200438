"""Checkpoints that survive a kill or a full disk, and that no other run overwrites."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.logging import print_log
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.errors import UserError
from mmgp.files.paths import PathLike
from mmgp.files.writing import write_whole
from mmgp.hooks.processes import from_first_process
from mmgp.hooks.score_names import MAIN_SCORES, overall_name
from mmgp.tasks.weights import card_in
from mmgp.upstream.checkpoints import read_meta
from mmgp.upstream.distributed import spans_machines


class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_whole(filepath, obj)


register_backend("mmgp_atomic", _AtomicBackend, force=True)


def _step(path: Path) -> int:
    match = re.fullmatch(r"(?:epoch|iter)_(\d+)", path.stem)
    return int(match[1]) if match else -1


def newest_whole_checkpoint(folder: PathLike) -> Path | None:
    for path in sorted((path for path in Path(folder).glob("*.pth") if _step(path) >= 0), key=_step, reverse=True):
        try:
            read_meta(path)
            return path
        except UserError as error:
            print_log(f"Skipping {error}", "current", logging.WARNING)
    return None


def _starting_point(folder: PathLike, resume: bool, load_from: str | None) -> str | None:
    newest = newest_whole_checkpoint(folder) if resume else None
    if resume and load_from is None:
        if newest is None:
            advice = "leave out --resume to start afresh"
            if spans_machines():
                advice = "only the first machine saves checkpoints, so give NODE_RANK=0 to the one that has them"
            raise UserError(f"{folder}: no checkpoint to resume from; {advice}")
        return str(newest)
    continues = newest is not None and load_from is not None and Path(load_from).resolve() == newest.resolve()
    if not continues and any(Path(folder).glob("*.pth")):
        raise UserError(
            f"{folder}: holds an earlier run's checkpoints; go on with --resume, or pick another --work-dir"
        )
    return load_from


def starting_point(folder: PathLike, resume: bool, load_from: str | None) -> str | None:
    """The checkpoint to load. Raises if there is none to resume, or if the run would overwrite another."""
    return from_first_process(lambda: _starting_point(folder, resume, load_from))


def _as_plain_data(value: Any) -> Any:
    """A config's own kinds of dict, and paths, would be pickled as objects, which our loader refuses."""
    if isinstance(value, Mapping):
        return {key: _as_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_as_plain_data, value))
    return str(value) if isinstance(value, PurePath) else value


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """A CheckpointHook for local folders that writes atomically, and checks that its first checkpoint opens."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**{**arguments, "backend_args": {"backend": "mmgp_atomic"}})
        self._has_reopened = False
        self._ours: set[Path] = set()

    def before_run(self, runner: Runner) -> None:
        if not isinstance(runner._train_loop, dict | type(None)):  # it is built only for training
            folder = Path(self.out_dir, Path(runner.work_dir).name) if self.out_dir else runner.work_dir
            runner._load_from = starting_point(folder, runner._resume, runner._load_from)

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self._ours = set(Path(self.out_dir).glob("*.pth"))
        if is_main_process():
            for leftover in Path(self.out_dir).glob(".*.pth.*.partial"):
                leftover.unlink()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if not all(torch.isfinite(tensor).all() for tensor in checkpoint["state_dict"].values()):
            raise UserError("the weights are no longer finite, so training stops; earlier checkpoints are kept")
        checkpoint["meta"] = _as_plain_data(checkpoint["meta"])
        checkpoint["message_hub"]["runtime_info"] = _as_plain_data(checkpoint["message_hub"]["runtime_info"])

    def _save_checkpoint(self, runner: Runner) -> None:
        with self._saving():
            super()._save_checkpoint(runner)
        if is_main_process() and not self._has_reopened:
            try:
                card_in(read_meta(self.last_ckpt), self.last_ckpt)
            except UserError as error:
                raise UserError(
                    f"training stops, since the checkpoint that it has just saved does not open: {error}"
                ) from error
            self._has_reopened = True

    def _save_best_checkpoint(self, runner: Runner, metrics: dict) -> None:
        if self.out_dir is not None:  # None: validation without training
            # save_best="auto" takes the first score, which on MPII is that of the head alone.
            overall = {name: score for name, score in metrics.items() if overall_name(name) in MAIN_SCORES}
            with self._saving():
                super()._save_best_checkpoint(runner, overall | metrics)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """The stock hook deletes the old checkpoint before it writes the new one. Here that comes after."""
        folder = Path(self.out_dir)
        if is_main_process() and any(_step(path) >= 0 for path in set(folder.glob("*.pth")) - self._ours):
            raise UserError(f"{folder}: another run is saving checkpoints here; pick another --work-dir")
        outdated: list[str] = []
        self.file_backend = _AtomicBackend()
        self.file_backend.remove = outdated.append
        yield
        for path in map(Path, outdated):
            # A run that is resumed into a new folder remembers its best checkpoint in the old one.
            if path.parent.resolve() == folder.resolve():
                path.unlink(missing_ok=True)
        self._ours = set(folder.glob("*.pth"))
