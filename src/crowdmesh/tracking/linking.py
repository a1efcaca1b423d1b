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
_CANDIDATES = 12
_MEETING_OVERLAP, _MEETING_SECONDS = 0.5, 0.7
_MIXING = 0.7
"""The share by which colours count for less in a box that lies wholly in another."""
# Lengths are in standing heights.
_ACROSS_STD, _RANGE_LOG_STD = 0.035, 0.025
_SPEED_STD, _VERTICAL = 0.8, 0.3
_WANDER, _LEAP, _PACES = 0.25, 2.5, (0.9, 0.1)
"""How much the velocity changes in a second, for someone who walks and for an athlete, and the share of each."""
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
    """(T, 2, 3): place and velocity."""
    covariance: Floats
    """(T, 2, 2, 3, 3)"""


def link(seen: Sightings, up: Floats) -> Ints:
    """(N,): a number that the rows of one person share. It is −1 for a second reading of someone in one frame."""
    ids: Ints = np.arange(len(seen))
    if not len(seen):
        return ids
    level = np.eye(3) - (1 - _VERTICAL**2) * np.outer(up, up)
    for longest, least in _FIRST_ROUNDS:
        ids = _joined(seen, ids, level, longest, least, overlap=0)
    # Where two people meet, a reading can slide from one to the other. Only what comes after shows it, so they
    # are cut there and joined again.
    order = np.lexsort((seen.times, ids))
    chains, overlap = Chains(ids[order], seen.times[order]), seen.overlap[order]
    meeting = (overlap > _MEETING_OVERLAP) & (overlap == -chains.least_nearby(-overlap, _MEETING_SECONDS))
    ids[order] = np.cumsum(meeting | colour_changes(_unmixed(seen)[order], chains))
    for longest, least in _LAST_ROUNDS:
        kept = ids >= 0
        ids[kept] = _joined(seen[kept], ids[kept], level, longest, least, _OVERLAP_STEPS * (longest > 1))
        order = np.lexsort((-seen.support, seen.steps, ids))
        ids[order[1:][(np.diff(ids[order]) == 0) & (np.diff(seen.steps[order]) == 0)]] = -1
    return ids


def _joined(seen: Sightings, ids: Ints, level: Floats, longest: float, least: float, overlap: int) -> Ints:
    along = seen.pelvis[..., None] * seen.pelvis[:, None] * (_RANGE_LOG_STD**2 + seen.size_std**2)[:, None, None]
    noise = along + (_ACROSS_STD**2 + (seen.size_std / 2) ** 2)[:, None, None] * np.eye(3)
    noise *= (1 + seen.overlap)[:, None, None] ** 2
    order = np.lexsort((seen.times, ids))
    chains = Chains(ids[order], seen.times[order])
    tails, heads = (_ends(seen, noise, level, order, chains, way) for way in (-1, 1))
    first, second = _candidates(seen, tails, heads, longest, overlap)
    last, following = seen[tails.rows[first]], seen[heads.rows[second]]
    gap, seconds = following.times - last.times, chains.total(seen.support[order] * chains.spacing.clip(0, 0.3))
    # A track that is seen only briefly may be scenery, and is not carried through a far longer gap.
    unlikely = gap.clip(0) * (1 / _MISSED_SECONDS + 1 / (np.minimum(seconds[first], seconds[second]) + 0.1))
    unlikely += _LOG_AT_EDGE * last.at_edge + _LOG_AT_EDGE * following.at_edge - _LOG_MISSED
    unjoined = _LOG_NEWCOMERS + _LOG_UNCLEAR * (2 - last.support - following.support)
    log_odds = _log_density(tails[first], heads[second], gap, level) - unjoined
    log_odds += Colours.of(_unmixed(seen)[order], chains).log_odds(first, second)
    log_odds -= unlikely * (following.steps != last.steps + 1)
    joined = _probabilities(first, second, log_odds, len(tails)) > least
    joins = coo_array((joined[joined], (first[joined], second[joined])), shape=(len(tails),) * 2)
    new_ids: Ints = connected_components(joins, directed=False)[1][chains.index][order.argsort()]
    return new_ids


def _unmixed(seen: Sightings) -> Floats:
    appearance = seen.appearance.copy()
    appearance[..., 3] *= 1 - _MIXING * seen.overlap[:, None]
    return appearance


def _ends(seen: Sightings, noise: Floats, level: Floats, order: Ints, chains: Chains, way: int) -> _Ends:
    """A straight line through the rows near each end, of which the older count for less. `way` leads into the track."""
    ends = chains.starts if way > 0 else chains.lasts
    clock = chains.clock(_END_SECONDS[-1])
    near = np.searchsorted(clock, clock[ends, None] + way * _END_SECONDS - 1e-6)
    near = near.clip(chains.starts[:, None], chains.lasts[:, None])
    distinct = np.diff(near, prepend=-1) != 0
    track, rows = np.nonzero(distinct)[0], order[near[distinct]]
    ago = seen.times[rows] - chains.times[ends[track]]
    precision = np.linalg.inv(noise[rows] + (_WANDER**2 * abs(ago) ** 3)[:, None, None] * level)
    basis, by_track = np.c_[np.ones(len(ago)), ago], Chains(track, ago)
    normal = by_track.total(np.einsum("na,nb,nij->naibj", basis, basis, precision)).reshape(-1, 6, 6)
    normal[:, 3:, 3:] += np.linalg.inv(_SPEED_STD**2 * level)
    right = by_track.total(np.einsum("na,nij,nj->nai", basis, precision, seen.pelvis[rows])).reshape(-1, 6, 1)
    covariance = np.linalg.inv(normal)
    return _Ends(order[ends], (covariance @ right).reshape(-1, 2, 3), covariance.reshape(-1, 2, 3, 2, 3).swapaxes(2, 3))


def _candidates(seen: Sightings, tails: _Ends, heads: _Ends, longest: float, overlap: int) -> tuple[Ints, Ints]:
    """For each tail, the nearest of the heads that come soon after it."""
    space = np.c_[unit(seen.pelvis) * 3, np.log(np.linalg.norm(seen.pelvis, axis=1))]
    tail_steps, head_steps = seen.steps[tails.rows], seen.steps[heads.rows]
    by_tail, by_head = np.argsort(tail_steps, kind="stable"), np.argsort(head_steps, kind="stable")
    steps, bounds = np.unique(tail_steps[by_tail], return_index=True)
    sorted_steps, sorted_times = head_steps[by_head], seen.times[heads.rows[by_head]]
    pairs = [np.zeros((2, 0), int)]
    for step, own in zip(steps, np.split(by_tail, bounds[1:]), strict=True):
        start, soonest = np.searchsorted(sorted_steps, [step - overlap, step + 1], side="right")
        stop = np.searchsorted(sorted_times, seen.times[tails.rows[own[0]]] + longest, side="right")
        others = by_head[start : max(soonest, stop)]
        if len(others) > _CANDIDATES:
            chosen = others[KDTree(space[heads.rows[others]]).query(space[tails.rows[own]], _CANDIDATES)[1]]
        else:
            chosen = np.tile(others, (len(own), 1))
        pairs.append(np.stack([np.repeat(own, chosen.shape[1]), chosen.ravel()]))
    first, second = np.hstack(pairs)
    onward = (head_steps[second] > head_steps[first]) & (tail_steps[second] > tail_steps[first])
    return first[onward], second[onward]


def _log_density(tails: _Ends, heads: _Ends, gap: Floats, level: Floats) -> Floats:
    """Of each track's end under the other's motion, by Student's t. The mean of the two ways."""
    total = np.zeros((len(_PACES), len(gap)))
    wander = np.stack([_WANDER**2 * level, _LEAP**2 * np.eye(3)])[:, None] * (abs(gap) ** 3 / 3)[:, None, None]
    for own, other, seconds in ((tails, heads, gap), (heads, tails, -gap)):
        basis = np.c_[np.ones(len(gap)), seconds]
        miss = other.state[:, 0] - np.einsum("na,nai->ni", basis, own.state)
        covariance = np.einsum("na,nb,nabij->nij", basis, basis, own.covariance) + other.covariance[:, 0, 0] + wander
        squared = dot(miss, np.linalg.solve(covariance, miss[..., None])[..., 0])
        total -= np.linalg.slogdet(2 * np.pi * covariance)[1] / 2 + (_FREEDOM + 3) / 2 * np.log1p(squared / _FREEDOM)
    log_density: Floats = np.logaddexp.reduce(total / 2 + np.log(_PACES)[:, None])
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
