"""Each person as a virtual camera sees them that looks straight at them, so that their place in the photo drops out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from crowdmesh.arrays import Array, Bools, Floats, namespace
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.rotations import frame_from_axes
from crowdmesh.scene.records import AGE_BANDS, RESTS, Observations, Rows

FEATURE_SIZE = 4 * len(KEYPOINTS) + 16
EVIDENCE_SIZE = 3 * len(KEYPOINTS) + 5 + len(AGE_BANDS) + len(RESTS)
_AGE_LOG_PRIOR = np.log([0.03, 0.04, 0.05, 0.88])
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
    evidence: Floats
    """(N, EVIDENCE_SIZE): what the person network adds to them, or zeros."""
    image_feature: Floats
    build: Floats
    """(N,): as the person network sees it, or NaN."""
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
        boxed,
        offsets * 4 * boxed[:, None],
        np.exp(-room * 40),
        np.exp(-room * 5),
        box_code,
    ]
    edges = np.concatenate([inwards, offsets[..., None]], axis=-1)
    evidence = observations.evidence
    head_top = (perspective(camera.rays(evidence.head_top[:, None, :2]) @ turn)[:, 0] / size[:, None]).clip(-3, 3)
    return Views(
        camera_from_view=turn,
        size=size,
        keypoints=keypoints,
        confidence=observations.confidence,
        edges=edges,
        edge_seen=boxed[:, None] & (room > 0.015),
        features=features,
        evidence=_evidence_features(observations, head_top, longer_side),
        image_feature=evidence.feature,
        build=np.where(evidence.given, evidence.build, np.nan),
        box_code=box_code,
    )


def _evidence_features(observations: Observations, head_top: Floats, side_px: Floats) -> Floats:
    evidence, seen, std = observations.evidence, observations.confidence > 0, observations.keypoint_std
    head_seen = 1 / (1 + (evidence.head_top[:, 2:] / side_px / 0.08) ** 2)
    features: Floats = np.c_[
        (evidence.depth / side_px).clip(-1, 1) * 6 * seen,
        (evidence.visibility[:, :-1, 0] - 0.7) * seen,
        np.log((std / side_px / 0.03).clip(0.05, 20)) / 2 * seen * (std > 0),
        head_top * 4 * head_seen,
        head_seen,
        evidence.build * 6,
        np.ones(len(seen)),
        softmax(evidence.age + _AGE_LOG_PRIOR, axis=1) * 2,
        evidence.rest * 2,
    ]
    return features * evidence.given[:, None]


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
