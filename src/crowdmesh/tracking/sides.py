"""Left and right, held through time. Seen from the side, or small, limbs are often named the wrong way round."""

from dataclasses import replace
from itertools import product

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.skeleton import MIRRORED_KEYPOINTS, ON_LEGS, keypoint_pair
from crowdmesh.chains import Chains
from crowdmesh.scene.records import Observations

_SWAP_COST, _SWAP_SECONDS = 4.0, 0.1
"""Of overruling the keypoints for so long."""
_KEYPOINT_STD, _ACCELERATION = 0.03, 3.0
"""In the person's sizes, and those a second squared."""
_STATES = np.array(list(product((False, True), repeat=3)))


def with_steady_sides(seen: Observations, chains: Chains) -> Observations:
    """Swaps the sides of the legs, or of all the rest, wherever that makes their motion much smoother."""
    order, own = np.tile(np.arange(len(ON_LEGS)), (len(seen), 1)), np.arange(len(seen))
    # A flicker shows from frame to frame. A whole step on the wrong side shows only over longer spans.
    _, fewer, standing_for = np.unique(np.c_[chains.ids, (chains.times + 1e-3) // _SWAP_SECONDS], True, True, axis=0)
    for part in (ON_LEGS, ~ON_LEGS):
        swapped = np.zeros(len(seen), bool)
        for rows, spread in ((own, own), (fewer, standing_for), (own, own)):
            thinned = Chains(chains.ids[rows], chains.times[rows])
            swapped ^= _likeliest(_roughness(seen, rows, swapped[rows], thinned, part), thinned)[spread]
        order[np.ix_(swapped, part)] = MIRRORED_KEYPOINTS[part]
    rows, evidence = np.arange(len(seen))[:, None], seen.evidence
    visibility = np.concatenate([evidence.visibility[rows, order], evidence.visibility[:, -1:]], axis=1)
    return replace(
        seen,
        keypoints=seen.keypoints[rows, order],
        confidence=seen.confidence[rows, order],
        keypoint_std=seen.keypoint_std[rows, order],
        evidence=replace(evidence, visibility=visibility, depth=evidence.depth[rows, order]),
    )


def _roughness(seen: Observations, rows: Ints, swapped: Bools, chains: Chains, part: Bools) -> Floats:
    """(N, 2, 2, 2): the cost of each row and the two before it, by which of the three are swapped.

    It goes by acceleration. By distance alone, legs would rather bounce off each other than cross.
    """
    left, right = np.transpose([keypoint_pair(name) for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")])
    left, right, bends = left[part[left]], right[part[right]], chains.acceleration
    size = (seen.boxes[rows, 2:] - seen.boxes[rows, :2]).max(axis=1).clip(1)
    # A swap only changes the sign of this.
    apart = (seen.keypoints[:, left] - seen.keypoints[:, right])[rows] / np.where(swapped, -size, size)[:, None, None]
    sure = np.minimum(seen.confidence[:, left], seen.confidence[:, right])[rows[bends.rows]].min(axis=1)
    variance = 2 * _KEYPOINT_STD**2 * np.sum(bends.coefficients**2, axis=1) + _ACCELERATION**2
    linked = np.diff(chains.times[bends.rows]).max(axis=1, initial=0) < 3 * _SWAP_SECONDS
    bent = np.einsum("sk,mk,mkpc->mspc", 1 - 2.0 * _STATES, bends.coefficients, apart[bends.rows])
    cost = np.zeros((len(rows), len(_STATES)))
    cost[bends.rows[:, 2]] = np.vecdot(
        3 * np.log1p(np.sum(bent**2, axis=-1) / (4 * variance[:, None, None])), (sure * linked[:, None])[:, None]
    )
    cost += _SWAP_COST * np.minimum(chains.spacing / _SWAP_SECONDS, 1)[:, None] * _STATES[:, 2]
    return cost.reshape(-1, 2, 2, 2)


def _likeliest(cost: Floats, chains: Chains) -> Bools:
    """Viterbi's algorithm on all chains at once. A state says whether a row and the one before it are swapped."""
    lengths = chains.lasts + 1 - chains.starts
    total, before = np.zeros((len(lengths), 2, 2)), np.zeros((len(cost), 2, 2), int)
    for step in range(lengths.max(initial=0)):
        live = np.flatnonzero(lengths > step)
        paths = total[live, ..., None] + cost[chains.starts[live] + step]
        total[live], before[chains.starts[live] + step] = paths.min(axis=1), paths.argmin(axis=1)
    previous, current = np.divmod(total.reshape(-1, 4).argmin(axis=1), 2)
    swapped = np.zeros(len(cost), bool)
    for step in range(lengths.max(initial=0)):
        live = np.flatnonzero(lengths > step)
        rows = chains.lasts[live] - step
        swapped[rows] = current[live]
        previous[live], current[live] = before[rows, previous[live], current[live]], previous[live]
    return swapped
