"""Running a collection, with a line for each photo or video."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import typer

from crowdmesh.cli.console import complain, progress_bars, say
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
    media, total = Counter(source.medium for source in collection.sources), len(collection.sources)
    with progress_bars() as show:
        count_done = show if total > 1 or media["photo"] else lambda *_: None  # One video has its own bars.
        count_done(title, 0, total)
        for outcome in collection.run(force, ray_address, show):
            if outcome.error:
                complain(_about(str(outcome.source), outcome.error))
            elif outcome.summary or total == 1:
                say(f"{outcome.source} -> {outcome.folder}: {outcome.summary or 'already done (--force redoes it)'}")
            counts["failed" if outcome.error else done_word if outcome.summary else "already done"] += 1
            count_done(title, counts.total(), total)
    if total > 1:
        inputs = " and ".join(f"{count} {medium}{'s' * (count > 1)}" for medium, count in sorted(media.items()))
        say(f"{inputs}: {', '.join(f'{count} {what}' for what, count in sorted(counts.items()))}")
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
