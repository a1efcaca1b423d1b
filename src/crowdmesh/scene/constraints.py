"""What the user knows."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, Ints
from crowdmesh.errors import InputError


@dataclass(frozen=True)
class ControlPoints:
    """Pixels whose places in the user's frame are known."""

    names: tuple[str, ...]
    pixels: Floats
    """(P, 2)"""
    world: Floats
    """(P, 3) in metres, with z up."""
    source: str = "control points"
    """For messages."""


@dataclass(frozen=True)
class KnownDistance:
    """Between two points of the ground."""

    pixels: Floats
    """(2, 2)"""
    metres: float

    def __post_init__(self) -> None:
        if not self.metres > 0 or np.array_equal(*self.pixels):
            raise InputError(self, "needs two different pixels, and metres above 0")

    def __str__(self) -> str:
        return f"known distance {','.join(f'{value:g}' for value in self.pixels.flat)}={self.metres:g}"


@dataclass(frozen=True)
class Constraints:
    """What the user knows about a photo."""

    heights: dict[int, float] = field(default_factory=dict)
    """Standing heights in metres, by the index of the person."""
    camera_height: float | None = None
    """Metres above the ground."""
    pitch_degrees: float | None = None
    """Positive looks down."""
    distances: tuple[KnownDistance, ...] = ()
    control_points: ControlPoints | None = None
    """They settle the ground, so the camera's height, its pitch and `distances` are then not used."""
    world_from_camera: RigidTransform | None = None
    """The camera's pose in the user's frame. Control points come before it."""

    def __post_init__(self) -> None:
        for person, height in self.heights.items():
            if not 0.3 <= height <= 2.8:
                raise InputError(f"height of person {person}", f"{height:g} is not a height in metres (0.3 to 2.8)")
        if self.camera_height is not None and not 0.01 <= self.camera_height <= 2000:
            raise InputError("camera height", f"{self.camera_height:g} is not a height in metres (0.01 to 2000)")
        if self.pitch_degrees is not None and not -90 <= self.pitch_degrees <= 90:
            raise InputError("pitch", f"{self.pitch_degrees:g} is not an angle from -90 to 90 degrees")

    @property
    def tells_of_view(self) -> bool:
        """Whether anything is known of where the camera is."""
        facts = self.camera_height, self.pitch_degrees, self.control_points, self.world_from_camera
        return bool(self.distances) or any(fact is not None for fact in facts)

    def by_row(self, numbers: Ints) -> Self:
        """With the heights by row, for people with these numbers."""
        heights = {row: self.heights[number] for row, number in enumerate(numbers.tolist()) if number in self.heights}
        return replace(self, heights=heights)

    def heights_of(self, count: int) -> Floats:
        """(count,) metres, NaN where unknown."""
        heights = np.full(count, np.nan)
        for person, height in self.heights.items():
            if person not in range(count):
                raise InputError(f"height of person {person!r}", f"the photo has {count} people, numbered from 0")
            heights[person] = height
        return heights
