"""Divides a folder among the processes that torchrun or a Slurm array has started."""

import os
from typing import NamedTuple

from mmgp.errors import UserError


class Part(NamedTuple):
    """The share of one process. Of the files in their order, it takes every `total`th, from the `number`th on."""

    number: int  # from 1
    total: int
    neighbours: int  # the processes that share this machine's cores, with this one

    @property
    def name(self) -> str:
        return f"part-{self.number}-of-{self.total}"


def _number(variable: str, default: int) -> int:
    return int(os.environ.get(variable) or default)


def own_part() -> Part | None:
    """Returns None unless this process is one of several. Each task of an array may itself start torchrun."""
    has_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    rank, size = (_number("RANK", 0), _number("WORLD_SIZE", 1)) if has_torchrun else (0, 1)
    tasks, step = _number("SLURM_ARRAY_TASK_COUNT", 1), _number("SLURM_ARRAY_TASK_STEP", 1)
    first, own, last = (_number(f"SLURM_ARRAY_TASK_{name}", 0) for name in ("MIN", "ID", "MAX"))
    if tasks > 1 and (last - first != (tasks - 1) * step or (own - first) % step):
        raise UserError("a Slurm array can divide a folder only if its numbers are evenly spaced; or give --no-divide")
    task = (own - first) // step if tasks > 1 else 0
    neighbours = _number("LOCAL_WORLD_SIZE", 1) if has_torchrun else 1
    return Part(task * size + rank + 1, tasks * size, neighbours) if tasks * size > 1 else None
