"""Work that releases the interpreter's lock, spread over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_MAX_THREADS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """As many as `OMP_NUM_THREADS` says, if it is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(int(asked) if asked.isdecimal() and int(asked) else cores, _MAX_THREADS)


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(work, items))


def each_on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Items are drawn only a little ahead of their turn, so that a progress bar over them tells the truth."""
    remaining = iter(items)
    while chunk := list(islice(remaining, 16 * core_count())):
        yield from on_all_cores(work, chunk)


_thread_pools = cache(ThreadpoolController)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our matrices are small. After each, BLAS's idle threads would spin on the cores that the models need."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
