"""`people.csv`: a row for each person, in the world frame."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction

COLUMNS = (
    *("person", "image", "x_m", "y_m", "z_m", "distance_m", "distance_std_m", "height_m", "height_std_m", "facing_deg"),
    *("nearest_person", "nearest_m", "support", "group", "score", "has_keypoints"),
    *("box_x0", "box_y0", "box_x1", "box_y1"),
)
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
    columns = [
        range(count),
        [as_text(reconstruction.image)] * count,
        *(_rounded(length, 3) for length in lengths),
        (_facing_degrees(reconstruction).round(1) % 360).round(1).tolist(),
        *_nearest_neighbours(places.position),
        [SUPPORTS[support] for support in places.support],
        reconstruction.groups.tolist(),
        _rounded(reconstruction.scores, 3),
        reconstruction.has_keypoints.astype(int).tolist(),
        *_rounded(reconstruction.boxes.T, 1),
    ]
    return list(zip(*columns, strict=True))


def encode_people(reconstruction: Reconstruction) -> bytes:
    return encode_table([COLUMNS, *people_rows(reconstruction)])


def encode_table(rows: Iterable[Sequence[object]]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    text = stream.getvalue()
    # Without a byte-order mark Excel garbles names in other scripts.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _facing_degrees(reconstruction: Reconstruction) -> Floats:
    """The bearing of each torso seen from above: 0 is along the world's y, and 90 along its x."""
    keypoints = reconstruction.to_world.apply(reconstruction.bodies.keypoints())
    left, right = (keypoints[:, keypoint_pair("shoulder")] + keypoints[:, keypoint_pair("hip")]).swapaxes(0, 1)
    rightward = (right - left).astype(float)
    bearings: Floats = np.degrees(np.arctan2(-rightward[:, 1], rightward[:, 0]))
    return bearings


def _nearest_neighbours(positions: Floats) -> tuple[list[Any], list[Any]]:
    """Each person's nearest other person and the distance; None for someone alone."""
    if len(positions) < 2:
        return [None] * len(positions), [None] * len(positions)
    gaps, found = KDTree(positions).query(positions, k=2)
    # Of two people at one point, either can come first.
    others = np.where(found[:, 1] == np.arange(len(positions)), found[:, 0], found[:, 1])
    return others.tolist(), _rounded(gaps[:, 1], 3)


def _rounded(values: Floats, decimals: int) -> list[Any]:
    # Adding zero turns -0.0 into 0.0.
    rounded: list[Any] = (values.astype(float).round(decimals) + 0.0).tolist()
    return rounded
