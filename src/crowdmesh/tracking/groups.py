"""People who keep together."""

from collections import Counter

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats, Ints

_NEAR_METRES, _ALIKE_SPEED, _SHARE, _LARGEST = 1.5, 0.5, 0.6, 6


class Company:
    """Counts the frames in which two people are near each other and move alike."""

    def __init__(self) -> None:
        self._frames: Counter[int] = Counter()
        self._together: Counter[tuple[int, int]] = Counter()

    def add(self, frames: Ints, ids: Ints, positions: Floats, velocities: Floats) -> None:
        self._frames.update(ids.tolist())
        space = np.c_[2.0 * frames, positions / _NEAR_METRES, velocities / _ALIKE_SPEED]
        pairs = np.sort(ids[KDTree(space).query_pairs(1, output_type="ndarray")], axis=1)
        self._together.update(map(tuple, pairs.tolist()))

    def groups(self, ids: list[int]) -> list[int]:
        """A number for each, in the order of the groups' first members. The closest pairs are joined first."""
        sets = DisjointSet(ids)
        shares = {pair: count / max(map(self._frames.__getitem__, pair)) for pair, count in self._together.items()}
        for pair in sorted(shares, key=shares.__getitem__, reverse=True):
            if shares[pair] > _SHARE and sum(map(sets.subset_size, pair)) <= _LARGEST:
                sets.merge(*pair)
        numbers: dict[int, int] = {}
        return [numbers.setdefault(sets[person], len(numbers)) for person in ids]
