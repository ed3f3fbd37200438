"""Checking the data before training starts."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmgp.errors import UserError, first_few
from mmgp.tasks.problems import Problem, refuse_fatal
from mmgp.tasks.task import innermost, task_of


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Each dataset has refused its own fatal problems by now. This adds those between the splits."""

    def before_train(self, runner: Runner) -> None:
        datasets = {"train": innermost(runner.train_dataloader.dataset)}
        if runner._val_loop is not None:
            datasets["val"] = innermost(runner.val_dataloader.dataset)
        problems = listing_problems(datasets) + task_of(runner.cfg).inspect(datasets, thorough=False)
        refuse_fatal(problems)
        if problems:
            runner.logger.warning(first_few([problem.message for problem in problems], 10, "\n"))
        if not len(runner.train_dataloader):
            raise UserError(f"{len(datasets['train'])} training samples do not fill one batch; lower the batch size")


def listing_problems(datasets: dict[str, Any]) -> list[Problem]:
    return [problem for dataset in datasets.values() for problem in getattr(dataset, "problems", [])]
