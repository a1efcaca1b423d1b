"""Tables as CSV, and a photo's `people.csv`: a row for each person, in the world frame."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats
from crowdmesh.measures.paths import Columns
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.storage import valid_text

FIRST_COLUMNS = (
    *("person", "image", "x_m", "y_m", "z_m", "distance_m", "distance_std_m", "height_m", "height_std_m", "facing_deg"),
    *("nearest_person", "nearest_m", "support", "group", "score", "has_keypoints"),
    *("box_x0", "box_y0", "box_x1", "box_y1"),
)
"""Those of the first release, which keep their places."""
LATER_COLUMNS = ("id", "elevation_m", "nearest_std_m")
COLUMNS = FIRST_COLUMNS + LATER_COLUMNS
_DECIMALS = {"box_": 1, "_deg": 1, "time_s": 5, "fine_": 5, "density": 6}
# Where spreadsheets split at semicolons or tabs, a cell can also start inside a name.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_text(name: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would take for a formula."""
    return _FORMULA_START.sub(r"\1'", name)


def people_rows(reconstruction: Reconstruction) -> list[tuple[Any, ...]]:
    """The values of `COLUMNS` for each person. Lengths are rounded to millimetres."""
    places, count = reconstruction.places, len(reconstruction.places)
    lengths = [
        *reconstruction.to_world.apply(places.position).T,
        np.linalg.norm(places.position, axis=1),
        places.distance_std,
        reconstruction.bodies.height,
        places.height_std,
    ]
    *nearest, nearest_std = _nearest_neighbours(reconstruction)
    elevation = reconstruction.elevation()
    columns = [
        reconstruction.numbers.tolist(),
        [reconstruction.image] * count,
        *(_rounded(length, 3) for length in lengths),
        (reconstruction.facing().round(1) % 360).round(1).tolist(),
        *nearest,
        [SUPPORTS[support] for support in places.support],
        reconstruction.groups.tolist(),
        _rounded(reconstruction.scores, 3),
        reconstruction.has_keypoints.astype(int).tolist(),
        *_rounded(reconstruction.boxes.T, 1),
        reconstruction.ids,
        [None] * count if elevation is None else _rounded(elevation, 3),
        nearest_std,
    ]
    return list(zip(*columns, strict=True))


def people_table(scenes: Iterable[Reconstruction]) -> dict[str, list[Any]]:
    rows = [row for scene in scenes for row in people_rows(scene)]
    return {name: [row[index] for row in rows] for index, name in enumerate(COLUMNS)}


def encode_people(reconstruction: Reconstruction) -> bytes:
    rows = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in people_rows(reconstruction))
    return encode_table([COLUMNS, *rows])


def encode_table(rows: Iterable[Sequence[object]]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    text = stream.getvalue()
    # Without a byte-order mark Excel garbles names in other scripts.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def rounded_columns(table: Columns) -> Columns:
    """Lengths to millimetres, and the rest as finely as suits its unit."""

    def rounded(name: str, values: Floats) -> Floats:
        decimals = next((count for part, count in _DECIMALS.items() if part in name), 3)
        return values.round(decimals) + 0.0

    return {name: rounded(name, values) if values.dtype.kind == "f" else values for name, values in table.items()}


def encode_columns(table: Columns) -> bytes:
    """NaN is an empty cell."""

    def cell(value: Any) -> Any:
        return as_text(valid_text(value)) if isinstance(value, str) else None if value != value else value

    columns = (map(cell, values.tolist()) for values in rounded_columns(table).values())
    return encode_table([list(table), *zip(*columns, strict=True)])


def encode_numbers(table: Columns, separator: bytes = b",") -> bytes:
    """The rows of a table of finite numbers and our own plain words. A JSON encoder prints them fastest."""
    rows = zip(*(values.tolist() for values in rounded_columns(table).values()), strict=True)
    return msgspec.json.Encoder().encode_lines(rows).translate(bytes.maketrans(b",", separator), delete=b'[]"')


def _nearest_neighbours(reconstruction: Reconstruction) -> list[list[Any]]:
    """Each person's nearest other person, the distance and its uncertainty; None for someone alone."""
    places, rows = reconstruction.places, np.arange(len(reconstruction.places))
    if len(places) < 2:
        return [[None] * len(places)] * 3
    gaps, found = KDTree(places.position).query(places.position, k=2)
    # Of two people at one point, either can come first.
    others = np.where(found[:, 1] == rows, found[:, 0], found[:, 1])
    return [reconstruction.numbers[others].tolist(), _rounded(gaps[:, 1], 3), _rounded(places.gap_std(rows, others), 3)]


def _rounded(values: Floats, decimals: int) -> list[Any]:
    # Adding zero turns -0.0 into 0.0.
    rounded: list[Any] = (values.astype(float).round(decimals) + 0.0).tolist()
    return rounded
