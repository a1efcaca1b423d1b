"""Slides people along their lines of sight, so that nobody is inside anybody and whoever hides another is in front."""

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Bools, Floats, Ints, dot, unit
from crowdmesh.likelihood.posterior import ON_GROUND, Sizes
from crowdmesh.likelihood.unit_bodies import UnitBodies

_NEIGHBOURS = 6
# Balls that fit inside a body: where each is on the way from the hips to the shoulders, and radii with the legs' last.
_BALL_PLACES = np.array([0, 0.4, 0.8, 1.42])
_BALL_RADII = np.array([0.065, 0.065, 0.065, 0.05, 0.045])
_SILHOUETTE_GROWTH = 1.3
# Keypoint models invent hidden limbs, so a covered keypoint this sure, relative to the person's surest, says nothing.
_NEUTRAL_CONFIDENCE, _LOG_ODDS_PER_KEYPOINT, _MOST_LOG_ODDS = 0.6, 1.5, 4.0
_FARTHEST_MOVE_STDS = 3.0
_ROUNDS = 30
_CARRIED_HEIGHTS, _ADULT_HEIGHT, _ARM_REACH, _CARRIED_LOG_ODDS = (0.45, 1.2), 1.45, 0.15, (1.0, 4.0)


def arrange(bodies: UnitBodies, scale: Floats, sizes: Sizes) -> tuple[Floats, Bools]:
    """New scales (N,), and who is carried. Whoever's distance is less sure moves more."""
    if len(bodies) < 2:
        return scale, np.zeros(len(bodies), bool)
    hips, shoulders = bodies.trunk[:, :1], bodies.trunk[:, 1:]
    legs = (hips + bodies.sole[:, None]) / 2
    balls = np.concatenate([hips + _BALL_PLACES[:, None] * (shoulders - hips), legs], axis=1)
    distance = np.linalg.norm(balls, axis=2).clip(0.1)
    rays, radii = unit(balls), _BALL_RADII / distance

    first, second = _neighbours(hips[:, 0] * scale[:, None], rays[:, 1])
    apart_squared = 2 - 2 * rays[first] @ rays[second].mT
    clear_squared = (radii[first, :, None] + radii[second, None]) ** 2 - apart_squared
    reach = _ARM_REACH / np.minimum(distance[first, 0], distance[second, 0])
    near = apart_squared.min(axis=(1, 2)) < reach**2
    first, second, clear_squared = first[near], second[near], clear_squared[near]
    first_in_front = _hidden(bodies, second, rays[first], radii[first]) - _hidden(
        bodies, first, rays[second], radii[second]
    )
    first_in_front = first_in_front.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)

    ranges = distance * scale[:, None]
    shift = _carried(bodies, sizes, ranges[:, 0], np.r_[first, second], np.r_[second, first], first_in_front)
    log_range = np.log(ranges) + shift[:, None]
    behind = log_range[second, None] - log_range[first, :, None]
    needed = np.where(clear_squared > 0, np.sqrt(clear_squared.clip(0)), -np.inf)
    # How much the second must recede from the first to be wholly behind it, or approach to be wholly in front.
    recede, approach = (needed - behind).max(axis=(1, 2)), (needed + behind).max(axis=(1, 2))

    variance = sizes.own_log_std**2
    std = np.sqrt(variance[first] + variance[second])
    log_odds = first_in_front + 0.5 * (approach.clip(0) ** 2 - recede.clip(0) ** 2) / std**2
    stays = log_odds + 1e-6 * np.tanh(behind.mean(axis=(1, 2))) >= 0
    front, back, gap = np.where(stays, first, second), np.where(stays, second, first), np.where(stays, recede, approach)
    binding = np.abs(gap) < _FARTHEST_MOVE_STDS * std + 0.1 * (gap < 0)
    return scale * np.exp(shift + _separate(front[binding], back[binding], gap[binding], variance)), shift != 0


def _neighbours(*spaces: Floats) -> tuple[Ints, Ints]:
    """Each pair once, of people who are among each other's nearest in any of the spaces (N, 3)."""
    count = len(spaces[0])
    others = np.hstack([KDTree(points).query(points, k=min(_NEIGHBOURS + 1, count))[1] for points in spaces])
    own = np.arange(count)[:, None]
    codes = np.minimum(own, others) * count + np.maximum(own, others)
    return np.divmod(np.unique(codes[own != others]), count)


def _hidden(bodies: UnitBodies, people: Ints, rays: Floats, radii: Floats) -> Floats:
    """Log-odds that each of `people` is behind the balls given for it: its keypoints that they cover are unsure."""
    apart_squared = 2 - 2 * unit(bodies.points)[people] @ rays.mT
    covered = (apart_squared < (_SILHOUETTE_GROWTH * radii[:, None]) ** 2).any(axis=2)
    relative = bodies.seen / bodies.seen.max(axis=1, keepdims=True).clip(1e-6)
    # A keypoint that nobody has, such as the heels in a COCO file, is not hidden.
    log_odds = _LOG_ODDS_PER_KEYPOINT * (_NEUTRAL_CONFIDENCE - relative).clip(0) * bodies.seen.any(axis=0)
    return dot(covered * 1.0, log_odds[people])


def _carried(
    bodies: UnitBodies, sizes: Sizes, ranges: Floats, small: Ints, large: Ints, first_in_front: Floats
) -> Floats:
    """Changes of log scale (N,). A child who is against an adult, well above their feet, is at that adult's distance.

    Such a child looks just like an adult farther off, so it takes more evidence if the ground would hold that adult.
    """
    ratio = ranges[large] / ranges[small]
    height, childlike = sizes.height[small] * ratio, (bodies.child_log_odds + bodies.age_log_odds[:, 0])[small]
    grounded = sizes.support[small] == ON_GROUND
    evidence = childlike + np.r_[first_in_front, -first_in_front]
    carried = (
        (sizes.support[large] == ON_GROUND)
        & (sizes.height[large] > _ADULT_HEIGHT)
        & ((sizes.height[small] > _ADULT_HEIGHT) | ~grounded)
        & (height == height.clip(*_CARRIED_HEIGHTS))
        & ~sizes.measured[small]
        & (childlike > 0)
        & (evidence > np.where(grounded, _CARRIED_LOG_ODDS[1], _CARRIED_LOG_ODDS[0]))
    )
    carriers = np.bincount(small[carried], minlength=len(bodies))
    shift: Floats = np.bincount(small[carried], np.log(ratio[carried]), len(bodies)) / carriers.clip(1)
    return shift


def _separate(front: Ints, back: Ints, gap: Floats, variance: Floats) -> Floats:
    """The least moves x (N,), measured by `variance`, with x[back] - x[front] >= gap: projected ascent on the dual."""
    count = len(variance)
    moves, force = np.zeros(count), np.zeros(len(gap))
    load = variance * np.bincount(np.r_[front, back], minlength=count)
    for _ in range(_ROUNDS if (gap > 0).any() else 0):
        force = np.maximum(force + (gap - moves[back] + moves[front]) / (load[front] + load[back]), 0)
        moves = variance * (np.bincount(back, force, count) - np.bincount(front, force, count))
    return moves
