"""A batch that crosses from a loader's worker to a GPU as a few large tensors.

The stock batch is a list of samples, each with tensors of its own. Each of those goes through shared memory, and then
to the device, by itself.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from mmengine.structures import BaseDataElement
from torch import Tensor
from torch.utils.data import default_collate

Place = tuple[str, ...]  # the names that lead to a tensor, as in ("gt_fields", "heatmaps")


def _tensors(element: BaseDataElement, above: Place = ()) -> Iterator[tuple[Place, Tensor]]:
    for name, value in element.items():
        if isinstance(value, Tensor):
            yield (*above, name), value
        elif isinstance(value, BaseDataElement):
            yield from _tensors(value, (*above, name))


def _owner(sample: BaseDataElement, place: Place) -> BaseDataElement:
    for name in place[:-1]:
        sample = getattr(sample, name)
    return sample


def _shallow_copy(element: BaseDataElement) -> BaseDataElement:
    twin = copy.copy(element)
    for name, value in vars(element).items():
        vars(twin)[name] = _shallow_copy(value) if isinstance(value, BaseDataElement) else value
        if isinstance(value, set):  # the names of its fields
            vars(twin)[name] = set(value)
    return twin


class StackedSamples(BaseDataElement):
    """Data samples whose tensors are stacked. A data preprocessor's `to` turns it into the usual list."""

    def __init__(self, samples: Sequence[BaseDataElement], stacks: dict[Place, Tensor]) -> None:
        super().__init__()
        self.__dict__.update(samples=samples, stacks=stacks)  # not as fields, which the base class would walk through

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> Any:
        sample = _shallow_copy(self.samples[index])
        for place, stack in self.stacks.items():
            BaseDataElement.__setattr__(_owner(sample, place), place[-1], stack[index])
        return sample

    def pin_memory(self) -> "StackedSamples":
        return StackedSamples(self.samples, {place: stack.pin_memory() for place, stack in self.stacks.items()})

    def to(self, device: Any, **_: Any) -> list:
        stacks = {place: stack.to(device, non_blocking=True) for place, stack in self.stacks.items()}
        moved = StackedSamples(self.samples, stacks)
        return [moved[index] for index in range(len(moved))]


def _stacked_pictures(pictures: Sequence[Tensor]) -> Tensor:
    """(B, 3, H, W) in channels-last memory, as both the pictures and our network are laid out."""
    return default_collate([picture.permute(1, 2, 0) for picture in pictures]).permute(0, 3, 1, 2)


@FUNCTIONS.register_module()
def stacked_collate(batch: Sequence[dict]) -> dict:
    """A `collate_fn` for pose training. A batch whose samples differ in shape stays a stock one."""
    samples, pictures = [item["data_samples"] for item in batch], [item["inputs"] for item in batch]
    tensors = [dict(_tensors(sample)) for sample in samples]
    shapes = [
        (picture.shape, {place: tensor.shape for place, tensor in own.items()})
        for picture, own in zip(pictures, tensors, strict=True)
    ]
    if pictures[0].ndim != 3 or any(own != shapes[0] for own in shapes):
        return pseudo_collate(batch)
    stacks = {place: default_collate([own[place] for own in tensors]) for place in tensors[0]}
    for sample in samples:
        for place in stacks:
            delattr(_owner(sample, place), place[-1])
    return {"inputs": _stacked_pictures(pictures), "data_samples": StackedSamples(samples, stacks)}
