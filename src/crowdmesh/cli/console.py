"""What the commands print."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_RATE_SECONDS = 600
"""The time left goes by the rate over so long. A cluster reports a video's frames a whole part at a time."""


def say(line: object) -> None:
    print(_printable(line), flush=True)


def complain(line: object) -> None:
    print(f"crowdmesh: {_printable(line)}", file=sys.stderr, flush=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_printable, row))
    Console(markup=False).print(table)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function of a task's name, how much is done, and the total. Bars show if both streams are a terminal."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield lambda *_: None
        return
    from rich import progress as rich
    from rich.console import Console

    name = rich.TextColumn("{task.description}", markup=False)
    columns = rich.SpinnerColumn(), name, *rich.Progress.get_default_columns()[1:], rich.MofNCompleteColumn()
    console, tasks, lock = Console(stderr=True, soft_wrap=True), dict[str, rich.TaskID](), threading.Lock()

    def show(task: str, done: int, total: int) -> None:
        with lock:
            if task not in tasks:
                tasks[task] = bars.add_task(_printable(task), total=total, completed=done)
            bars.update(tasks[task], completed=done)
            if done >= total:
                bars.remove_task(tasks.pop(task))

    with rich.Progress(*columns, console=console, transient=True, speed_estimate_period=_RATE_SECONDS) as bars:
        yield show


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Show a bar while `items` are drawn."""
    with progress_bars() as show:
        show(description, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            show(description, done, total)


def _printable(line: object) -> str:
    """One line, in which a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(line))
