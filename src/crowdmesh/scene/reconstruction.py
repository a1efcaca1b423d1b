"""The result for one photo."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NoReturn, Self, get_args

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Bools, Floats, Ints, dot, unit
from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_between
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.records import Bodies, Rows

Support = Literal["ground", "raised", "airborne", "unseen"]
SUPPORTS: tuple[Support, ...] = get_args(Support)
SHARED_ERRORS = 4
_UP = np.array([0, 0, 1.0])
_LEAST_UPRIGHT = 0.85
"""The cosine between the ground's normal and a z axis that counts as up."""
_ORIGIN_STEP_METRES = 1000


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
    own_std: Floats = field(default_factory=lambda: np.zeros(0))
    """(N,): the part of `distance_std` that is independent of the others'. If left out, all of it."""
    shared_error: Floats = field(default_factory=lambda: np.zeros(0))
    """(N, SHARED_ERRORS, 3): how `position` moves for one standard deviation of each error that everyone shares."""

    def __post_init__(self) -> None:
        if not len(self.own_std):
            object.__setattr__(self, "own_std", self.distance_std)
        if not len(self.shared_error):
            object.__setattr__(self, "shared_error", np.zeros((len(self), SHARED_ERRORS, 3)))

    def gap_std(self, first: Ints, second: Ints) -> Floats:
        """The uncertainty of the distance between the people in these rows, which broadcast."""
        gap, own = self.position[first] - self.position[second], unit(self.position) * self.own_std[:, None]
        length, direction = np.linalg.norm(gap, axis=-1), unit(gap)
        along, total = np.zeros_like(length), np.zeros_like(length)
        shared = (error[first] - error[second] for error in self.shared_error.swapaxes(0, 1))
        for errors in ((own[first], own[second]), shared):
            for error in errors:
                along, total = along + dot(error, direction) ** 2, total + dot(error, error)
        # An error across the line between two people counts too, once it is as large as their distance.
        across = np.sqrt(length**2 + (total - along).clip(0)) - length
        return np.where(first == second, 0, np.sqrt(along + across**2))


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
    number: int
    """From left to right among everyone found, whoever is left out later. Every output shows it."""
    id: int | str
    """What the keypoints or the boxes that were given call this person. Otherwise `number`."""
    world_position: Floats
    """`position` in the world frame."""
    facing: float
    """The torso's bearing in degrees, from above: 0 along the world's y, and 90 along its x."""
    elevation: float | None
    """Of the body's lowest point above the ground. None if there is no ground."""
    velocity: Floats | None = None
    """In a video: metres a second along the world's axes."""
    inferred: bool = False
    """In a video: hidden in this frame, and carried through from before and after."""

    @property
    def distance(self) -> float:
        """From the camera to `position`."""
        return float(np.linalg.norm(self.position))


def bearings(keypoints: Floats, to_plan: Floats) -> Floats:
    """(N,): `Person.facing` of keypoints (N, 21, 3), given the rotation (3, 3) from their frame to the plan's."""
    left, right = (keypoints[:, keypoint_pair("shoulder")] + keypoints[:, keypoint_pair("hip")]).swapaxes(0, 1)
    x, y, _ = to_plan @ (right - left).T
    degrees: Floats = np.degrees(np.arctan2(-y, x)) % 360
    return degrees


class PersonList(list[Person]):
    """It refuses to gain or lose anyone, since the scene would not."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError("a scene's people cannot be changed; scene.drop(...) and scene.select(...) give a new scene")

    append = extend = insert = pop = remove = clear = __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return PersonList, (list(self),)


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
    turn: int = 0
    """Degrees clockwise by which the photo was set upright, beyond its EXIF turn. Pixels are of the turned photo."""
    calibration: Calibration | None = None
    """What `camera` and `ground` come from. None in a scene that was stored without it."""
    numbers: Ints = field(default_factory=lambda: np.zeros(0, int))
    """(N,): see `Person.number`. If left out, the rows count from 0."""
    ids: tuple[int | str, ...] = ()
    """(N,): see `Person.id`."""
    time: float | None = None
    """Of a video's frame, in seconds from the start of the file. Only such a frame has the next two."""
    velocity: Floats | None = None
    inferred: Bools | None = None

    def __post_init__(self) -> None:
        if not len(self.numbers):
            object.__setattr__(self, "numbers", np.arange(len(self.bodies)))
        if not self.ids:
            object.__setattr__(self, "ids", tuple(self.numbers.tolist()))

    @cached_property
    def people(self) -> list[Person]:
        keypoints = self.bodies.keypoints()[:, : len(COCO_KEYPOINTS)]
        world, facing, elevation = self.to_world.apply(self.places.position), self.facing(), self.elevation()
        return PersonList(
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
                number=int(self.numbers[i]),
                id=self.ids[i],
                world_position=world[i],
                facing=float(facing[i]),
                elevation=None if elevation is None else float(elevation[i]),
                velocity=None if self.velocity is None else self.velocity[i],
                inferred=self.inferred is not None and bool(self.inferred[i]),
            )
            for i in range(len(self.bodies))
        )

    def select(self, people: Iterable[int | Person] | Callable[[Person], object]) -> Self:
        """The scene with only these people, given by number or by a test. Nobody moves or changes number."""
        chosen = [person for person in self.people if people(person)] if callable(people) else people
        return self._with_rows(self._rows_of(chosen))

    def drop(self, *people: int | Person) -> Self:
        """The scene without these people."""
        return self._with_rows(~self._rows_of(people))

    def _rows_of(self, people: Iterable[int | Person]) -> Bools:
        numbers, present = (
            [one.number if isinstance(one, Person) else one for one in people],
            set(self.numbers.tolist()),
        )
        for number in numbers:
            if isinstance(number, bool | np.bool_) or number not in present:
                raise InputError(f"person {number!r}", "nobody in the scene has that number")
        return np.isin(self.numbers, numbers)

    def _with_rows(self, rows: Bools) -> Self:
        names = "bodies", "places", "boxes", "scores", "groups", "has_keypoints", "numbers", "velocity", "inferred"
        columns = {name: column[rows] for name in names if (column := getattr(self, name)) is not None}
        ids = tuple(self.ids[row] for row in np.flatnonzero(rows))
        return replace(self, ids=ids, **columns)

    def facing(self) -> Floats:
        """(N,): see `Person.facing`."""
        return bearings(self.bodies.keypoints(), self.to_plan.rotation.as_matrix())

    def elevation(self) -> Floats | None:
        """(N,): see `Person.elevation`."""
        return None if self.ground is None else self.ground.elevation(self.bodies.outline()).min(axis=1)

    @property
    def to_world(self) -> RigidTransform:
        """From the camera frame to the user's, or else to that of `to_ground`."""
        if self.calibration and self.calibration.world_from_camera is not None:
            return self.calibration.world_from_camera
        return self.to_ground

    @property
    def to_ground(self) -> RigidTransform:
        """To the ground under the camera. With none, the camera is level and the lowest person is at z = 0."""
        lowest = float(self.places.position[:, 1].max()) if len(self.places) else 0.0
        return (self.ground or Ground(up_from_tilt(0.0, 0.0), lowest)).world_from_camera

    @property
    def in_users_frame(self) -> bool:
        return bool(self.calibration and self.calibration.users_frame)

    @property
    def world_origin(self) -> Floats:
        """(3,): whole kilometres near the camera. What is kept in single precision is measured from here."""
        kilometres: Floats = np.trunc(self.to_world.translation / _ORIGIN_STEP_METRES) * self.in_users_frame
        return kilometres * _ORIGIN_STEP_METRES + 0.0

    @property
    def plan_follows_world(self) -> bool:
        """Whether the user's frame has z up, so that a view from above can show its x and y."""
        up = self.ground.normal if self.ground else self.to_ground.rotation.as_matrix()[2]
        return self.in_users_frame and bool(self.to_world.rotation.apply(up)[2] > _LEAST_UPRIGHT)

    @property
    def to_plan(self) -> RigidTransform:
        """To a frame whose z = 0 is the ground. If it can, it has the world's x and y, less `world_origin`."""
        if not self.plan_follows_world:
            return self.to_ground if self.in_users_frame else self.to_world
        to_world, feet = self.to_world, self.places.position if len(self.places) else np.zeros((1, 3))
        if self.ground is None:
            turn, anchor = to_world.rotation, feet[to_world.apply(feet)[:, 2].argmin()]
        else:
            level = Rotation.from_matrix(rotation_between(to_world.rotation.apply(self.ground.normal), _UP))
            centre = feet.mean(axis=0)
            turn, anchor = level * to_world.rotation, centre - self.ground.elevation(centre) * self.ground.normal
        place = (to_world.apply(anchor) - self.world_origin) * (1, 1, 0)
        return RigidTransform.from_components(place - turn.apply(anchor), turn)

    @property
    def world_from_camera(self) -> Floats:
        """`to_world` as a matrix (4, 4)."""
        matrix: Floats = self.to_world.as_matrix()
        return matrix

    def distances(self) -> Floats:
        """(N, N) metres between people's positions."""
        distances: Floats = cdist(self.places.position, self.places.position)
        return distances

    def distances_std(self) -> Floats:
        """(N, N): one standard deviation of each of `distances`. Errors that move two people alike cancel."""
        rows = np.arange(len(self.places))
        return self.places.gap_std(rows[:, None], rows)
