"""`measure`: one pass over a shot's paths, for all of its lines and areas."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.polygons import contains, distance_to, edges
from crowdmesh.measures.areas import AreaCounter, CellCounter
from crowdmesh.measures.lines import DIRECTIONS, Crossings, LineCounter
from crowdmesh.measures.paths import Columns, frame_seconds, id_count, peopled_shots, ratio, steps
from crowdmesh.readers.shapes import as_areas, as_lines
from crowdmesh.scene.overhead import has_z_up
from crowdmesh.scene.video import VideoReconstruction

_LEAST_REACH_METRES = 10.0
_MOST_LISTED_SHOTS = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    """Of one shot. `pandas.DataFrame` takes each table. Those of lines, or of areas, are empty if none was given."""

    video: VideoReconstruction
    shot: int
    lines: dict[str, Floats]
    """The ends (2, 2) of each, by name."""
    areas: dict[str, Floats]
    """The corners (P, 2) of each, by name."""
    line_totals: Columns
    crossings: Columns
    area_totals: Columns
    occupancy: Columns
    """A row for each area and frame."""
    dwell: Columns
    """A row for each area, and each person who was in it."""
    heatmap: Columns
    """A row for each square of ground that someone was in."""


def measure(
    video: VideoReconstruction, lines: Any = (), areas: Any = (), shot: int | None = None, margin: float = 0.3
) -> Measures:
    """Crossings of lines, and count, density, speed and dwell time in areas, in metres in the world frame.

    Args:
        video: From `reconstruct` or `load`.
        lines: A list, or a dict by name. Each is x0, y0, x1, y1, or a CSV file with those columns.
        areas: Likewise. Each is a rectangle x0, y0, x1, y1, a polygon's corners, or a CSV file with columns x and y.
        shot: Its number from 0. It is needed if several shots have people, since each has its own world frame.
        margin: Crossings to and fro cancel until the person has been this many metres from the line.

    Raises:
        InputError: An argument cannot be used, or a line or an area is nowhere near anyone.
    """
    lines, areas, index = as_lines(lines), as_areas(areas), _choose_shot(video, shot)
    if not 0 <= margin < np.inf:
        raise InputError("margin", "must be 0 or more metres")
    chosen, count = video.shots[index], id_count(video)
    if not has_z_up(chosen):
        _log.warning("the z of your frame is not up, so x and y are those of plan.png, on the ground under the camera")
    at_lines = {name: LineCounter(line, margin, video.times, count) for name, line in lines.items()}
    in_areas = {name: AreaCounter(polygon, video.times, count) for name, polygon in areas.items()}
    cells = CellCounter()
    counters: list[LineCounter | AreaCounter | CellCounter] = [*at_lines.values(), *in_areas.values(), cells]
    for rows in steps(video, chosen):
        for counter in counters:
            counter.add(rows)

    duration = float(frame_seconds(video)[chosen.start : chosen.stop].sum())
    heatmap = cells.table(duration)
    for name, shape in (*lines.items(), *areas.items()):
        _require_near(name, shape, np.c_[heatmap["x_m"], heatmap["y_m"]])
    crossings = {name: counter.crossings() for name, counter in at_lines.items()}
    return Measures(
        video,
        index,
        lines,
        areas,
        line_totals=_stacked("line", {name: _totals(lines[name], each, duration) for name, each in crossings.items()}),
        crossings=_stacked("line", {name: _listed(each) for name, each in crossings.items()}),
        area_totals=_stacked("area", {name: each.totals(duration) for name, each in in_areas.items()}),
        occupancy=_stacked("area", {name: each.by_frame(chosen.start, chosen.stop) for name, each in in_areas.items()}),
        dwell=_stacked("area", {name: each.by_person() for name, each in in_areas.items()}),
        heatmap=heatmap,
    )


def _choose_shot(video: VideoReconstruction, shot: int | None) -> int:
    if shot is not None:
        if shot not in range(len(video.shots)):
            raise InputError("shot", f"{shot!r} is not one of the video's, which are 0 to {len(video.shots) - 1}")
        return int(shot)
    if len(peopled := peopled_shots(video) or [0]) > 1:
        starts = [f"{index} (from {video.times[video.shots[index].start]:.1f} s)" for index in peopled]
        listed = ", ".join(starts[:_MOST_LISTED_SHOTS]) + ", ..." * (len(starts) > _MOST_LISTED_SHOTS)
        raise InputError("shot", f"the video has cuts, and each shot has its own world frame; choose one of {listed}")
    return peopled[0]


def _require_near(name: str, shape: Floats, visited: Floats) -> None:
    """Near is within the width of the ground that people cover."""
    if not len(visited):
        return
    (x0, y0), (x1, y1) = visited.min(axis=0), visited.max(axis=0)
    reach = max(np.hypot(x1 - x0, y1 - y0), _LEAST_REACH_METRES)
    advice = (
        f"people move within x {x0:.1f} to {x1:.1f} and y {y0:.1f} to {y1:.1f}. "
        "Give metres in the world frame, as plan.png shows them, not pixels"
    )
    gap = min(distance_to(edge, visited).min() for edge in edges(shape))
    if gap > reach and not contains(shape, visited).any():
        raise InputError(name, f"is {gap:,.0f} m from the nearest path; {advice}")
    if (width := np.ptp(shape, axis=0).max()) > 10 * reach:
        _log.warning("%r is %s m across, but %s", name, f"{width:,.0f}", advice)


def _totals(line: Floats, crossings: Crossings, duration: float) -> dict[str, float]:
    return {
        **dict(zip(("x0_m", "y0_m", "x1_m", "y1_m"), line.ravel(), strict=True)),
        **dict(zip(DIRECTIONS, np.bincount(crossings.to_left, minlength=2), strict=True)),
        "people": len(np.unique(crossings.ids)),
        "per_minute": 60 * len(crossings) / duration,
        "mean_speed_m_s": float(ratio(crossings.speed.sum(), len(crossings))),
    }


def _listed(crossings: Crossings) -> Columns:
    return {
        "id": crossings.ids,
        "frame": crossings.frames,
        "time_s": crossings.times,
        "direction": np.take(DIRECTIONS, crossings.to_left),
        "x_m": crossings.points[:, 0],
        "y_m": crossings.points[:, 1],
        "speed_m_s": crossings.speed,
    }


def _stacked(key: str, tables: Mapping[str, Mapping[str, Any]]) -> Columns:
    """Tables, or single rows, one under the other, with their names in a first column."""
    named = [{key: np.full(np.shape(next(iter(table.values()))), name), **table} for name, table in tables.items()]
    return {column: np.hstack([table[column] for table in named]) for column in (named[0] if named else ())}
