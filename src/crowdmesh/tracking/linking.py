"""Identities. Everyone starts as a track of one frame, and tracks are joined end to start, the surest joins first.

A join is weighed against its rivals and against no join, by where each track says that the other should be, and by
the colours of the two.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crowdmesh.arrays import Bools, Floats, Ints, dot, unit
from crowdmesh.chains import Chains
from crowdmesh.scene.records import Rows
from crowdmesh.tracking.colours import Colours, colour_changes

LONGEST_GAP_SECONDS = 5.0
_FIRST_ROUNDS = (0, 0.97), (0, 0.97), (0.3, 0.95), (0.3, 0.8), (0.7, 0.9)
_LAST_ROUNDS = (0.3, 0.9), (0.7, 0.8), (1.5, 0.8), (LONGEST_GAP_SECONDS, 0.85), *[(LONGEST_GAP_SECONDS, 0.5)] * 2
"""The longest gap in seconds, and the least probability of a join."""
_OVERLAP_STEPS = 2
"""For so many readings one person may have been found twice."""
_CANDIDATES, _PAIRS_AT_ONCE = 12, 5000
_READING_SECONDS = 0.3
"""The most that one reading stands for."""
_RECUTS = 2
_MEETING_OVERLAP, _INSIDE_OVERLAP, _MEETING_SECONDS = 0.5, 0.7, 0.7
_MIXING = 0.7
"""The share by which colours count for less in a box that lies wholly in another."""
# Lengths are in standing heights.
_ACROSS_STD, _RANGE_LOG_STD = 0.035, 0.025
_PACES = 0.87, 0.1, 0.03
"""The shares of those who walk, leap and race."""
_SPEED_STDS = np.array([(0.8, 0.24), (0.8, 0.24), (4.0, 0.24)])
"""At each pace, along the ground and upwards."""
_WANDER_STDS = np.array([(0.25, 0.075), (2.5, 2.5), (0.25, 0.075)])
"""Likewise, how much the velocity changes in a second."""
_FREEDOM = 8
_END_SECONDS = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.4, 2.0])
_LOG_NEWCOMERS, _LOG_UNCLEAR, _LOG_AT_EDGE = -6.5, 2.0, 2.0
"""The density, in a cubic standing height, of tracks that begin in a frame. Unclear ones begin and end more often, and
so do those at the side of the picture."""
_LOG_MISSED, _MISSED_SECONDS = -2.5, 1.5


@dataclass(frozen=True)
class Sightings(Rows):
    """In the order of their frames."""

    steps: Ints
    """(N,) count the frames that were read."""
    times: Floats
    pelvis: Floats
    """(N, 3) in the person's own heights, from a camera that does not turn."""
    size_std: Floats
    support: Floats
    """(N,): see `existence.support_of`."""
    at_edge: Bools
    overlap: Floats
    """(N,): the most that the box shares with another in its frame, over its own area."""
    appearance: Floats


@dataclass(frozen=True)
class _Ends(Rows):
    """One end of each track."""

    rows: Ints
    state: Floats
    """(T, paces, 2, 3): place and velocity."""
    covariance: Floats
    """(T, paces, 2, 2, 3, 3)"""


def link(seen: Sightings, up: Floats) -> Ints:
    """(N,): a number that the rows of one person share. It is −1 for a second reading of someone in one frame."""
    ids: Ints = np.arange(len(seen))
    if not len(seen):
        return ids
    for longest, least in _FIRST_ROUNDS:
        ids = _joined(seen, ids, up, longest, least, overlap=0)
    for _ in range(_RECUTS):
        ids = _cut(seen, ids)
        for longest, least in _LAST_ROUNDS:
            kept = ids >= 0
            ids[kept] = _joined(seen[kept], ids[kept], up, longest, least, _OVERLAP_STEPS * (longest > 1))
            order = np.lexsort((-seen.support, seen.steps, ids))
            ids[order[1:][(np.diff(ids[order]) == 0) & (np.diff(seen.steps[order]) == 0)]] = -1
    return ids


def _cut(seen: Sightings, ids: Ints) -> Ints:
    """Where two people meet, a reading can slide from one to the other, and only what comes after shows it.

    So tracks are cut as a box goes into another, where it is deepest in, as it comes out, and where colours change.
    """
    order, ids = np.lexsort((seen.times, ids))[np.sum(ids < 0) :], ids.copy()
    chains, overlap = Chains(ids[order], seen.times[order]), seen.overlap[order]
    deepest = (overlap > _MEETING_OVERLAP) & (overlap == -chains.least_nearby(-overlap, _MEETING_SECONDS))
    in_or_out = np.diff(overlap > _INSIDE_OVERLAP, prepend=False)
    ids[order] = np.cumsum(deepest | in_or_out | colour_changes(_unmixed(seen)[order], chains))
    return ids


def _joined(seen: Sightings, ids: Ints, up: Floats, longest: float, least: float, overlap: int) -> Ints:
    along = seen.pelvis[..., None] * seen.pelvis[:, None] * (_RANGE_LOG_STD**2 + seen.size_std**2)[:, None, None]
    noise = along + (_ACROSS_STD**2 + (seen.size_std / 2) ** 2)[:, None, None] * np.eye(3)
    noise *= (1 + seen.overlap)[:, None, None] ** 2
    order = np.lexsort((seen.times, ids))
    chains = Chains(ids[order], seen.times[order])
    tails, heads = (_ends(seen, noise, up, order, chains, way) for way in (-1, 1))
    colours = Colours.of(_unmixed(seen)[order], chains)
    seen_seconds = chains.total(seen.support[order] * chains.spacing.clip(0, _READING_SECONDS))

    def weigh(first: Ints, second: Ints) -> Floats:
        last, following = seen[tails.rows[first]], seen[heads.rows[second]]
        motion = _log_density(tails[first], heads[second], following.times - last.times, up)
        briefer = np.minimum(seen_seconds[first], seen_seconds[second])
        return motion + colours.log_odds(first, second) + _log_prior(last, following, briefer)

    first, second = pairs = _candidates(seen, tails, heads, longest, overlap)
    log_odds = np.concatenate([weigh(*some) for some in np.array_split(pairs, len(first) // _PAIRS_AT_ONCE + 1, 1)])
    joined = _probabilities(first, second, log_odds, len(tails)) > least
    joins = coo_array((joined[joined], (first[joined], second[joined])), shape=(len(tails),) * 2)
    new_ids: Ints = connected_components(joins, directed=False)[1][chains.index][order.argsort()]
    return new_ids


def _log_prior(last: Sightings, following: Sightings, seen_seconds: Floats) -> Floats:
    """Of one track, against one that ends and another that begins.

    A track that is seen only briefly may be scenery, and is not carried through a far longer gap.
    """
    gap = (following.times - last.times).clip(0)
    missed = _LOG_MISSED - gap * (1 / _MISSED_SECONDS + 1 / (seen_seconds + 0.1))
    missed -= _LOG_AT_EDGE * last.at_edge + _LOG_AT_EDGE * following.at_edge
    unjoined = _LOG_NEWCOMERS + _LOG_UNCLEAR * (2 - last.support - following.support)
    return np.where(following.steps == last.steps + 1, 0, missed) - unjoined


def _unmixed(seen: Sightings) -> Floats:
    appearance = seen.appearance.copy()
    appearance[..., 3] *= 1 - _MIXING * seen.overlap[:, None]
    return appearance


def _ends(seen: Sightings, noise: Floats, up: Floats, order: Ints, chains: Chains, way: int) -> _Ends:
    """A straight line through the rows near each end, of which the older count for less. `way` leads into the track."""
    ends = chains.starts if way > 0 else chains.lasts
    clock = chains.clock(_END_SECONDS[-1])
    near = np.searchsorted(clock, clock[ends, None] + way * _END_SECONDS - 1e-6)
    near = near.clip(chains.starts[:, None], chains.lasts[:, None])
    distinct = np.diff(near, prepend=-1) != 0
    track, rows = np.nonzero(distinct)[0], order[near[distinct]]
    ago = seen.times[rows] - chains.times[ends[track]]
    precision = np.linalg.inv(noise[rows] + np.multiply.outer(abs(ago) ** 3, _covariances(_WANDER_STDS, up)[0]))
    basis, by_track = np.c_[np.ones(len(ago)), ago], Chains(track, ago)
    normal = by_track.total(np.einsum("na,nb,nij->naibj", basis, basis, precision)).reshape(-1, 1, 6, 6)
    normal = normal + np.pad(np.linalg.inv(_covariances(_SPEED_STDS, up)), [(0, 0), (3, 0), (3, 0)])
    right = by_track.total(np.einsum("na,nij,nj->nai", basis, precision, seen.pelvis[rows]))
    covariance = np.linalg.inv(normal).reshape(len(ends), -1, 2, 3, 2, 3).swapaxes(3, 4)
    return _Ends(order[ends], np.einsum("npabij,nbj->npai", covariance, right), covariance)


def _covariances(stds: Floats, up: Floats) -> Floats:
    """(paces, 3, 3) from stds (paces, 2) along the ground and upwards."""
    return np.tensordot(stds**2, [np.eye(3) - np.outer(up, up), np.outer(up, up)], 1)


def _candidates(seen: Sightings, tails: _Ends, heads: _Ends, longest: float, overlap: int) -> Ints:
    """(2, M): for each tail, the nearest of the heads that come soon after it."""
    space = np.c_[unit(seen.pelvis) * 3, np.log(np.linalg.norm(seen.pelvis, axis=1))]
    tail_steps, head_steps = seen.steps[tails.rows], seen.steps[heads.rows]
    by_tail, by_head = np.argsort(tail_steps, kind="stable"), np.argsort(head_steps, kind="stable")
    steps, bounds = np.unique(tail_steps[by_tail], return_index=True)
    sorted_steps, sorted_times = head_steps[by_head], seen.times[heads.rows[by_head]]
    pairs = [np.zeros((2, 0), int)]
    for step, own in zip(steps, np.split(by_tail, bounds[1:]), strict=True):
        start, soonest = np.searchsorted(sorted_steps, [step - overlap, step + 1], side="right")
        limits = seen.times[tails.rows[own[0]]] + np.array([longest, LONGEST_GAP_SECONDS])
        others = by_head[start : np.clip(soonest, *np.searchsorted(sorted_times, limits, side="right"))]
        if len(others) > _CANDIDATES:
            chosen = others[KDTree(space[heads.rows[others]]).query(space[tails.rows[own]], _CANDIDATES)[1]]
        else:
            chosen = np.tile(others, (len(own), 1))
        pairs.append(np.stack([np.repeat(own, chosen.shape[1]), chosen.ravel()]))
    first, second = np.hstack(pairs)
    onward = (head_steps[second] > head_steps[first]) & (tail_steps[second] > tail_steps[first])
    return np.stack([first, second])[:, onward]


def _log_density(tails: _Ends, heads: _Ends, gap: Floats, up: Floats) -> Floats:
    """Of each track's end under the other's motion, by Student's t. The mean of the two ways."""
    total = np.zeros((len(gap), len(_PACES)))
    wander = np.multiply.outer(abs(gap) ** 3 / 3, _covariances(_WANDER_STDS, up))
    for own, other, seconds in ((tails, heads, gap), (heads, tails, -gap)):
        basis = np.c_[np.ones(len(gap)), seconds]
        miss = other.state[:, :, 0] - np.einsum("na,npai->npi", basis, own.state)
        covariance = np.einsum("na,nb,npabij->npij", basis, basis, own.covariance) + other.covariance[:, :, 0, 0]
        covariance += wander
        squared = dot(miss, np.linalg.solve(covariance, miss[..., None])[..., 0])
        total -= np.linalg.slogdet(2 * np.pi * covariance)[1] / 2 + (_FREEDOM + 3) / 2 * np.log1p(squared / _FREEDOM)
    log_density: Floats = np.logaddexp.reduce(total / 2 + np.log(_PACES), axis=1)
    return log_density


def _probabilities(first: Ints, second: Ints, log_odds: Floats, count: int) -> Floats:
    """Of each join, when a tail and a head can each have only one, by belief propagation (Williams and Lau 2014)."""
    odds, free = np.exp(log_odds.clip(-30, 25)), np.ones(len(first))
    for _ in range(25):
        claim = odds / (1 + np.bincount(first, odds * free, count)[first] - odds * free)
        free = 1 / (1 + np.bincount(second, claim, count)[second] - claim)
    by_tail = odds * free / (1 + np.bincount(first, odds * free, count)[first])
    probabilities: Floats = np.minimum(by_tail, claim / (1 + np.bincount(second, claim, count)[second]))
    return probabilities
