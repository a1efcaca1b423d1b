"""Each person as a virtual camera sees them that looks straight at them, so that their place in the photo drops out."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Array, Bools, Floats, namespace
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.rotations import frame_from_axes
from crowdmesh.scene.records import Observations, Rows

FEATURE_SIZE = 7 * len(KEYPOINTS) + 17
_FEWEST_KEYPOINTS = 3
"""With fewer, the box is all that tells a person's size."""


@dataclass(frozen=True)
class Views(Rows):
    """Lengths on a view's plane z = 1 are in units of `size`."""

    camera_from_view: Floats
    """(N, 3, 3)"""
    size: Floats
    """(N,): the longer side of what is seen of the person, on the plane z = 1."""
    keypoints: Floats
    """(N, 21, 2)"""
    confidence: Floats
    """(N, 21)"""
    edges: Floats
    """(N, 4, 3): the box's left, top, right and bottom as lines a·x + b·y + c, positive inside."""
    edge_seen: Bools
    """(N, 4): the edge follows the person, not the photo's frame."""
    features: Floats
    """(N, FEATURE_SIZE)"""
    box_code: Floats
    """(N, 3): the paper's [(u − cx)/f, (v − cy)/f, size/f]."""

    @property
    def seen(self) -> Bools:
        return self.confidence > 0


def view_people(observations: Observations, camera: Camera, frames: Floats | None = None) -> Views:
    """`frames` (N, 4) are the photo's edges, for rows that come from different photos."""
    count, seen = len(observations), observations.confidence > 0
    frames = np.array([[0.0, 0, camera.width, camera.height]]) if frames is None else frames
    boxed = observations.outlined | (seen.sum(axis=1) < _FEWEST_KEYPOINTS)
    points, inside = observations.keypoints, seen[..., None]
    spread = np.c_[points.min(axis=1, where=inside, initial=np.inf), points.max(axis=1, where=inside, initial=-np.inf)]
    boxes = np.where(boxed[:, None], observations.boxes, spread)

    centre = camera.rays((boxes[:, :2] + boxes[:, 2:]) / 2)
    turn = frame_from_axes(centre, np.array([0, 1.0, 0]))[..., [2, 1, 0]] * (-1, 1, 1)
    middles = perspective(camera.rays(_edge_middles(boxes)) @ turn)
    size = np.linalg.norm(middles[:, 2:] - middles[:, :2], axis=-1).max(axis=1).clip(1e-6)
    keypoints = (perspective(camera.rays(points) @ turn) / size[:, None, None]).clip(-3, 3) * inside

    slants = turn[:, [0, 1, 0, 1], :2] - centre[:, [0, 1, 0, 1], None] * turn[:, 2:, :2]
    inwards = slants / np.linalg.norm(slants, axis=-1, keepdims=True) * np.array([1, 1, -1, -1])[:, None]
    offsets = -np.sum(inwards * middles, axis=-1) / size[:, None]
    longer_side = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True).clip(1e-9)
    room = ((boxes - frames) * (1, 1, -1, -1) / longer_side).clip(0)

    box_code = np.c_[centre[:, :2].clip(-3, 3), size.clip(0, 3)]
    features = np.c_[
        (keypoints * 4).reshape(count, 2 * len(KEYPOINTS)),
        observations.confidence * 2 - seen,
        seen - 0.5,
        (observations.hints * 2).reshape(count, 3 * len(KEYPOINTS)),
        observations.hints.any(axis=(1, 2)),
        boxed,
        offsets * 4 * boxed[:, None],
        np.exp(-room * 40),
        np.exp(-room * 5),
        box_code,
    ]
    edges = np.concatenate([inwards, offsets[..., None]], axis=-1)
    return Views(
        turn, size, keypoints, observations.confidence, edges, boxed[:, None] & (room > 0.015), features, box_code
    )


def _edge_middles(boxes: Floats) -> Floats:
    x0, y0, x1, y1 = boxes.T
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    return np.stack([x0, y, x, y0, x1, y, x, y1], axis=1).reshape(len(boxes), 4, 2)


def pelvis_from_place(place: Array, size: Array) -> Array:
    """Where (N, 3) in its view a unit-height body is.

    `place` (N, 3) holds the pelvis on the view's plane, and the logarithm of a unit's length there, both in sizes.
    """
    xp = namespace(place)
    return xp.concat([place[:, :2], 1 / size[:, None]], axis=1) * xp.exp(-place[:, 2:])


def place_from_pelvis(pelvis: Floats, size: Floats) -> Floats:
    place: Floats = np.c_[perspective(pelvis) / size[:, None], -np.log(pelvis[:, 2].clip(1e-3) * size)]
    return place


def edge_gaps(edges: Floats, plane: Floats) -> Floats:
    """How far (N, 4, P) points (N, P, 2) of the view's plane are inside each edge."""
    return edges[..., :2] @ plane.mT + edges[..., 2:]
