"""The result for one photo."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.records import Bodies, Rows

Support = Literal["ground", "raised", "airborne", "unseen"]
SUPPORTS: tuple[Support, ...] = get_args(Support)


@dataclass(frozen=True)
class Places(Rows):
    """Where each person is, and how surely."""

    position: Floats
    """(N, 3) in the camera frame: the point under the pelvis, on whatever supports the person."""
    distance_std: Floats
    """(N,) in metres, including the uncertainty of the lens."""
    height_std: Floats
    """(N,) in metres."""
    support: Ints
    """(N,) indices into `SUPPORTS`."""


@dataclass(frozen=True)
class Person:
    """One row of a reconstruction. Points are in metres, in the camera frame."""

    box: Floats
    score: float
    position: Floats
    height: float
    distance_std: float
    height_std: float
    support: Support
    group: int
    has_keypoints: bool
    """False for someone placed from their box alone, whose pose is a guess."""
    joints: dict[str, Floats]
    """COCO's 17 keypoints and `pelvis`."""
    pose: Floats
    shape: Floats

    @property
    def distance(self) -> float:
        """From the camera to `position`."""
        return float(np.linalg.norm(self.position))


@dataclass(frozen=True)
class Reconstruction:
    camera: Camera
    ground: Ground | None
    bodies: Bodies
    places: Places
    boxes: Floats
    """(N, 4)"""
    scores: Floats
    """(N,)"""
    groups: Ints
    """(N,): people who are close together and act alike share a number."""
    has_keypoints: Bools
    """(N,)"""
    image: str = ""
    """The photo's file name, without its folder."""
    calibration: Calibration | None = None
    """What `camera` and `ground` come from. None in a scene that was stored without it."""

    @cached_property
    def people(self) -> list[Person]:
        keypoints = self.bodies.keypoints()[:, : len(COCO_KEYPOINTS)]
        return [
            Person(
                box=self.boxes[i],
                score=float(self.scores[i]),
                position=self.places.position[i],
                height=float(self.bodies.height[i]),
                distance_std=float(self.places.distance_std[i]),
                height_std=float(self.places.height_std[i]),
                support=SUPPORTS[self.places.support[i]],
                group=int(self.groups[i]),
                has_keypoints=bool(self.has_keypoints[i]),
                joints={**dict(zip(COCO_KEYPOINTS, keypoints[i], strict=True)), "pelvis": self.bodies.pelvis[i]},
                pose=self.bodies.pose[i],
                shape=self.bodies.shape[i],
            )
            for i in range(len(self.bodies))
        ]

    @property
    def to_world(self) -> RigidTransform:
        """From the camera frame. With no ground, the camera is level and the lowest person is at z = 0."""
        if self.calibration and self.calibration.world_from_camera is not None:
            return self.calibration.world_from_camera
        lowest = float(self.places.position[:, 1].max()) if len(self.places) else 0.0
        return (self.ground or Ground(up_from_tilt(0.0, 0.0), lowest)).world_from_camera

    @property
    def world_from_camera(self) -> Floats:
        """`to_world` as a matrix (4, 4)."""
        matrix: Floats = self.to_world.as_matrix()
        return matrix

    def distances(self) -> Floats:
        """(N, N) metres between people's positions."""
        distances: Floats = cdist(self.places.position, self.places.position)
        return distances
