"""The stock Runner, with short messages, a quiet terminal, and care for the files in its work folder."""

import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmgp.errors import UserError, on_one_line
from mmgp.files.paths import same_file
from mmgp.hooks.data_check import require_a_batch
from mmgp.optim.warm_up import fitted_to_run
from mmgp.tasks.console import quieten
from mmgp.tasks.settings import as_list


@contextmanager
def blaming_config(cfg: Config, part: str, failure: str = "cannot be built") -> Iterator[None]:
    """Reports a failure in the `with` block as a fault of the config, or as a package that is missing."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        what = on_one_line(error) or frame.line
        where = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
        raise UserError(f"{cfg.filename}: its {part} {failure}: {what} ({where})") from error


class GuardedRunner(Runner):
    """Builds each part as MMEngine's Runner does, and turns a failure into a message that names the part."""

    def train(self) -> Any:
        try:
            return super().train()
        finally:
            self._stop_workers()

    def _stop_workers(self) -> None:
        """Ends the loaders' persistent workers. A later garbage collection would wait five seconds for each."""
        for loop in self._train_loop, self._val_loop:
            loader = getattr(loop, "dataloader", None)
            if isinstance(loader, DataLoader) and (workers := loader._iterator) is not None:
                workers._shutdown_workers()  # type: ignore[attr-defined]
                loader._iterator = None

    def build_logger(self, log_level: int | str = "INFO", log_file: str | None = None, **stock: Any) -> Any:
        # By default a run has the logger of any other that started in the same second.
        logger = super().build_logger(log_level, log_file, **{"name": f"mmgp-{uuid.uuid4().hex[:6]}", **stock})
        if not self.cfg.get("verbose"):
            quieten(logger, log_level)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if visualizer is None:  # MMEngine's own default
            visualizer = {"type": "Visualizer", "vis_backends": [{"type": "LocalVisBackend"}]}
        # MMEngine keeps one visualizer for each name, so a second run in a process would write into the first's folder.
        if isinstance(visualizer, dict):
            visualizer = {**visualizer, "name": self.logger.instance_name}
        return super().build_visualizer(visualizer)

    def dump_config(self) -> None:
        """Saves the config, but never over the given file, nor over the one that trained the folder's checkpoints."""
        target = Path(self.work_dir, Path(self.cfg.filename or "config.py").name)
        if not target.exists() or not (same_file(target, self.cfg.filename) or any(target.parent.glob("*.pth"))):
            super().dump_config()

    def build_train_loop(self, loop: Any) -> Any:
        with blaming_config(self.cfg, "training data"):
            built = super().build_train_loop(loop)
        require_a_batch(built.dataloader)
        return built

    def build_val_loop(self, loop: Any) -> Any:
        with blaming_config(self.cfg, "val data or evaluator"):
            return super().build_val_loop(loop)

    def build_test_loop(self, loop: Any) -> Any:
        with blaming_config(self.cfg, "test data or evaluator"):
            return super().build_test_loop(loop)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        with blaming_config(self.cfg, "optimizer"):
            return super().build_optim_wrapper(optim_wrapper)

    def _build_param_scheduler(self, scheduler: Any, optim_wrapper: Any) -> Any:
        with blaming_config(self.cfg, "schedule"):
            fitted = [fitted_to_run(one, len(self.train_dataloader), self.max_iters) for one in as_list(scheduler)]
            return super()._build_param_scheduler(fitted, optim_wrapper)

    def _init_model_weights(self) -> None:
        with blaming_config(self.cfg, "initial weights"):
            super()._init_model_weights()
