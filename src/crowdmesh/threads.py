"""Work that releases the interpreter's lock, spread over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_MAX_THREADS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """On as many threads as `OMP_NUM_THREADS` says, if it is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(min(int(asked) if asked.isdecimal() and int(asked) else cores, _MAX_THREADS)) as pool:
        return list(pool.map(work, items))
