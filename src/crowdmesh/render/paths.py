"""The plan of a shot: everyone's path to scale, a table of people, and their number over time."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels
from crowdmesh.render.canvas import MUTED, WHITE, Canvas, place_badges
from crowdmesh.render.curves import draw_over_time
from crowdmesh.render.overhead import PAGE_WIDTH, Overhead
from crowdmesh.render.palette import colours_of
from crowdmesh.render.panels import CROWD
from crowdmesh.render.plan import ABOVE_SIZE, ABOVE_TOP, COLUMN, RIGHT, count_of_people, head_column

_HEIGHT, _CHART_TOP, _CHART_HEIGHT = 980, 752, 190
_FIRST_ROW, _ROW_HEIGHTS = ABOVE_TOP + 28, (19, 27)
_LEAST_STEP_PX = 4
_MOST_INK = 0.12
"""The share of the drawing that paths may cover before they are made thinner, and then paler."""


class PathsPlan:
    """`people` has the columns of `people.csv`. Their paths are added a piece at a time."""

    def __init__(self, overhead: Overhead, people: Mapping[str, Any]) -> None:
        self._overhead, self._people, ids = overhead, people, people["id"]
        self._colours = colours_of(np.arange(ids.max(initial=0) + 1))
        self._headings = np.zeros((len(self._colours), 2))
        room = _MOST_INK * np.prod(ABOVE_SIZE) / max(people["path_m"].sum() * overhead.pixels_per_metre, 1)
        self._width, self._opacity = float(np.clip(room, 1, 2.5)), float(np.clip(np.sqrt(room), 0.15, 1))

    def add(self, ids: Ints, starts: Floats, ends: Floats, travelled: Floats, inferred: Bools) -> None:
        """Steps from `starts` to `ends` (N, 2), by id and then by frame."""
        overhead = self._overhead
        starts, ends = overhead.at(starts), overhead.at(ends)
        marks = np.diff(travelled * overhead.pixels_per_metre // _LEAST_STEP_PX, prepend=0) != 0
        for first, stop in pairwise([*np.flatnonzero(np.diff(2 * ids + inferred, prepend=-1)), len(ids)]):
            points = np.vstack([starts[first], ends[first : stop - 1][marks[first : stop - 1]], ends[stop - 1]])
            opacity = self._opacity * (0.35 if inferred[first] else 1)
            overhead.canvas.line(points, self._colours[ids[first]], self._width, opacity)
            self._headings[ids[first]] = points[-1] - points[max(len(points) - 4, 0)]

    def page(self, starts: Floats, ends: Floats) -> Pixels:
        """`starts` and `ends` (P, 2) are those of each of `people`."""
        overhead, ids = self._overhead, self._people["id"]
        starts, ends, colours = overhead.at(starts), overhead.at(ends), self._colours[ids]
        marked = np.arange(len(ids) if len(ids) <= CROWD else 0)
        moves = self._people["path_m"] * overhead.pixels_per_metre > 3 * _LEAST_STEP_PX
        for row in np.flatnonzero(~moves):
            overhead.canvas.disc(ends[row], 2.5 if len(ids) > CROWD else 5, colours[row])
        for row in marked[moves[marked]]:
            overhead.canvas.disc(starts[row], 4.5, colours[row])
            overhead.canvas.disc(starts[row], 2.5, WHITE)
            overhead.arrow_head(ends[row], self._headings[ids[row]], colours[row], 14)
        drawing, size = overhead.finished(), 21 if len(ids) <= 12 else 16
        angles = np.radians([-30, 210, 30, 150, -90, 90])
        choices = ends[marked, None] + (size + 2) * np.stack([np.cos(angles), 0.8 * np.sin(angles)], axis=-1)
        place_badges(drawing, size, choices, colours[marked], ends[marked], ids[marked])

        note = "Paths run from ring to arrow, and are pale where hidden" if len(marked) else ""
        page = overhead.page(drawing.pixels(), "Paths from above", note, _HEIGHT)
        self._table(page)
        page.paste(self._chart(), 2, _CHART_TOP)
        return page.pixels()

    def _listed(self) -> Ints:
        """The rows that fit in the table: all, or else those longest in view."""
        room, seconds = _rows_that_fit(), self._people["in_view_s"]
        return np.sort(np.argsort(-seconds, kind="stable")[: room if len(seconds) <= room else room - 1])

    def _table(self, page: Canvas) -> None:
        people, count, listed = self._people, len(self._people["id"]), self._listed()
        head_column(page, count_of_people(count))
        columns = [
            (COLUMN + 112, "in view, s", "in_view_s", 1),
            (COLUMN + 184, "path, m", "path_m", 1),
            (COLUMN + 274, "speed, m/s", "mean_speed_m_s", 2),
            (RIGHT, "height, m", "height_m", 2),
        ]
        for x, title, _, _ in columns if count else ():
            page.text((x, ABOVE_TOP + 16), title, 13, MUTED, "rm")
        height = min(_rows_that_fit() * _ROW_HEIGHTS[0] // max(len(listed), 1), _ROW_HEIGHTS[1])
        for place, row in enumerate(listed):
            y, person = _FIRST_ROW + (place + 0.5) * height, int(people["id"][row])
            page.badge((COLUMN + 18, y), person, self._colours[person], min(height - 1, 22))
            for x, _, name, decimals in columns:
                page.text((x, y), f"{people[name][row]:.{decimals}f}", 15, anchor="rm")
        if rest := count - len(listed):
            y = _FIRST_ROW + (len(listed) + 0.5) * height
            page.text((COLUMN + 4, y), f"and {rest:,} more, none of them longer in view", 13, MUTED)

    def _chart(self) -> Pixels:
        shot, people = self._overhead.shot, self._people
        frames = np.arange(shot.start, shot.stop)
        came = np.searchsorted(np.sort(people["first_frame"]), frames, side="right")
        present = came - np.searchsorted(np.sort(people["last_frame"]), frames)
        times, size = self._overhead.video.times[frames], (PAGE_WIDTH - 8, _CHART_HEIGHT)
        return draw_over_time("People in view", times, present.astype(int), self._colours[0], size)


def _rows_that_fit() -> int:
    return (ABOVE_TOP + ABOVE_SIZE[1] - _FIRST_ROW) // _ROW_HEIGHTS[0]
