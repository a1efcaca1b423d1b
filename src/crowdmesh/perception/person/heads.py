"""What the person network's two heads say, and how keypoints are read from it. NumPy and PyTorch share this."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from crowdmesh.arrays import Array, like, namespace
from crowdmesh.body.skeleton import KEYPOINTS, MIRRORED_KEYPOINTS
from crowdmesh.scene.records import AGE_BANDS, RESTS

POINTS = len(KEYPOINTS) + 1
"""The keypoints, then the top of the head."""
MIRRORED_POINTS = np.append(MIRRORED_KEYPOINTS, POINTS - 1)
BUILD_UNIT = 0.25
CELLS = 4
"""Of a heatmap, along each side of a patch."""

PATCH_OUTPUTS = {"heatmaps": POINTS * CELLS**2, "silhouette": CELLS**2, "details": POINTS * 3}
PERSON_OUTPUTS = {
    "outside": POINTS, "rough": POINTS * 2, "rough_std": POINTS, "depth": POINTS,
    "person": 1, "age": len(AGE_BANDS), "build": 1, "rest": len(RESTS), "up": 2,
}  # fmt: skip

_STEPS = (np.arange(CELLS) + 0.5) / CELLS - 0.5
_CELL_OFFSETS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_WINDOW = 0.05
"""The spread of the window about a heatmap's peak, in the square root of the crop's area."""


@dataclass(frozen=True)
class Points:
    """Lengths are in patches, from the middle of the crop. C counts cells."""

    cells: Array
    """(N, C, 2)"""
    log_heat: Array
    """(N, 22, C): where each point is, if it is in the crop."""
    fine: Array
    """(N, 22, 2): the centre of the heatmap's peak."""
    fine_log_std: Array
    rough: Array
    """(N, 22, 2): a guess from the whole crop, which may lie far outside it."""
    rough_log_std: Array
    visible_logit: Array
    depth: Array
    """(N, 22): behind the hips."""


def split(joined: Array, sizes: dict[str, int]) -> dict[str, Array]:
    ends = accumulate(sizes.values())
    return {name: joined[..., end - size : end] for (name, size), end in zip(sizes.items(), ends, strict=True)}


def read_points(by_patch: dict[str, Array], by_person: dict[str, Array], centres: Array) -> Points:
    """From the outputs of the heads, and the `centres` (N, T, 2) of the patches."""
    xp, (count, tokens) = namespace(centres), centres.shape[:2]
    side = tokens**0.5
    cells = (centres[:, :, None] + like(_CELL_OFFSETS, centres)).reshape(count, -1, 2)
    logits = by_patch["heatmaps"].reshape(count, tokens, POINTS, -1).swapaxes(1, 2).reshape(count, POINTS, -1)
    peak = cells[xp.arange(count)[:, None], xp.argmax(logits, axis=-1)]
    logits = logits - xp.max(logits, axis=-1, keepdims=True)
    heat = xp.exp(logits)
    total = xp.sum(heat, axis=-1, keepdims=True)
    heat, log_heat = heat / total, logits - xp.log(total)

    near = heat * xp.exp(squared_distances(peak, cells) * (-0.5 / (_WINDOW * side) ** 2))
    fine = near @ cells / xp.sum(near, axis=-1, keepdims=True)
    spread = xp.sum(heat * squared_distances(fine, cells), axis=-1)
    by_token = xp.sum(heat.reshape(count, POINTS, tokens, -1), axis=-1)
    details = xp.sum(by_token.mT[..., None] * by_patch["details"].reshape(count, tokens, POINTS, 3), axis=1)
    return Points(
        cells=cells,
        log_heat=log_heat,
        fine=fine,
        fine_log_std=constant(xp.log(spread / 4 + 1e-4) / 2) + details[..., 0] / 4,
        rough=xp.sinh((by_person["rough"] / 4).clip(-4, 4)).reshape(count, POINTS, 2) * side,
        rough_log_std=by_person["rough_std"] / 2 + np.log(side / 4),
        visible_logit=details[..., 1],
        depth=(details[..., 2] + by_person["depth"]) * side / 16,
    )


def narrowing_given_sides(found: Points) -> Array:
    """(N, 22): the factor on each fine point's uncertainty once it is settled which limb is the left one.

    Crossed legs put some of each heatmap on the other leg. A body must lie on both all the same, and not between them.
    """
    heat, squared = np.exp(found.log_heat), squared_distances(found.fine, found.cells)
    nearer = np.minimum(squared, squared[:, MIRRORED_POINTS])
    return np.sqrt(np.vecdot(heat, nearer) / np.vecdot(heat, squared))


def squared_distances(points: Array, cells: Array) -> Array:
    """(N, P, C) between points (N, P, 2) and cells (N, C, 2)."""
    across, down = (points[..., axis, None] - cells[:, None, :, axis] for axis in (0, 1))
    return across * across + down * down


def constant(values: Array) -> Array:
    """The same values, through which no gradient flows."""
    return values if isinstance(values, np.ndarray) else values.detach()
