"""Works ahead on other threads, and still gives the results in their order."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import Any

from mmgp.predict.sources.inputs import Input, results_then_failures
from mmgp.threads import Workers, start_sharing_cores

_FRAMES_AHEAD = 3
_INPUTS_AHEAD = 2  # for each thread, so that one slow input holds the others up less
_END = object()


class _Producer:
    """Runs a generator on a worker's thread. Iterating gives its values, and raises what it has raised.

    Args:
        room: The most values that wait to be taken.
    """

    def __init__(self, values: Callable[[], Any], workers: Workers, room: int = 2**62) -> None:
        self._waiting: SimpleQueue = SimpleQueue()
        self._room = threading.Semaphore(room)
        self._is_stopped = False
        self._process, self._thread = os.getpid(), 0
        self._work = workers.submit(self._produce, values)
        atexit.register(self.close)  # a program must not end while a thread is inside a runtime or a decoder

    def _produce(self, values: Callable[[], Any]) -> None:
        self._thread = threading.get_ident()
        try:
            with closing(values()) as generator:
                for value in generator:
                    self._waiting.put(value)
                    self._room.acquire()
                    if self._is_stopped:
                        return
        finally:
            self._waiting.put(_END)

    def __iter__(self) -> Iterator[Any]:
        while (value := self._waiting.get()) is not _END:
            self._room.release()
            yield value
        self._work.result()

    def stop(self) -> None:
        """Makes it end after the value that it is working on."""
        self._is_stopped = True
        self._room.release()
        self._work.cancel()

    def close(self) -> None:
        """Stops it, and waits until its generator has finished its files."""
        atexit.unregister(self.close)
        self.stop()
        # A forked child has no such thread, and the garbage collector may call this on that very thread.
        if self._process == os.getpid() and self._thread != threading.get_ident() and not self._work.done():
            wait([self._work])


def read_ahead[T](values: Callable[[], Generator[T]]) -> Iterator[T]:
    """Yields what that generator does, while another thread makes the next few values."""
    with closing(_Producer(values, Workers(1), _FRAMES_AHEAD)) as producer:
        yield from producer


def are_several_files(inputs: Sequence[Input]) -> bool:
    return len(inputs) > 1 and all(item.path and not item.live for item in inputs)


def has_namesakes(inputs: Sequence[Input]) -> bool:
    """The drawings of namesakes get numbers in the order in which they are written, so they must be taken in turn."""
    return len({os.path.splitext(item.name)[0].casefold() for item in inputs}) < len(inputs)


def results_on_all_cores(
    inputs: Sequence[Input],
    results: Callable[[Input], Iterable[Any]],
    threads: int,
    then: Callable[[Input, Iterable[Any]], Iterable[Any]] = lambda _, own: own,
) -> Generator[Any]:
    """Like `results_then_failures`, with one input on each of so many threads. `results` is a generator function.

    `then` takes each input with its results in the caller's thread, in their order, and gives what is yielded.
    """
    workers, upcoming, started = Workers(threads), iter(inputs), deque[_Producer]()

    def on_one_core(item: Input) -> Iterable[Any]:
        if len(inputs) >= threads:
            start_sharing_cores()
        return results(item)

    def in_turn(item: Input) -> Iterator[Any]:
        for later in islice(upcoming, _INPUTS_AHEAD * threads - len(started)):
            started.append(_Producer(partial(on_one_core, later), workers))
        with closing(started.popleft()) as producer:
            yield from then(item, producer)

    try:
        yield from results_then_failures(inputs, in_turn)
    finally:
        for producer in started:
            producer.stop()
        for producer in started:
            producer.close()
