"""Randomness that follows from the seed, the epoch and the sample, so that a resumed run repeats an unbroken one."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.dataset import DefaultSampler
from mmengine.hooks import Hook
from mmengine.registry import DATA_SAMPLERS, HOOKS
from mmengine.runner import Runner


def seed_augmentation(*entropy: int) -> int:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    return seed


class _SeededIndex(int):
    """An index is all that reaches a loader's worker, so it carries the seed."""

    entropy: tuple[int, ...]


@DATA_SAMPLERS.register_module()
class SeedingSampler(DefaultSampler):
    def __iter__(self) -> Iterator[int]:
        for index in map(_SeededIndex, super().__iter__()):
            index.entropy = (self.seed, self.epoch, int(index))
            yield index


class SeededSamples:
    """A base for datasets: each sample is augmented under the seed that SeedingSampler gave it."""

    def __getitem__(self, index: int) -> Any:
        if isinstance(index, _SeededIndex):
            seed_augmentation(*index.entropy)
        return super().__getitem__(int(index))  # type: ignore[misc]


@HOOKS.register_module()
class EpochSeedHook(Hook):
    def before_train_epoch(self, runner: Runner) -> None:
        # The sampler was built before a resumed run learnt its seed.
        if hasattr(sampler := runner.train_dataloader.sampler, "seed"):
            sampler.seed = runner.seed

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        # Not before the epoch: starting the workers, which a resumed run does anew, draws a number.
        if batch_idx == 0:
            torch.manual_seed(seed_augmentation(runner.seed, runner.epoch, runner.rank))
