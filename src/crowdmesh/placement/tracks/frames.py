"""From the frames that were read to all frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.chains import Chains
from crowdmesh.geometry.rotations import rotation_matrix, unwind


@dataclass(frozen=True)
class Resampling:
    """Each person's frames from their first reading to their last. M counts them, in the order of the readings."""

    read: Chains
    chains: Chains
    frames: Ints
    before: Ints
    """(M,): the reading at or before each. The last is its own `after`."""
    after: Ints

    @classmethod
    def of(cls, read: Chains, read_frames: Ints, times: Floats, start: int, stop: int) -> Self:
        """Within the frames from `start` to `stop`, of all `times`."""
        following = read.shifted(np.ones(1, int))[:, 0]
        first, end = (
            read_frames.clip(start, stop),
            np.maximum(read_frames[following], read_frames + 1).clip(start, stop),
        )
        before = np.repeat(np.arange(len(read)), end - first)
        frames = first[before] + np.arange(len(before)) - np.searchsorted(before, before)
        return cls(read, Chains(read.ids[before], times[frames]), frames, before, following[before])

    @property
    def span(self) -> Floats:
        """(M,): seconds between the two readings."""
        return self.read.times[self.after] - self.read.times[self.before]

    @property
    def since(self) -> Floats:
        return self.chains.times - self.read.times[self.before]

    @property
    def nearest(self) -> Ints:
        return np.where(self.since > self.span / 2, self.after, self.before)

    def cubic(self, values: Floats, momentum_seconds: float) -> tuple[Floats, Floats]:
        """Values (N, D) and their rates. In a longer gap than `momentum_seconds`, the rates at its ends count less."""
        steps = self.read.velocity
        rates, weights = np.zeros_like(values), np.full(len(values), 1e-12)
        for rows in steps.rows.T:
            rates[rows] += steps(values) / steps.seconds[:, None]
            weights[rows] += 1 / steps.seconds
        rates /= weights[:, None]
        span = self.span.clip(1e-9)[:, None]
        at, start = self.since[:, None] / span, values[self.before]
        mean, trust = (values[self.after] - start) / span, np.minimum(momentum_seconds / span, 1)
        early, late = (trust * (rates[rows] - mean) for rows in (self.before, self.after))
        return (
            start + span * at * (mean + (1 - at) * ((1 - at) * early - at * late)),
            mean + (1 - at) * (1 - 3 * at) * early - at * (2 - 3 * at) * late,
        )

    def rotations(self, matrices: Floats, momentum_seconds: float) -> Floats:
        unwound = unwind(matrices)
        turned = self.cubic(unwound, momentum_seconds)[0] - unwound[self.before]
        rotations: Floats = rotation_matrix(turned) @ matrices[self.before]
        return rotations
