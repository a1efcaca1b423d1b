"""The records that stages hand each other: frozen arrays with one row per person."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import Detail, Posed, mannequin
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.threads import single_threaded_blas

AGE_BANDS = ("toddler", "child", "older child", "adult")
"""Up to 3 years, 8 and 13, and above."""
RESTS = ("feet", "seat", "mount", "floor", "nothing")
"""What a person can rest on. `floor` is the ground under another part than the feet."""
IMAGE_FEATURE_SIZE = 256
APPEARANCE_PARTS = 8
IN_MEMORY = "in memory"
"""Marks a column that tells of a person's age or looks, with its shape. It is never written: it reads as zeros."""


@dataclass(frozen=True)
class Rows:
    """A record whose fields all have one row per person."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    def columns(self) -> list[Any]:
        """Every array, those of inner records too."""
        return [part for each in vars(self).values() for part in (each.columns() if isinstance(each, Rows) else [each])]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(columns: list[Any]) -> Any:
            return (columns[0].concatenate if isinstance(columns[0], Rows) else np.concatenate)(columns)

        return cls(**{column.name: joined([getattr(part, column.name) for part in parts]) for column in fields(cls)})


@dataclass(frozen=True)
class Evidence(Rows):
    """What the person network sees besides the keypoints. It stays in memory: no output holds any of it."""

    given: Bools
    """(N,): false, and the rest zeros, for someone whom it has not seen."""
    visibility: Floats
    """(N, 22, 3): the probabilities that each keypoint, and the top of the head, is visible, hidden or out of frame."""
    head_top: Floats
    """(N, 3): x, y and their uncertainty, in pixels."""
    depth: Floats
    """(N, 21): how far each keypoint is behind the hips, in pixels at the person's distance."""
    age: Floats = field(metadata={IN_MEMORY: (len(AGE_BANDS),)})
    """(N, 4): the log-likelihood of each of `AGE_BANDS`, over an adult's."""
    build: Floats
    """(N,): see `BodyModel.build`."""
    rest: Floats
    """(N, 5): the probability of each of `RESTS`."""
    up: Floats
    """(N, 2): which way is up around the person, in the photo. Its length is a von Mises concentration."""
    feature: Floats = field(metadata={IN_MEMORY: (IMAGE_FEATURE_SIZE,)})
    """(N, 256): the paper's image feature."""

    @classmethod
    def none(cls, count: int) -> Self:
        points = len(KEYPOINTS)
        shapes = (points + 1, 3), (3,), (points,), (len(AGE_BANDS),), (), (len(RESTS),), (2,), (IMAGE_FEATURE_SIZE,)
        return cls(np.zeros(count, bool), *(np.zeros((count, *shape), np.float32) for shape in shapes))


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
    keypoint_std: Floats = field(default_factory=lambda: np.zeros(0))
    """(N, 21): each keypoint's uncertainty along each axis; zeros if its source does not say."""
    evidence: Evidence = field(default_factory=lambda: Evidence.none(0))
    ids: Ints = field(default_factory=lambda: np.zeros(0, int))
    """(N,): each person's number, the same in every frame. If left out, the rows count from 0."""
    frames: Ints = field(default_factory=lambda: np.zeros(0, int))
    """(N,): the frame that each was seen in. If left out it is 0, as for a photo."""
    appearance: Floats = field(default_factory=lambda: np.zeros(0), metadata={IN_MEMORY: (APPEARANCE_PARTS, 4)})
    """(N, 8, 4): in a video, the colour of each part and how clearly it is seen. It stays in memory."""

    @classmethod
    def none(cls) -> Self:
        points = np.zeros((0, len(KEYPOINTS), 2))
        return cls(np.zeros((0, 4)), np.zeros(0), np.zeros(0, bool), points, points[..., 0])

    def __post_init__(self) -> None:
        if not len(self.keypoint_std):
            object.__setattr__(self, "keypoint_std", np.zeros(self.confidence.shape))
        if len(self.evidence) != len(self):
            object.__setattr__(self, "evidence", Evidence.none(len(self)))
        if not len(self.ids):
            object.__setattr__(self, "ids", np.arange(len(self)))
        if not len(self.frames):
            object.__setattr__(self, "frames", np.zeros(len(self), int))
        if self.appearance.ndim == 1:
            object.__setattr__(self, "appearance", np.zeros((len(self), APPEARANCE_PARTS, 4), np.float32))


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

    @single_threaded_blas()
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
    age: Floats = field(default_factory=lambda: np.zeros(0), metadata={IN_MEMORY: (len(AGE_BANDS),)})
    """(N, 4): `Evidence.age`, which comes from looks. Zeros say nothing."""
    mounted: Floats = field(default_factory=lambda: np.zeros(0))
    """(N,): the probability of riding, with the feet off the ground."""

    def __post_init__(self) -> None:
        if not len(self.age):
            object.__setattr__(self, "age", np.zeros((len(self), len(AGE_BANDS))))
        if not len(self.mounted):
            object.__setattr__(self, "mounted", np.zeros(len(self)))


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
