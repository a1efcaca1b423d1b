"""Who is in an area, frame by frame, and where on the ground people spend their time."""

from collections import Counter

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.polygons import contains, polygon_area
from crowdmesh.measures.paths import Columns, Steps, ratio, running_totals

CELL_METRES = 0.25


class AreaCounter:
    def __init__(self, polygon: Floats, times: Floats, id_count: int) -> None:
        self._polygon, self._times, self.size = polygon, times, polygon_area(polygon)
        self._count, self._speeds, self._dwells = np.zeros((3, len(times)))
        self._seconds, self._metres, self._left = np.zeros((3, id_count))
        self._entered, self._cut_short = np.full(id_count, np.inf), np.zeros(id_count, bool)

    def add(self, rows: Steps) -> None:
        rows = rows[contains(self._polygon, rows.position[:, :2])]
        np.add.at(self._count, rows.frames, 1.0)
        np.add.at(self._speeds, rows.frames, rows.speed)
        np.add.at(self._dwells, rows.frames, running_totals(rows.ids, rows.seconds, self._seconds))
        np.add.at(self._metres, rows.ids, rows.speed * rows.seconds)
        np.minimum.at(self._entered, rows.ids, self._times[rows.frames])
        np.maximum.at(self._left, rows.ids, self._times[rows.frames] + rows.seconds)
        self._cut_short[rows.ids[rows.is_first | rows.is_last]] = True

    def by_frame(self, start: int, stop: int) -> Columns:
        count = self._count[start:stop]
        return {
            "frame": np.arange(start, stop),
            "time_s": self._times[start:stop],
            "count": count.astype(int),
            "density_per_m2": count / self.size,
            "mean_speed_m_s": ratio(self._speeds[start:stop], count),
            "mean_dwell_s": ratio(self._dwells[start:stop], count),
        }

    def by_person(self) -> Columns:
        ids = np.flatnonzero(self._seconds)
        return {
            "id": ids,
            "entered_s": self._entered[ids],
            "left_s": self._left[ids],
            "dwell_s": self._seconds[ids],
            "mean_speed_m_s": self._metres[ids] / self._seconds[ids],
            "complete": (~self._cut_short[ids]).astype(int),
        }

    def totals(self, duration: float) -> dict[str, float]:
        people, seconds = np.count_nonzero(self._seconds), self._seconds.sum()
        return {
            "size_m2": self.size,
            "people": int(people),
            "mean_count": seconds / duration,
            "top_count": int(self._count.max()),
            "mean_density_per_m2": seconds / duration / self.size,
            "top_density_per_m2": self._count.max() / self.size,
            "mean_speed_m_s": float(ratio(self._metres.sum(), seconds)),
            "mean_dwell_s": float(ratio(seconds, float(people))),
        }


class CellCounter:
    """Person-seconds in each square of a grid. Only squares that someone has been in are kept."""

    def __init__(self) -> None:
        self._seconds: Counter[complex] = Counter()

    def add(self, rows: Steps) -> None:
        cells, which = np.unique(np.floor(rows.position[:, :2] / CELL_METRES) @ (1, 1j), return_inverse=True)
        self._seconds.update(dict(zip(cells.tolist(), np.bincount(which, rows.seconds).tolist(), strict=True)))

    def table(self, duration: float) -> Columns:
        cells, seconds = np.array([*self._seconds], complex), np.array([*self._seconds.values()], float)
        order = np.argsort(cells)
        return {
            "x_m": (cells.real[order] + 0.5) * CELL_METRES,
            "y_m": (cells.imag[order] + 0.5) * CELL_METRES,
            "dwell_s": seconds[order],
            "density_per_m2": seconds[order] / duration / CELL_METRES**2,
        }
