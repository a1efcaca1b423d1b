"""Who is together with whom."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crowdmesh.arrays import Floats, Ints

_LINKS_METRES = 1.5, 1.2, 0.9, 0.7
_LARGEST = 10


def find_groups(positions: Floats, alike: Ints) -> Ints:
    """(N,): a number for each person's group, counted from the left. `alike` (2, M) pairs people who act alike.

    A group is a short chain of such pairs who are near each other. A long chain is a crowd, in which only those who
    are nearer to each other than to the rest form a group.
    """
    count = len(positions)
    apart = np.linalg.norm(positions[alike[0]] - positions[alike[1]], axis=1)
    labels = np.arange(count)
    for step, metres in enumerate(_LINKS_METRES[::-1] if count else (), 1):
        links = alike[:, apart < metres]
        chains = connected_components(coo_array((np.ones(links.shape[1]), links), (count, count)), directed=False)[1]
        labels = np.where(np.bincount(chains)[chains] <= _LARGEST, step * count + chains, labels)
    from_left = np.argsort(positions[:, 0] / positions[:, 2], kind="stable")
    _, first, members = np.unique(labels[from_left], return_index=True, return_inverse=True)
    numbers: Ints = first.argsort().argsort()[members][from_left.argsort()]
    return numbers
