"""The result for a video. People's rows come in chunks of frames, so that only a few need be in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar, overload

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotate
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.reconstruction import Places, Reconstruction
from crowdmesh.scene.records import Bodies, Rows

CameraMotion = Literal["fixed", "turning", "carried"]
Item = TypeVar("Item")

_USUAL_FPS = 25.0


@dataclass(frozen=True)
class Motion(Rows):
    """One row for each person in each frame, by frame and then by id."""

    frames: Ints
    ids: Ints
    boxes: Floats
    """(N, 4): of the whole body, hidden parts included."""
    scores: Floats
    inferred: Bools
    """(N,): the person is hidden, and is carried through from before and after."""
    bodies: Bodies
    """In the camera frame of the row's own frame."""
    places: Places
    """Likewise."""
    velocity: Floats
    """(N, 3) in metres a second, along the world's axes."""
    facing: Floats
    """(N,): see `Person.facing`."""
    elevation: Floats
    """(N,): see `Person.elevation`."""
    planted: Bools
    """(N, 2): the left foot and the right stay where they are."""

    @classmethod
    def none(cls) -> "Motion":
        def empty(*shape: int) -> Floats:
            return np.zeros((0, *shape))

        whole, flags = np.zeros(0, int), np.zeros((0, 2), bool)
        bodies = Bodies(empty(len(JOINTS), 3), empty(mannequin().shape_size), empty(), empty(3))
        places = Places(empty(3), empty(), empty(), whole)
        return cls(whole, whole, empty(4), empty(), flags[:, 0], bodies, places, empty(3), empty(), empty(), flags)


@dataclass(frozen=True)
class Track:
    """One person, who has a row in every frame from the first to the last."""

    id: int
    """From 0, in the order of first appearance."""
    shot: int
    first_frame: int
    last_frame: int
    height: float
    height_std: float
    shape: tuple[float, ...]
    group: int
    """Shared by people who keep together."""


@dataclass(frozen=True)
class Shot:
    """The frames between two cuts. Each shot has its own lens, ground and world frame."""

    start: int
    stop: int
    """One past its last frame."""
    calibration: Calibration
    """Of its first frame. It has no ground if nobody is in the shot."""
    camera_motion: CameraMotion

    @cached_property
    def view(self) -> Reconstruction:
        """Its first frame with nobody in it, which has the `to_world`, `to_plan` and `world_origin` of them all."""
        nobody, calibration = Motion.none(), self.calibration
        rows = nobody.bodies, nobody.places, nobody.boxes, nobody.scores, nobody.ids, nobody.inferred
        return Reconstruction(calibration.camera, calibration.ground, *rows, calibration=calibration)

    @property
    def camera(self) -> Camera:
        return self.calibration.camera

    @cached_property
    def plan_from_world(self) -> RigidTransform:
        """To a frame whose z = 0 is the ground, and whose numbers suit single precision."""
        return self.view.to_plan * self.view.to_world.inv()


class Lazy(Sequence[Item]):
    """A sequence whose items are made when they are asked for."""

    def __init__(self, length: int, make: Callable[[int], Item]) -> None:
        self._indices, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        chosen = self._indices[index]
        return self._make(chosen) if isinstance(chosen, int) else Lazy(len(chosen), lambda at: self._make(chosen[at]))


@dataclass(frozen=True, eq=False)
class VideoReconstruction:
    name: str
    """The video's file name, without its folder."""
    times: Floats
    """(F,): each frame's seconds from the start of the file. Frames are numbered from the first that was read."""
    world_from_camera: Floats
    """(F, 4, 4)"""
    shots: Sequence[Shot]
    tracks: Mapping[int, Track]
    """By id."""
    chunk_starts: Ints
    """(C,): the first frame of each chunk. No chunk spans a cut."""
    chunks: Sequence[Motion]
    first_frame: int = 0
    """How many frames of the file come before frame 0."""

    @property
    def fps(self) -> float:
        """The usual rate. It may vary: `times` is exact."""
        return float(1 / np.median(np.diff(self.times))) if len(self.times) > 1 else _USUAL_FPS

    def shot_at(self, frame: int) -> Shot:
        return self.shots[int(np.searchsorted([shot.stop for shot in self.shots], frame, side="right"))]

    def to_world(self, frames: Ints, points: Floats) -> Floats:
        """Points (N, ..., 3), each in the camera frame of one of `frames` (N,), in the world frame."""
        poses = np.expand_dims(self.world_from_camera[frames], tuple(range(1, points.ndim - 1)))
        moved: Floats = rotate(poses[..., :3, :3], points) + poses[..., :3, 3]
        return moved

    def motion(self, start: int = 0, stop: int | None = None) -> Iterator[Motion]:
        """The rows of a range of frames, a chunk at a time."""
        stop = len(self.times) if stop is None else stop
        first, end = np.searchsorted(self.chunk_starts, [start, stop - 1], side="right")
        for chunk in self.chunks[max(first - 1, 0) : end]:
            yield chunk[slice(*np.searchsorted(chunk.frames, [start, stop]))]

    def motion_of(self, person: int) -> Motion:
        """All rows of the person with this id."""
        if (track := self.tracks.get(person)) is None:
            raise InputError(f"person {person!r}", "nobody in the video has that id")
        chunks = self.motion(track.first_frame, track.last_frame + 1)
        return Motion.concatenate([chunk[chunk.ids == person] for chunk in chunks])

    def frame(self, frame: int) -> Reconstruction:
        (rows,), shot = self.motion(frame, frame + 1), self.shot_at(frame)
        calibration = shot.calibration
        if shot.camera_motion != "fixed":
            pose = RigidTransform.from_matrix(self.world_from_camera[frame])
            first_from_this, ground = shot.view.to_world.inv() * pose, calibration.ground
            if ground:
                up = ground.normal @ first_from_this.rotation.as_matrix()
                ground = Ground(up, float(ground.elevation(first_from_this.translation)))
            calibration = replace(calibration, ground=ground, world_from_camera=pose)
        return Reconstruction(
            camera=calibration.camera,
            ground=calibration.ground,
            bodies=rows.bodies,
            places=rows.places,
            boxes=rows.boxes,
            scores=rows.scores,
            groups=np.array([self.tracks[person].group for person in rows.ids.tolist()], int),
            has_keypoints=~rows.inferred,
            image=self.name,
            calibration=calibration,
            numbers=rows.ids,
            time=float(self.times[frame]),
            velocity=rows.velocity,
            inferred=rows.inferred,
        )
