"""The records that stages hand each other: frozen arrays with one row per person."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import Detail, Posed, mannequin
from crowdmesh.geometry.rotations import rotation_matrix


@dataclass(frozen=True)
class Rows:
    """A record whose fields all have one row per person."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(columns: list[Any]) -> Any:
            return (columns[0].concatenate if isinstance(columns[0], Rows) else np.concatenate)(columns)

        return cls(**{column.name: joined([getattr(part, column.name) for part in parts]) for column in fields(cls)})


@dataclass(frozen=True)
class Observations(Rows):
    """What is seen of each person, in the pixels of the upright photo. Every number is finite."""

    boxes: Floats
    """(N, 4): x0, y0, x1, y1."""
    scores: Floats
    """(N,) from 0 to 1."""
    outlined: Bools
    """(N,): the box hugs the visible body, as a detector's does. A box around keypoints does not."""
    keypoints: Floats
    """(N, 21, 2), in the order of `KEYPOINTS`."""
    confidence: Floats
    """(N, 21) from 0 to 1: the expected keypoint similarity. At 0 the keypoint is missing and its position ignored."""
    hints: Floats
    """(N, 21, 3): the keypoint model's own 3D guess in metres from the hips, on the camera's axes; zeros if none."""
    ids: Ints = field(default_factory=lambda: np.zeros(0, int))
    """(N,): each person's number, the same in every frame. If left out, the rows count from 0."""
    frames: Ints = field(default_factory=lambda: np.zeros(0, int))
    """(N,): the frame that each was seen in. If left out it is 0, as for a photo."""

    def __post_init__(self) -> None:
        if not len(self.ids):
            object.__setattr__(self, "ids", np.arange(len(self)))
        if not len(self.frames):
            object.__setattr__(self, "frames", np.zeros(len(self), int))


@dataclass(frozen=True)
class Bodies(Rows):
    """Posed mannequins in the camera frame, in metres."""

    pose: Floats
    """(N, 24, 3): rotation vectors, each relative to its parent. The first turns the body into the camera frame."""
    shape: Floats
    """(N, S): proportions, without size."""
    height: Floats
    """(N,) when standing."""
    pelvis: Floats
    """(N, 3): the midpoint of the hips."""

    def posed(self) -> Posed:
        return mannequin().posed(rotation_matrix(self.pose), self.shape)

    def keypoints(self) -> Floats:
        """(N, 21, 3)"""
        return self.placed(self.posed().keypoints())

    def outline(self) -> Floats:
        """(N, P, 3): enough of the skin for a box or a lowest point."""
        return self.placed(self.posed().outline())

    def vertices(self, detail: Detail = "fine") -> Floats:
        """(N, V, 3)"""
        return self.placed(self.posed().vertices(detail))

    def placed(self, unit_points: Floats) -> Floats:
        """Points (N, P, 3) of `posed()` in the camera frame."""
        return unit_points * self.height[:, None, None] + self.pelvis[:, None]


@dataclass(frozen=True)
class BodyCues(Rows):
    """What each body says about the scene, and how surely, before anyone is placed."""

    up: Floats
    """(N, 3): the direction against gravity in the camera frame, of unit length."""
    up_std: Floats
    """(N,) in radians, about each axis."""
    contact: Floats
    """(N,): the probability that the body's lowest point rests on something."""
    sole_std: Floats
    """(N,): uncertainty of where that point is in the photo, in standing heights. Large if the feet are not seen."""
    size_std: Floats
    """(N,): standard deviation of the logarithm of distance over height."""
    child_log_odds: Floats
    """(N,): the log-likelihood ratio, from proportions alone, of being under 1.4 m tall. 0 says nothing."""


@dataclass(frozen=True)
class GroundCues(Rows):
    """What calibration has learned of the ground under each person. An infinite std says that nothing is known."""

    up: Floats
    """(N, 3): the direction against gravity in the camera frame, of unit length."""
    up_std: Floats
    """(N,) in radians, about each axis."""
    clearance: Floats
    """(N,): metres from the camera down to that ground."""
    clearance_std: Floats
    """(N,): uncertainty of its level where the person is, in metres."""
