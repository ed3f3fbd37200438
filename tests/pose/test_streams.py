"""Checks with stand-ins for CUDA's streams that a recorded forward pass has no race between its branches."""

from contextlib import contextmanager
from functools import cache

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmgp.pose import ACWHRNet
from mmgp.pose.layers import streams


class Stream:
    device = "cuda"

    def __init__(self):
        self.finished = set()  # the storages that are sure to be written when this stream's next kernel starts

    def wait_stream(self, other):
        self.finished |= other.finished


def storages(tensors):
    return {one.untyped_storage().data_ptr() for one in tree_leaves(tensors) if isinstance(one, torch.Tensor)}


class RaceFinder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.current, self.keepers, self.races = Stream(), {}, []
        self.results = []  # they stay alive, so that no two have the same address

    @contextmanager
    def on(self, stream):
        before, self.current = self.current, stream
        yield
        self.current = before

    def keep_for(self, tensor, stream):
        self.keepers.get(tensor.untyped_storage().data_ptr(), set()).add(stream)

    def __torch_dispatch__(self, operation, _types, arguments=(), options=None):
        for storage in storages(arguments) & self.keepers.keys():
            if storage not in self.current.finished or self.current not in self.keepers[storage]:
                self.races.append(operation)
        self.results.append(result := operation(*arguments, **(options or {})))
        for storage in storages(result) - storages(arguments):
            self.keepers[storage] = {self.current}
            self.current.finished.add(storage)
        return result


@pytest.mark.usefixtures("shallow")
@pytest.mark.parametrize(("with_cp", "count"), [(False, 4), (True, 1)])
def test_a_stream_reads_only_what_is_written_and_kept_for_it(with_cp, count, monkeypatch):
    network, batch, finder = ACWHRNet(with_cp=with_cp), torch.randn(2, 3, 64, 64), RaceFinder()
    with torch.autocast("cpu", torch.bfloat16):
        expected = network(batch)
    monkeypatch.setattr(streams, "_stream_of", cache(lambda _branch, _device: Stream()))
    monkeypatch.setattr(streams, "_is_recording", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: finder.current)
    monkeypatch.setattr(torch.cuda, "stream", finder.on)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: finder.keep_for(tensor, stream))
    with torch.autocast("cpu", torch.bfloat16), finder:
        found = network(batch)
    assert finder.races == []
    assert len(set().union(*finder.keepers.values())) == count
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
