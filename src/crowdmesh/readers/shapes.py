"""Lines and polygons, as numbers, as text or in a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.polygons import crosses_itself, polygon_area
from crowdmesh.readers.documents import numbers, read_json
from crowdmesh.readers.tables import read_table

CORNERS = ("x0", "y0", "x1", "y1")
_MOST_ROWS = 2000
_LEAST_SIZE = 1e-6


def file_named(given: Any) -> Path | None:
    """Text with commas is a list of numbers, unless a file has that name."""
    is_file = isinstance(given, str | os.PathLike) and ("," not in str(given) or os.path.lexists(given))
    return Path(given) if is_file else None


def read_points(given: Any, columns: Sequence[str], source: str, most_rows: int = _MOST_ROWS) -> Floats:
    """Numbers as they are, from text with commas, from a JSON file, or from these columns of a CSV file."""
    if path := file_named(given):
        is_json = path.suffix.lower() == ".json"
        given = read_json(path) if is_json else read_table(path, columns, (), most_rows).numbers(*columns)
    elif isinstance(given, str | os.PathLike):
        given = str(given).split(",")
    return numbers(given, "the list", source)


def as_polygon(points: Floats, source: str) -> Floats:
    """(P, 2), from its corners or from two opposite ones of a rectangle (4,)."""
    corners = points[[[0, 1], [2, 1], [2, 3], [0, 3]]] if points.shape == (4,) else points
    if corners.shape[1:] != (2,) or len(corners) < 3:
        raise InputError(source, "give X0,Y0,X1,Y1, or three or more corners of a polygon")
    return corners


def as_lines(given: Any) -> dict[str, Floats]:
    """The ends (2, 2) of each line, by name. A file has a line in each row."""
    lines = []
    for name, source, one in _each(given, "line"):
        ends = read_points(one, CORNERS, source)
        if ends.shape not in ((4,), (2, 2)) and not (file_named(one) and ends.shape[1:] == (4,) and len(ends)):
            raise InputError(source, "give X0,Y0,X1,Y1, or a file with those columns and a line in each row")
        for number, line in enumerate(ends.reshape(-1, 2, 2), 1):
            if np.linalg.norm(line[1] - line[0]) < _LEAST_SIZE:
                raise InputError(source, "both ends of the line are at one point")
            lines.append((f"{name} {number}" if ends.size > 4 else name, line))
    return _by_name(lines)


def as_areas(given: Any) -> dict[str, Floats]:
    """The corners (P, 2) of each area, by name."""
    areas = []
    for name, source, one in _each(given, "area"):
        corners = as_polygon(read_points(one, "xy", source), source)
        if len(corners) > _MOST_ROWS:
            raise InputError(source, f"has more than the limit of {_MOST_ROWS:,} corners")
        if crosses_itself(corners):
            raise InputError(source, "its edges cross; list the corners in order around the area")
        if polygon_area(corners) < _LEAST_SIZE:
            raise InputError(source, "has no area")
        areas.append((name, corners))
    return _by_name(areas)


def _each(given: Any, kind: str) -> Iterator[tuple[str, str, Any]]:
    """From one shape, a list or a dict: the name of each, what an error calls it, and the shape."""
    if isinstance(given, Mapping):
        yield from ((str(name), f"{kind} {name}", one) for name, one in given.items())
        return
    listed = [] if given is None else [given] if isinstance(given, str | os.PathLike | Real) else list(given)
    # A number or a point cannot be a whole shape, so it is part of the only one.
    first = np.array(listed[0], object) if listed else np.zeros(0)
    is_part = first.shape in ((), (2,)) and isinstance(first.flat[0], Real)
    for number, one in enumerate([listed] if is_part else listed, 1):
        path = file_named(one)
        yield path.stem if path else f"{kind} {number}", str(path or f"{kind} {number}"), one


def _by_name(shapes: Iterable[tuple[str, Floats]]) -> dict[str, Floats]:
    named: dict[str, Floats] = {}
    for name, shape in shapes:
        names = chain([name], (f"{name} ({number})" for number in count(2)))
        named[next(free for free in names if free not in named)] = shape
    return named
