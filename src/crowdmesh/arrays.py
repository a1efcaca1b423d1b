"""Array types, and the namespace of maths that NumPy and PyTorch share."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor. A function that takes one returns the same kind."""


def namespace(array: Array) -> Any:
    """The array API for `array`. NumPy 2 is its own, which spares the slow import of a wrapper."""
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


def like(values: Array, array: Array) -> Array:
    """`values` with the kind, type and device of `array`."""
    return namespace(array).asarray(values, dtype=array.dtype, device=device(array))


def dot(a: Floats, b: Floats) -> Floats:
    product: Floats = np.vecdot(a, b)
    return product


def unit(vectors: Array) -> Array:
    """Vectors (..., D) scaled to length 1. Zero stays zero."""
    xp = namespace(vectors)
    return vectors / xp.sqrt(xp.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-24)


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + namespace(logits).exp(-logits.clip(-30, 30)))
