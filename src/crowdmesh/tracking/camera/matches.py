"""Feature tracks as dense arrays over pairs of frames, and the rotations that align them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from crowdmesh.arrays import Bools, Floats, Ints, dot
from crowdmesh.geometry.camera import Camera
from crowdmesh.tracking.camera.features import GREY_SIDE, Features

NOISE_PX = 0.3
"""Of a feature that is followed for a moment, in grey pixels."""
MIN_MATCHES = 6
INDEPENDENT_FEATURES = 50
"""Features share their errors, so thousands say no more of the lens than this many would."""
USELESS_LOG_STD = 0.5


def grey_pixel(camera: Camera) -> float:
    """The size of a grey pixel, in the camera's."""
    return max(camera.width, camera.height, GREY_SIDE) / GREY_SIDE


def grey_angle(camera: Camera) -> float:
    return grey_pixel(camera) / camera.fx


def pixel_angles(cosines: Floats) -> Floats:
    """The angles that pixels span at these cosines from the axis, over that of the middle one."""
    return np.asarray(cosines.clip(0.5) ** 1.5)


def spaced(frames: Ints, times: Floats, seconds: float) -> Ints:
    """The first and last of the rising `frames`, and others at least `seconds` apart."""
    chosen, last = [frames[0]], times[frames[-1]]
    for frame in frames[1:-1]:
        if times[frame] - times[chosen[-1]] >= seconds and last - times[frame] >= seconds / 2:
            chosen.append(frame)
    return np.unique([*chosen, frames[-1]])


@dataclass(frozen=True)
class Matches:
    """The features of K host frames, padded to M, each sought in T other frames. They are rows of a `Features`."""

    hosts: Ints
    """(K, M)"""
    targets: Ints
    """(K, T, M)"""
    found: Bools
    """(K, T, M)"""

    @classmethod
    def of(cls, features: Features, hosts: Ints, targets: Ints, stride: int = 1) -> Self:
        """Frames (K,) and (K, T). With a `stride`, the hosts take turns, and each has that share of its features."""
        starts, stops = np.searchsorted(features.frames, [hosts, hosts + 1])
        rows = starts[:, None] + np.arange(0, (stops - starts).max(), stride) + np.arange(len(hosts))[:, None] % stride
        return cls.of_rows(features, np.where(rows < stops[:, None], rows, -1), targets)

    @classmethod
    def of_rows(cls, features: Features, rows: Ints, targets: Ints) -> Self:
        """`rows` (K, M) are -1 for padding."""
        count = int(features.ids.max()) + 1
        keys = features.frames.astype(np.int64) * count + features.ids
        wanted = targets[..., None].astype(np.int64) * count + features.ids[rows][:, None]
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return cls(rows, places, (keys[places] == wanted) & (rows >= 0)[:, None])


def quantile(values: Floats, counted: Bools, share: float) -> Floats:
    """Along the last axis, of the values that count. It is zero where none does."""
    ordered, count = np.sort(np.where(counted, values, np.inf), axis=-1), counted.sum(axis=-1)
    return np.where(count > 0, np.take_along_axis(ordered, (count * share).astype(int)[..., None], -1)[..., 0], 0)


def inlier_weights(errors: Floats, counted: Bools, noise: float, strictness: float = 2.0) -> Floats:
    """For errors (..., M), at a scale that shrinks with their median to the noise.

    A strictness of 0.5 is convex, like Huber's; 1 is Cauchy's; and 2 is Geman and McClure's.
    """
    scale = 2 * np.maximum(quantile(errors, counted, 0.4)[..., None], noise)
    weights: Floats = counted / (1 + (errors / scale) ** 2) ** strictness
    return weights


def aligning(source: Floats, target: Floats, weights: Floats) -> Floats:
    """Kabsch: the rotations (K, 3, 3) that best turn unit vectors (K, M, 3) to others. With too few, the identity."""
    moments = (target * weights[..., None]).mT @ source
    left, _, right = np.linalg.svd(np.where((np.count_nonzero(weights, -1) < 3)[:, None, None], np.eye(3), moments))
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    rotations: Floats = left @ right
    return rotations


def aligning_robustly(source: Floats, target: Floats, weights: Floats, noise: float, rounds: int = 5) -> Floats:
    rotations = aligning(source, target, weights)
    for _ in range(rounds):
        misses = source @ rotations.mT - target
        rotations = aligning(source, target, weights * inlier_weights(np.sqrt(dot(misses, misses)), weights > 0, noise))
    return rotations


def at_all_times(rotations: Floats, known: Floats, times: Floats) -> Floats:
    """Rotations (N, 3, 3) at the times `known`, interpolated."""
    return np.asarray(Slerp(known, Rotation.from_matrix(rotations))(times.clip(known[0], known[-1])).as_matrix())
