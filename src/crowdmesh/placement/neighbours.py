"""The joint posterior of everyone's range: each person's own, times a factor for each pair of neighbours.

A pair's factor depends on how far one is behind the other. It is constant on each of six stretches of that gap:
apart, within reach and against each other, with the other in front or behind.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import i0, ndtr, softmax

from crowdmesh.arrays import Floats, Ints, dot, sigmoid, unit
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import CASE_ALOFT, CASE_TODDLER, Cases, Sizes
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.scene.calibration import Modes
from crowdmesh.scene.records import Rows

_NEIGHBOURS, _ROUNDS = 4, 20
_BALLS = np.array([(np.nan, 0.045), (0, 0.065), (0.4, 0.065), (0.8, 0.065), (1.42, 0.05)])
"""They fit inside a body: one amid the legs, then places on the way from the hips to the shoulders; and radii."""
_REACH_METRES = 1.0
"""Companions are within this of each other, and mostly beyond half of it. Each limit is blurred by a tenth of it."""
_COMPANY = 10.0
"""How much likelier a place within someone's reach is than a place alone."""
_FACING_CONCENTRATION, _FACING_ALIKE = 4.0, 0.7
"""So many companions face the same way, under von Mises' distribution."""
_CARRYING, _CONTESTING = 2000.0, 100.0
"""The same for a place against someone: for a toddler who is off the ground, and for two who are both in the air."""
_HIDING, _MOST_HIDING = 1.5, 4.0
"""Log-odds of being behind someone: for each keypoint that they cover and that is not visible, and in all."""


@dataclass(frozen=True)
class _Pairs(Rows):
    """Each pair twice, once from either side. A gap is the logarithm of the other's range, less that of one's own."""

    own: Ints
    other: Ints
    edges: Floats
    """(M, 5): the gaps between the stretches."""
    inside: Floats
    """(M, 2): between these gaps the bodies are inside each other."""
    reach: Floats
    """(M,): `_REACH_METRES` as a gap."""
    across: Floats
    """(M,): how far apart the lines of sight of the trunks are, in reaches."""
    order: Floats
    """(M,): log-odds that the other is behind."""

    @classmethod
    def of(cls, bodies: UnitBodies, log_range: Floats, std: Floats) -> Self:
        hips, shoulders = bodies.trunk[:, :1], bodies.trunk[:, 1:]
        balls = hips + _BALLS[:, :1] * (shoulders - hips)
        balls[:, 0] = (hips[:, 0] + bodies.sole) / 2
        distance = np.linalg.norm(balls, axis=2).clip(0.1)
        rays, radii = unit(balls), _BALLS[:, 1] / distance
        beyond_sole = np.log(distance / np.linalg.norm(bodies.sole, axis=1, keepdims=True).clip(0.1))

        # Neighbours are sought in the photo, and where a step across it weighs as much as the uncertainty in depth.
        in_view = rays[:, 1] * np.exp(np.median(log_range)) / _REACH_METRES
        own, other = _nearest(in_view, np.c_[in_view, log_range / (3 * np.median(std))])
        reach = _REACH_METRES * np.exp(-np.minimum(log_range[own], log_range[other]))
        apart_squared = (2 - 2 * rays[own] @ rays[other].mT).clip(0)
        overlap = np.sqrt(((radii[own, :, None] + radii[other, None]) ** 2 - apart_squared).clip(0))
        level = beyond_sole[own, :, None] - beyond_sole[other, None]
        middle = level[:, 1, 1]
        level = np.where(overlap > 0, level, middle[:, None, None])
        inside = np.c_[(level - overlap).min(axis=(1, 2)), (level + overlap).max(axis=(1, 2))]
        across = np.sqrt(apart_squared[:, 1:, 1:].min(axis=(1, 2))) / reach
        against = reach * np.sqrt((0.25 - across**2).clip(0))
        edges = middle[:, None] + np.c_[-reach, -against, 0 * reach, against, reach]

        # A keypoint that nobody has, such as the heels in a COCO file, is not hidden.
        unseen = (1 - bodies.visible) * bodies.seen.any(axis=0)
        covered = unit(bodies.points)[other] @ rays[own].mT > np.cos(2 * radii[own, None])
        hidden = _HIDING * dot(covered.any(axis=2) * 1.0, unseen[other])
        order = _MOST_HIDING * np.tanh((hidden - hidden[np.lexsort((own, other))]) / _MOST_HIDING)
        return cls(own, other, edges, inside, reach, across, order)

    def factors(self, company: Floats, holding: Floats) -> Floats:
        """(..., M, 6), if places within reach and against each other are likelier by so much (..., M)."""
        half, order = 1 + np.stack(np.broadcast_arrays(0, company, holding), axis=-1), np.exp(self.order / 2)[:, None]
        return np.concatenate([half / order, half[..., ::-1] * order], axis=-1)

    def expected(self, factors: Floats, gap: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The factor's mean (..., M) over a Gaussian gap, and the slope of its logarithm with `gap`."""
        std = np.sqrt(variance + (self.reach / 10) ** 2)
        past, steps = (gap[..., None] - self.edges) / std[..., None], np.diff(factors)
        mean = factors[..., 0] + dot(steps, ndtr(past))
        return mean, dot(steps, np.exp(-0.5 * past**2)) / (np.sqrt(2 * np.pi) * std * mean)


def sizes_among_neighbours(people: People, modes: Modes) -> Sizes:
    """Each person's likeliest case and their mean range in it, moved no further than keeps bodies apart."""
    cases, count = Cases.of(people, modes), len(people)
    if count < 2:
        return cases.sizes(people)
    mean, variance = cases.log_range[cases.likeliest], cases.variance[cases.likeliest]
    pairs = _Pairs.of(people.bodies, mean, np.sqrt(variance))
    own, other = pairs.own, pairs.other
    company, holding = _company(pairs, people.bodies, mean, variance), _holding(pairs, people.bodies, cases)

    cases = _reweighed(cases, pairs, company, holding)

    case, mean, variance = cases.likeliest[1], cases.log_range[cases.likeliest], cases.variance[cases.likeliest]
    holding = holding[case[own], np.arange(len(own))]
    shift = _pulls(
        pairs, pairs.factors(company, np.maximum(holding, holding[np.lexsort((own, other))])), mean, variance
    )
    shift += _separation(pairs, mean + shift, variance)
    sizes = cases.sizes(people)
    in_height = np.where(CASE_TODDLER[case], 1, people.bodies.height_share) * ~sizes.measured
    return replace(sizes, sole_range=sizes.sole_range * np.exp(shift), height=sizes.height * np.exp(shift * in_height))


def _nearest(*spaces: Floats) -> tuple[Ints, Ints]:
    """Pairs of people of whom one is among the other's nearest in any of the spaces (N, D), both ways round."""
    count = len(spaces[0])
    others = np.hstack([KDTree(points).query(points, k=min(_NEIGHBOURS + 1, count))[1] for points in spaces])
    own = np.arange(count)[:, None]
    return np.divmod(np.unique(np.stack([own * count + others, others * count + own])[:, own != others]), count)


def _company(pairs: _Pairs, bodies: UnitBodies, mean: Floats, variance: Floats) -> Floats:
    """(M,). It is shared among all who may be within reach of either, or a dense crowd would draw together."""
    own, other, beside = pairs.own, pairs.other, np.exp(-0.5 * pairs.across**2)
    within_reach = np.array([0, 1, 1, 1, 1, 0]) + 1e-9
    near = beside * pairs.expected(within_reach, mean[other] - mean[own], variance[own] + variance[other])[0]
    around = np.bincount(own, near, len(mean))
    alike = np.exp(_FACING_CONCENTRATION * dot(bodies.left[own], bodies.left[other])) / i0(_FACING_CONCENTRATION)
    facing = 1 + _FACING_ALIKE * (alike - 1)
    company: Floats = _COMPANY * beside * facing / (1 + around[own] + around[other] - 2 * near)
    return company


def _holding(pairs: _Pairs, bodies: UnitBodies, cases: Cases) -> Floats:
    """(C, M), for each of one's own cases. A child who is carried is seldom hidden by whoever carries them."""
    carried = np.outer(CASE_TODDLER, 2 * sigmoid(pairs.order))
    in_air = cases.probability @ CASE_ALOFT * bodies.jumping
    both_jump = np.outer(CASE_ALOFT, bodies.jumping[pairs.own] * in_air[pairs.other])
    holding: Floats = np.exp(-8 * pairs.across**2) * (_CARRYING * carried + _CONTESTING * both_jump)
    return holding


def _reweighed(cases: Cases, pairs: _Pairs, company: Floats, holding: Floats) -> Cases:
    """With the neighbours where each is likeliest to be. Only someone unsure, or who may be held, can change case."""
    rows = (cases.probability.max(axis=1)[pairs.own] < 0.95) | (holding > 1).any(axis=0)
    pairs, holding = pairs[rows], holding[:, rows]
    gap = cases.log_range[cases.likeliest][pairs.other] - cases.log_range[pairs.own].T
    variance = cases.variance[cases.likeliest][pairs.other] + cases.variance[pairs.own].T
    alone, held = pairs.expected(pairs.factors(company[rows], np.stack([0 * holding, holding])), gap, variance)[0]

    def totals(values: Floats) -> Floats:
        return np.transpose([np.bincount(pairs.own, each, len(cases)) for each in values])

    # Any number of neighbours may be company, but only one holds someone.
    log_odds = np.log(cases.probability) + totals(np.log(alone)) + np.log1p(totals(held / alone - 1))
    return replace(cases, probability=softmax(log_odds, axis=1))


def _pulls(pairs: _Pairs, factors: Floats, mean: Floats, variance: Floats) -> Floats:
    """How far the factors move each mean: damped expectation propagation, with the variances held."""
    own, other = pairs.own, pairs.other
    spread, pull, shift = variance[own] + variance[other], np.zeros(len(own)), np.zeros_like(mean)
    for _ in range(_ROUNDS):
        gap_without_pair = (mean + shift)[other] - (mean + shift)[own] - spread * pull
        pull += (pairs.expected(factors, gap_without_pair, spread)[1] - pull) / 4
        shift, before = variance * np.bincount(other, pull, len(mean)), shift
        if np.abs(shift - before).max() < 1e-4:
            break
    return shift


def _separation(pairs: _Pairs, mean: Floats, variance: Floats) -> Floats:
    """The least moves, measured by `variance`, that leave nobody inside another: projected ascent on the dual.

    No factor could do this: if either of two might be in front, their means are in one place.
    """
    gap, (low, high) = mean[pairs.other] - mean[pairs.own], pairs.inside.T
    behind = (high > low) & (gap - (low + high) / 2 + 1e-9 * (pairs.other - pairs.own) > 0)
    front, back, needed, count = pairs.own[behind], pairs.other[behind], (high - gap)[behind], len(mean)
    moves, force = np.zeros(count), np.zeros(len(needed))
    load = variance * np.bincount(np.r_[front, back], minlength=count)
    for _ in range(_ROUNDS if (needed > 0).any() else 0):
        force = np.maximum(force + (needed - moves[back] + moves[front]) / (load[front] + load[back]), 0)
        moves = variance * (np.bincount(back, force, count) - np.bincount(front, force, count))
    return moves
