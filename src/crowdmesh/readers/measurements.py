"""What users measured on site: control points, and distances on the ground."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_CONTROL_POINTS
from crowdmesh.readers.documents import numbers, shaped
from crowdmesh.readers.tables import read_table
from crowdmesh.scene.constraints import ControlPoints, KnownDistance


def as_control_points(given: Any) -> ControlPoints:
    """From a CSV file, or from rows of u, v, x, y and optionally z."""
    if isinstance(given, str | os.PathLike):
        table = read_table(Path(given), "uvxy", "z", MAX_CONTROL_POINTS)
        rows, source = table.numbers(*"uvxy", *"z" * any(table.text("z") or ())), str(given)
        labels = table.text("name", "id", "point", "label") or [""] * len(rows)
        names = [f"point {label}" if label else f"line {line}" for label, line in zip(labels, table.lines, strict=True)]
    else:
        rows, source = shaped(given, "the array", ("N", "4 or 5"), "control points"), "control points"
        if rows.shape[1] not in (4, 5) or len(rows) > MAX_CONTROL_POINTS:
            raise InputError(source, f"give up to {MAX_CONTROL_POINTS} rows of u, v, x, y and optionally z")
        names = [f"row {row}" for row in range(len(rows))]
    return ControlPoints(tuple(names), rows[:, :2], np.c_[rows[:, 2:], np.zeros(len(rows))][:, :3], source)


def as_distances(given: Sequence[Any]) -> tuple[KnownDistance, ...]:
    """From one or several of `U1,V1,U2,V2=METRES`, as text or as five numbers."""
    single = isinstance(given, str) or (len(given) and isinstance(given[0], int | float | np.number))
    return tuple(_distance(one) for one in ([given] if single else given))


def _distance(given: Any) -> KnownDistance:
    wrong = InputError("known distance", f"{given!r} is not U1,V1,U2,V2=METRES, such as 410,900,1220,880=7.32")
    if isinstance(given, str):
        pixels, _, metres = given.partition("=")
        given = [*pixels.split(","), metres]
    try:
        values = numbers(given, "", "").reshape(5)
    except ValueError:
        raise wrong from None
    return KnownDistance(values[:4].reshape(2, 2), float(values[4]))
