"""A pool of threads that an application may use from any of its own threads, at any time."""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any

import psutil

# Numba imports SciPy, and SciPy imports this module. That fails after the main thread has ended, because the module can
# then no longer register its clean-up. So it is imported now, and without the clean-up if it is too late already.
try:
    import concurrent.futures.thread
except RuntimeError:
    from unittest.mock import patch

    with patch.object(threading, "_register_atexit"):
        import concurrent.futures.thread  # noqa: F401


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)


def _serve(tasks: SimpleQueue) -> None:
    while task := tasks.get():
        future, work = task
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        del task, future, work  # or an idle thread would keep the pool's owner alive


class Workers(Executor):
    """Like `ThreadPoolExecutor`, which refuses all work once the main thread has ended, although other threads go on.

    The threads end when the pool is no longer referenced. They do not keep the program alive, so wait for each result.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._tasks: SimpleQueue = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=_serve, args=(self._tasks,), daemon=True).start()
            weakref.finalize(self, self._tasks.put, None)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        future: Future = Future()
        self._tasks.put((future, partial(function, *arguments, **keywords)))
        return future

    def map_all_but_a_lone_one(self, on_one_core: Callable, on_all_cores: Callable, items: Sequence | Any) -> list:
        """Gives each item a core. If one item would be left to run by itself at the end, it gets all the cores."""
        shared = len(items) - (len(items) % self._count == 1)
        return [*self.map(on_one_core, items[:shared]), *map(on_all_cores, items[shared:])]


_this_thread = threading.local()


def start_sharing_cores() -> None:
    """Says that the calling thread is one of as many as there are cores, so its work should use no further threads."""
    _this_thread.is_sharing_cores = True


def is_sharing_cores() -> bool:
    return getattr(_this_thread, "is_sharing_cores", False)
