"""COCO's segmentations as a map of who is at each pixel."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.errors import InputError
from crowdmesh.readers.documents import numbers, typed
from crowdmesh.readers.keypoints import ImageRecord

_Patch = tuple[tuple[slice, slice], Bools]


class _RunLengths(Struct):
    size: tuple[Annotated[int, Meta(gt=0)], Annotated[int, Meta(gt=0)]]
    counts: list[int] | str


def person_map(record: ImageRecord, size: tuple[int, int]) -> Ints:
    """(height, width) of rows of `record.observations`, and -1 for the background.

    `size` is the map's width and height. It may differ from the photo's only if the record states that. Where people
    overlap, the smaller shows.
    """
    source = f"{record.source}, segmentation in image {record.name or record.image_id}"
    full_size = record.size or size
    # The centres of the map's columns and rows, in the photo's pixels.
    x, y = ((np.arange(count) + 0.5) * full / count for count, full in zip(size, full_size, strict=True))
    patches: dict[int, list[_Patch]] = {}
    for person, outline in enumerate(record.segmentations):
        if isinstance(outline, dict):
            patches[person] = [_runs_patch(typed(outline, _RunLengths, source), x, y, full_size, source)]
        elif outline:
            polygons = [numbers(corners, "polygon", source) for corners in typed(outline, list[list[float]], source)]
            if any(len(corners) % 2 for corners in polygons):
                raise InputError(source, "a polygon has an odd count of numbers")
            patches[person] = [_polygon_patch(corners.reshape(-1, 2), x, y) for corners in polygons if len(corners)]
    people = np.full(size[::-1], -1, dtype=np.int32)
    for person in sorted(patches, key=lambda person: -sum(int(inside.sum()) for _, inside in patches[person])):
        for window, inside in patches[person]:
            people[window][inside] = person
    return people


def _span(centres: Floats, low: float, high: float) -> slice:
    return slice(*np.searchsorted(centres, [low, high]))


def _polygon_patch(corners: Floats, x: Floats, y: Floats) -> _Patch:
    """A pixel is inside if an odd number of edges pass to the left of its centre."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    columns, rows = _span(x, low[0], high[0]), _span(y, low[1], high[1])
    x, y = x[columns], y[rows]
    ends = np.roll(corners, 1, axis=0)
    row, edge = np.nonzero((corners[:, 1] <= y[:, None]) != (ends[:, 1] <= y[:, None]))
    start, step = corners[edge], (ends - corners)[edge]
    crossing = start[:, 0] + (y[row] - start[:, 1]) * step[:, 0] / step[:, 1]
    flips = np.zeros((len(y), len(x) + 1), dtype=bool)
    np.logical_xor.at(flips, (row, np.searchsorted(x, crossing)), True)
    return (rows, columns), np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def _runs_patch(runs: _RunLengths, x: Floats, y: Floats, full_size: tuple[int, int], source: str) -> _Patch:
    """Runs go down the columns, and the first is background."""
    width, height = full_size
    counts = _unpacked(runs.counts) if isinstance(runs.counts, str) else runs.counts
    if runs.size != (height, width) or sum(counts) != width * height or min(counts) < 0:
        raise InputError(source, f"size and counts do not cover an image of {width}×{height} pixels")
    ends = np.cumsum(counts)
    columns = _span(x, ends[0] // height, ends[len(ends) // 2 * 2 - 1] // height + 1)
    pixel = x[columns].astype(int) * height + y.astype(int)[:, None]
    return (slice(None), columns), np.searchsorted(ends, pixel, side="right") % 2 == 1


def _unpacked(text: str) -> list[int]:
    """Counts are signed, five bits a character. From the fourth on, each is the change from the one two before."""
    counts: list[int] = []
    value = bits = 0
    for character in text:
        more, digit = divmod(ord(character) - ord("0"), 32)
        value += digit << bits
        bits += 5
        if not more:
            value -= (digit >= 16) << bits
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
