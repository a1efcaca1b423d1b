"""The depth-ordering loss (Huang et al. 2023, equation 2): whoever an instance mask shows must be the one in front."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from crowdmesh.arrays import Floats, Ints, like
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.crowd import pixel_boxes
from crowdmesh.render.raster import DepthBuffer, window
from crowdmesh.scene.records import Rows

_CLEARANCE = 0.15
"""Metres between the near sides of two people. With none, the one behind would stop inside the other."""
_MAJORITY = 0.7
_SMALL_OVERLAP = 0.05
"""Of the hidden person's area. A pair that shares less counts for less."""


@dataclass(frozen=True)
class Samples(Rows):
    """Points of people's near sides, one for each person and pixel that they cover."""

    pixel: Ints
    person: Ints
    corners: Ints
    """(P, 3) vertices of the person's mesh."""
    weights: Floats
    """(P, 3)"""

    def depth(self, vertex_depths: Tensor) -> Tensor:
        """(P,) from z (N, V) of the vertices, with its gradient."""
        flat = torch.as_tensor(
            self.person[:, None] * vertex_depths.shape[1] + self.corners, device=vertex_depths.device
        )
        corners = vertex_depths.flatten().index_select(0, flat.flatten()).view(flat.shape)
        depth: Tensor = (corners * like(self.weights, vertex_depths)).sum(dim=1)
        return depth


@dataclass(frozen=True)
class Overlaps(Rows):
    """Pixels that two rendered people cover, and that the mask gives to one of them."""

    shown: Samples
    hidden: Samples
    share: Floats
    """(P,): it sums to about 1 over each pair."""

    def numbered_from(self, first: int) -> Self:
        shown, hidden = (replace(side, person=side.person + first) for side in (self.shown, self.hidden))
        return replace(self, shown=shown, hidden=hidden)

    def among_the_involved(self) -> tuple[Self, Ints]:
        """With the people numbered among those who overlap someone, and the rows of those."""
        involved = np.union1d(self.shown.person, self.hidden.person)
        shown, hidden = (replace(side, person=involved.searchsorted(side.person)) for side in (self.shown, self.hidden))
        return replace(self, shown=shown, hidden=hidden), involved


def find_overlaps(vertices: Floats, faces: Ints, camera: Camera, masks: Ints) -> Overlaps:
    """Render each mesh (N, V, 3) alone, and compare it with `masks` (H, W) of rows, −1 for the background."""
    count, view = len(vertices), camera.resized(masks.shape[1], masks.shape[0])
    parts, areas = (
        [Samples(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3), int), np.zeros((0, 3)))],
        np.zeros(count),
    )
    for person, (x0, y0, x1, y1) in enumerate(pixel_boxes(view, vertices).astype(int).tolist()):
        owners = masks[y0:y1, x0:x1]
        if owners.size:
            parts.append(
                _near_side(vertices[person], faces, window(view, x0, y0, x1, y1), person, (x0, y0), view.width)
            )
            areas[person] = len(parts[-1])
    samples = Samples.concatenate(parts)
    owner = masks.ravel()[samples.pixel]
    own, others = np.flatnonzero(owner == samples.person), np.flatnonzero((owner != samples.person) & (owner >= 0))
    owners_sample = np.full(masks.size, -1, np.int32)
    owners_sample[samples.pixel[own]] = own
    others = others[owners_sample[samples.pixel[others]] >= 0]
    shown, hidden = samples[owners_sample[samples.pixel[others]]], samples[others]

    # Where a mesh spills a little over its mask, it seems to be hidden by whoever is really far behind it.
    # So each pair's pixels vote, and only a clear winner's count.
    low, high = np.sort([shown.person, hidden.person], axis=0)
    pair = np.unique(low * count + high, return_inverse=True)[1]
    side = 2 * pair + (shown.person == low)
    votes, shared = np.bincount(side)[side], np.bincount(pair)[pair]
    clear = votes >= _MAJORITY * shared
    share = 1 / (shared + _SMALL_OVERLAP * areas[hidden.person])
    return Overlaps(shown[clear], hidden[clear], share[clear])


def _near_side(
    vertices: Floats, faces: Ints, view: Camera, person: int, corner: tuple[int, int], width: int
) -> Samples:
    drawn = list(DepthBuffer(view).draw(vertices[None], faces))[::-1]
    pixel, last = np.unique(np.concatenate([part.pixel for part in drawn]), return_index=True)
    y, x = np.divmod(pixel, view.width)
    return Samples(
        pixel=(y + corner[1]) * width + x + corner[0],
        person=np.full(len(pixel), person),
        corners=np.concatenate([part.corners.T for part in drawn])[last],
        weights=np.concatenate([part.weights.T for part in drawn])[last],
    )


def ordering_loss(vertex_depths: Tensor, overlaps: Overlaps) -> Tensor:
    """log(1 + exp(shown − hidden)) over the pixels in the wrong order, relative to their distance, for each person."""
    shown, hidden = overlaps.shown.depth(vertex_depths), overlaps.hidden.depth(vertex_depths)
    excess = shown - hidden + _CLEARANCE
    share = like(overlaps.share, excess) * (excess > 0) / shown.detach()
    loss: Tensor = (softplus(excess) * share).sum() / len(vertex_depths)
    return loss
