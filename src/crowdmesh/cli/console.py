"""What the commands print."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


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


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Show a bar while `items` are drawn, if both streams are a terminal."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

    columns = SpinnerColumn(), *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True) as progress:
        yield from progress.track(items, total, description=description)


def _printable(line: object) -> str:
    """One line, in which a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(line))
