"""Each metric as a function of true and found arrays. NaN in the truth marks a point with no label.

Pair metrics return sums and counts, so that frames pool. They take one person against the rest at a time, and so
need memory for N numbers, not N × N.
"""

from collections.abc import Iterator

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS

_REDUNDANCY_ALLOWED = 1.02
_TINY = 1e-12


def pair_count(people: int) -> int:
    return people * (people - 1) // 2


def order_agreement(true: Floats, found: Floats, margin: float = 0.0) -> tuple[int, int]:
    """The count of pairs in the right order, and of all pairs, whose true values (N,) are `margin` or more apart."""
    right = counted = 0
    for i in range(len(true) - 1):
        true_gap = true[i + 1 :] - true[i]
        apart = np.abs(true_gap) >= margin
        right += int(np.count_nonzero(apart & (np.sign(true_gap) == np.sign(found[i + 1 :] - found[i]))))
        counted += int(np.count_nonzero(apart))
    return right, counted


def distance_similarity(true: Floats, found: Floats) -> tuple[float, float]:
    """PPDS and PA-PPDS of points (N, 3), each summed over all pairs: 1 − min(|d̂ − d| / d, 1)."""
    scales = np.array([[1.0], [_similarity(found[None], true[None])[1][0] if len(true) else 1.0]])
    error = np.zeros(2)
    for true_gap, gap in zip(_pair_distances(true), _pair_distances(found), strict=True):
        error += np.minimum(np.abs(scales * gap - true_gap) / (true_gap + _TINY), 1).sum(axis=1)
    plain, aligned = pair_count(len(true)) - error
    return float(plain), float(aligned)


def normalised_distance_error(true: Floats, found: Floats) -> float:
    """d_norm of two or more points (N, 3): the mean over pairs of |d / max d − d̂ / max d̂|."""
    true, found = (points / (_diameter(points) + _TINY) for points in (true, found))
    pairs = zip(_pair_distances(true), _pair_distances(found), strict=True)
    return float(sum(np.abs(true_gap - gap).sum() for true_gap, gap in pairs) / pair_count(len(true)))


def redundancy(true_count: int, found_count: int) -> float:
    """RP: the punishment, from 0 to 1, for finding more people than there are."""
    return float(np.clip(found_count / max(true_count, _TINY) - _REDUNDANCY_ALLOWED, 0, 1))


def keypoint_similarity(true: Floats, found: Floats, area: Floats) -> Floats:
    """OKS (N,) of COCO's keypoints (N, 17, 2), for people who cover `area` (N,) pixels."""
    spread = 8 * area[:, None] * KEYPOINT_SIGMAS[: true.shape[1]] ** 2
    return labelled_mean(np.exp(-np.square(found - true).sum(axis=-1) / (spread + _TINY)))


def joint_error(true: Floats, found: Floats) -> Floats:
    """MPJPE (N,) of joints (N, J, 3), as they are given."""
    return labelled_mean(np.linalg.norm(found - true, axis=-1))


def aligned_joint_error(true: Floats, found: Floats) -> Floats:
    """PA-MPJPE (N,): the same after each person's best rotation, scale and shift. NaN with fewer than 3 joints."""
    residuals, _ = _similarity(found, true)
    enough = np.isfinite(true[..., 0]).sum(axis=1) >= 3
    return np.where(enough, labelled_mean(np.linalg.norm(residuals, axis=-1)), np.nan)


def labelled_mean(values: Floats) -> Floats:
    """The mean along axis 1 of what is not NaN; NaN if all is."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1)
    return mean


def _similarity(points: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Umeyama's least-squares fit, without reflection, of sets (N, P, 3): the residuals, and the scales (N,)."""
    points = np.where(np.isnan(target), np.nan, points)
    points, target = (each - labelled_mean(each)[:, None] for each in (points, target))
    present = np.nan_to_num(points)
    left, singular, right = np.linalg.svd(present.mT @ np.nan_to_num(target))
    signs = np.ones_like(singular)
    signs[:, 2] = np.sign(np.linalg.det(left @ right))
    scale = (singular * signs).sum(axis=1) / (np.square(present).sum(axis=(1, 2)) + _TINY)
    return scale[:, None, None] * points @ (left * signs[:, None]) @ right - target, scale


def _pair_distances(points: Floats) -> Iterator[Floats]:
    """From each point to those after it."""
    axes = np.ascontiguousarray(points.T)
    for i in range(len(points) - 1):
        steps = axes[:, i + 1 :] - axes[:, i, None]
        yield np.sqrt(np.einsum("ij,ij->j", steps, steps))


def _diameter(points: Floats) -> float:
    return float(max(gaps.max() for gaps in _pair_distances(points)))
