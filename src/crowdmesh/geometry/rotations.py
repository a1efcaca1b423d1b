"""Rotations, as matrices (..., 3, 3) and rotation vectors (..., 3) in radians."""

import numpy as np
from scipy.spatial.transform import Rotation

from crowdmesh.arrays import Array, Floats, like, namespace, unit

# Row k is the flattened matrix of "cross axis k with".
_CROSS_BASIS = np.cross(np.eye(3)[:, None], np.eye(3)[None]).swapaxes(1, 2).reshape(3, 9)


def cross_matrix(vectors: Array) -> Array:
    """The matrices (..., 3, 3) that multiply as the cross product with `vectors` (..., 3) does."""
    return (vectors.reshape(-1, 3) @ like(_CROSS_BASIS, vectors)).reshape(*vectors.shape, 3)


def rotation_matrix(rotation_vectors: Array) -> Array:
    """Rodrigues' formula, smooth at zero."""
    xp = namespace(rotation_vectors)
    half_angle = xp.sqrt(xp.sum(rotation_vectors * rotation_vectors, axis=-1, keepdims=True) + 1e-20) / 2
    vector = rotation_vectors * (xp.sin(half_angle) / (2 * half_angle))
    scalar = xp.cos(half_angle)
    diagonal = (2 * scalar * scalar - 1)[..., None] * like(np.eye(3), vector)
    return diagonal + (2 * vector)[..., None] * vector[..., None, :] + cross_matrix(2 * scalar * vector)


def rotation_vector(matrices: Floats) -> Floats:
    """The inverse of `rotation_matrix`, with angles up to pi."""
    vectors: Floats = Rotation.from_matrix(matrices, assume_valid=True).as_rotvec()
    return vectors


def unwind(matrices: Floats) -> Floats:
    """(N, 3) whose differences are the rotation vectors that take each of `matrices` (N, 3, 3) to the next."""
    return np.cumsum(np.vstack([np.zeros(3), rotation_vector(matrices[1:] @ matrices[:-1].mT)]), axis=0)[
        : len(matrices)
    ]


def frame_from_axes(first: Array, second: Array) -> Array:
    """The rotation whose x axis is along `first`, and whose y axis is as near to `second` as it can be."""
    xp = namespace(first)
    x = unit(first)
    y = unit(second - x * xp.sum(x * second, axis=-1, keepdims=True))
    return xp.stack([x, y, xp.linalg.cross(x, y)], axis=-1)


def rotation_between(start: Floats, end: Floats) -> Floats:
    """The smallest rotation that turns the direction `start` to `end`. They must not be opposite."""
    start, end = unit(start), unit(end)
    cross = cross_matrix(np.cross(start, end))
    matrices: Floats = np.eye(3) + cross + cross @ cross / (1 + np.sum(start * end, axis=-1))[..., None, None]
    return matrices


def rotate(matrices: Array, vectors: Array) -> Array:
    """Apply matrices (..., 3, 3) to vectors (..., 3)."""
    return (matrices @ vectors[..., None])[..., 0]
