"""Running a collection, with a line for each photo."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import typer

from crowdmesh.cli.console import complain, say, with_progress
from crowdmesh.errors import InputError

if TYPE_CHECKING:
    from crowdmesh.batch.collection import Collection


def report(
    collection: Collection,
    force: bool,
    ray_address: str | None,
    title: str = "Reconstructing",
    done_word: str = "reconstructed",
    gather_always: bool = False,
) -> None:
    """Exits with status 1 if anything failed."""
    counts: Counter[str] = Counter()
    for outcome in with_progress(collection.run(force, ray_address), len(collection), title):
        if outcome.error:
            complain(_about(str(outcome.source), outcome.error))
        elif outcome.summary or len(collection) == 1:
            say(f"{outcome.source} -> {outcome.folder}: {outcome.summary or 'already done (--force redoes it)'}")
        counts["failed" if outcome.error else done_word if outcome.summary else "already done"] += 1
    if len(collection) > 1:
        say(f"{len(collection)} photos: {', '.join(f'{count} {what}' for what, count in sorted(counts.items()))}")
    for gathered in collection.gather(gather_always):
        if isinstance(gathered, InputError):
            complain(gathered)
            counts["failed"] += 1
        else:
            say(f"All results: {gathered}")
    if counts["failed"]:
        raise typer.Exit(1)


def _about(source: str, error: Exception) -> str:
    if not isinstance(error, InputError):
        return f"{source}: failed with {type(error).__name__}: {' '.join(str(error).split())}"
    return str(error) if error.args[0] == source else f"{source}: {error}"
