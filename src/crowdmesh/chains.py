"""Least squares along tracks. A row is tied only to the two after it, so the cost is linear in rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solveh_banded

from crowdmesh.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Differences:
    """M linear combinations of K rows in a row."""

    rows: Ints
    """(M, K)"""
    coefficients: Floats
    seconds: Floats
    """(M,): the time that each stands for."""

    def __call__(self, values: Floats) -> Floats:
        """(M, ...) of values (N, ...)."""
        combined: Floats = np.einsum("mk,mk...->m...", self.coefficients, values[self.rows])
        return combined


@dataclass(frozen=True)
class Chains:
    """Rows in the order of their ids, and then of time."""

    ids: Ints
    times: Floats

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.ids, prepend=self.ids[:1] - 1))

    @cached_property
    def index(self) -> Ints:
        """(N,): the number of each row's chain."""
        return np.searchsorted(self.starts, np.arange(len(self)), side="right") - 1

    @cached_property
    def lasts(self) -> Ints:
        return np.flatnonzero(np.diff(self.ids, append=self.ids[-1:] + 1))

    @cached_property
    def velocity(self) -> Differences:
        rows = self._runs(2)
        seconds = np.diff(self.times[rows])
        return Differences(rows, (-1, 1) / seconds, seconds[:, 0])

    @cached_property
    def acceleration(self) -> Differences:
        rows = self._runs(3)
        before, after = np.diff(self.times[rows]).T
        seconds = (before + after) / 2
        return Differences(rows, np.c_[1 / before, -1 / before - 1 / after, 1 / after] / seconds[:, None], seconds)

    @cached_property
    def spacing(self) -> Floats:
        """(N,): seconds to the nearer neighbour; infinite for a chain of one row."""
        spacing = np.full(len(self), np.inf)
        np.minimum.at(spacing, self.velocity.rows, self.velocity.seconds[:, None])
        return spacing

    def shifted(self, steps: Ints) -> Ints:
        """(N, S): the rows so many `steps` (S,) on, held at the ends of each chain."""
        rows = np.arange(len(self))[:, None] + steps
        return rows.clip(self.starts[self.index, None], self.lasts[self.index, None])

    def clock(self, apart: float) -> Floats:
        """(N,): times that rise through all rows, with more than `apart` seconds between chains."""
        return self.times + self.index * (float(self.times.max(initial=0) - self.times.min(initial=0)) + 2 * apart)

    def nearby(self, seconds: float) -> Ints:
        """(N, 2): the range of each row's own chain that lies within so many seconds of it."""
        clock = self.clock(seconds)
        return np.asarray(np.searchsorted(clock, np.c_[clock - seconds, clock + seconds]))

    def least_nearby(self, values: Floats, seconds: float) -> Floats:
        return np.minimum.reduceat(np.append(values, 0), self.nearby(seconds).ravel())[::2]

    def between(self, differences: Differences) -> "Chains":
        """With a row for each of the differences."""
        return Chains(self.ids[differences.rows[:, 0]], self.times[differences.rows].mean(axis=1))

    def split(self, count: int) -> "Chains":
        """Each chain cut into at most `count` of about equal length."""
        first, length = self.starts[self.index], (self.lasts + 1 - self.starts)[self.index]
        return Chains(self.index * count + (np.arange(len(self)) - first) * count // length, self.times)

    def total(self, values: Floats | Bools) -> Floats:
        """(C, ...): over each chain."""
        sums: Floats = np.add.reduceat(values * 1.0, self.starts) if len(self) else values * 1.0
        return sums

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """(C, ...) of values (N, ...) with weights (N,)."""
        weights = np.expand_dims(weights + 1e-12, tuple(range(1, values.ndim)))
        return self.total(values * weights) / self.total(weights)

    def median_rows(self, values: Floats, weights: Floats) -> Ints:
        """(C,): the row with each chain's weighted median."""
        order, weights = np.lexsort((values, self.index)), weights + 1e-9
        shares = np.cumsum((weights / self.total(weights)[self.index])[order])
        return order[np.searchsorted(shares, np.arange(len(self.starts)) + 0.5 - 1e-7)]

    def smoothed(self, values: Floats, seconds: float) -> Floats:
        """Values (N, D) under a two-sided exponential window."""
        problem = LeastSquares.towards(values, np.broadcast_to(self.spacing.clip(0, 1)[:, None], values.shape))
        steps = self.velocity
        problem.add(steps, np.zeros((len(steps.rows), values.shape[1])), seconds**2 * steps.seconds[:, None])
        return problem.solve()

    def _runs(self, length: int) -> Ints:
        first = np.flatnonzero(self.ids[length - 1 :] == self.ids[: max(len(self) - length + 1, 0)])
        return first[:, None] + np.arange(length)


class LeastSquares:
    """Over x (N, D). Each row has a full quadratic of its own, and each column may be tied to itself in later rows."""

    def __init__(self, normal: Floats, right: Floats) -> None:
        """Each row costs x · normal x / 2 − x · right."""
        count, size = right.shape
        self._right, self._bands = right.copy(), np.zeros((count, size, 2 * size + 1))
        row, column = np.tril_indices(size)
        self._bands[:, column, row - column] = normal[:, row, column]

    @classmethod
    def towards(cls, values: Floats, precision: Floats) -> "LeastSquares":
        return cls(precision[..., None] * np.eye(values.shape[1]), precision * values)

    def add(self, differences: Differences, wanted: Floats, precision: Floats) -> None:
        """Ask that `differences(x)` be `wanted` (M, D), with a `precision` that broadcasts to it."""
        size = self._right.shape[1]
        for first, (rows, factor) in enumerate(zip(differences.rows.T, differences.coefficients.T, strict=True)):
            weight = factor[:, None] * precision
            self._right[rows] += weight * wanted
            for ahead, other in enumerate(differences.coefficients.T[first:]):
                self._bands[rows, :, ahead * size] += weight * other[:, None]

    def solve(self) -> Floats:
        if not len(self._right):
            return self._right
        bands = self._bands.reshape(self._right.size, -1).T
        solution: Floats = solveh_banded(bands, self._right.ravel(), overwrite_ab=True, lower=True, check_finite=False)
        return solution.reshape(self._right.shape)
