"""Videos with exact truth and no pixels: people who come and go before a camera. `filming` paints them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import cycle, islice

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import mannequin
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_area, box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render.crowd import CUBE, moved, pixel_boxes
from crowdmesh.scene.calibration import SLOPE, UNKNOWNS, Calibration, Modes
from crowdmesh.scene.reconstruction import SUPPORTS, Places
from crowdmesh.scene.video import CameraMotion, Lazy, Motion, Shot, Track, VideoReconstruction
from crowdmesh.simulation.gait import Actor
from crowdmesh.simulation.routes import Action, random_route

_CHUNK_FRAMES = 128
_FIELD_OF_VIEW_DEGREES = 62
_CAMERA_HEIGHTS = {"fixed": 2.6, "turning": 2.2, "carried": 1.55}
_APART_METRES, _FROM_CAMERA_METRES = 0.8, 1.5
_LEAD_SECONDS = 3.0
"""From the start, or from someone's leaving, to the moment when the next is well in view."""
_LONGEST_SECONDS = 25.0
"""That anyone is in view before or after that moment."""
_ATTEMPTS = 500


@dataclass(frozen=True)
class _Part:
    """One person, for as long as they are in view."""

    actor: Actor
    frames: range
    spots: Floats
    """(len(frames), 2)"""


@dataclass(frozen=True)
class _Filming:
    shot: Shot
    times: Floats
    world_from_camera: Floats

    def camera_from_world(self, frames: Ints) -> RigidTransform:
        return RigidTransform.from_matrix(self.world_from_camera[frames]).inv()

    def seen(self, frames: Ints, points: Floats) -> Floats:
        """World points (N, P, 3) in the camera frames of `frames` (N,)."""
        poses = self.world_from_camera[frames]
        return (points - poses[:, None, :3, 3]) @ poses[:, :3, :3]


def simulate_video(
    rng: np.random.Generator,
    seconds: float = 6,
    fps: float = 30,
    people: int = 6,
    camera_motion: CameraMotion = "fixed",
    size: tuple[int, int] = (960, 540),
    jumpers: int = 0,
    jump_height: float = 0.4,
    actions: Sequence[Action] = ("walk", "walk", "stand", "pause", "turn", "run", "wave", "walk", "punch"),
    distances: tuple[float, float] | None = None,
) -> VideoReconstruction:
    """`jumpers` of the `people` jump `jump_height` metres, and the others take the `actions` in turn.

    All are in view, `distances` metres ahead, at 3 s or in the middle of a shorter video. A jump, a pause or a punch
    comes then. In a video of more than 6 s, whoever leaves the view is followed by someone new who does the same.
    A foot is `planted` while it is flat on the ground: its heel and toe are then exactly still.
    By default the distances are 5 to 12 m, and reach farther for a crowd that needs the room.
    """
    distances = distances or (5, max(12, 4 * people**0.5))
    times = np.arange(max(round(seconds * fps), 1)) / fps
    camera = Camera.centred(*size, max(size) / 2 / np.tan(np.radians(_FIELD_OF_VIEW_DEGREES) / 2))
    height = _CAMERA_HEIGHTS[camera_motion]
    pitch, roll = float(np.arctan2(height - 0.9, np.sqrt(np.prod(distances)))), rng.normal(0, 0.01)
    ground = Ground(up_from_tilt(pitch, roll), height)
    unknowns = np.pad([[pitch, roll, np.log(camera.fx), np.log(height)]], ((0, 0), (0, UNKNOWNS - SLOPE)))
    modes = Modes(unknowns, 1e-8 * np.eye(UNKNOWNS)[None], np.ones(1), np.zeros(1, bool), np.zeros(1, bool))
    shot = Shot(0, len(times), Calibration(camera, ground, ground.world_from_camera, modes), camera_motion)
    filming = _Filming(shot, times, _camera_poses(camera_motion, ground, times, rng))

    roles: list[Action] = ["jump"] * jumpers
    roles = [*roles, *islice(cycle(actions), people)][:people]
    parts = sorted(_cast(filming, roles, distances, jump_height, rng), key=lambda part: part.frames[0])
    tracks = {
        i: Track(i, 0, part.frames[0], part.frames[-1], part.actor.height, 0.0, tuple(part.actor.shape.tolist()), i)
        for i, part in enumerate(parts)
    }
    starts = np.arange(0, len(times), _CHUNK_FRAMES)
    chunks = Lazy(len(starts), _Chunks(filming, parts))
    return VideoReconstruction("painted.mp4", times, filming.world_from_camera, [shot], tracks, starts, chunks)


def _camera_poses(motion: CameraMotion, ground: Ground, times: Floats, rng: np.random.Generator) -> Floats:
    """(F, 4, 4), from `ground.world_from_camera` on."""

    def wobble(amplitude: float, low_hz: float, high_hz: float) -> Floats:
        rates, phases = 2 * np.pi * rng.uniform(low_hz, high_hz, (3, 1)), rng.uniform(0, 2 * np.pi, (3, 1))
        return np.asarray(amplitude * (np.sin(rates * times + phases) - np.sin(phases)).mean(axis=0))

    first = ground.world_from_camera
    shake = np.stack([wobble(0.012, 0.2, 0.8) + wobble(0.004, 1.5, 4) for _ in range(3)], axis=1)
    side, pan, travel = rng.choice([-1, 1]), np.zeros(len(times)), np.zeros((len(times), 3))
    if motion == "turning":
        pan = side * rng.uniform(0.2, 0.3) * np.sin(rng.uniform(0.6, 0.9) * times)
    elif motion == "carried":
        # A circle, so that a long walk stays in one square.
        radius, steps = side * rng.uniform(20, 30), 2 * np.pi * rng.uniform(1.6, 1.9) * times
        bearing = (rng.uniform(0.9, 1.3) * times + wobble(0.1, 0.1, 0.3)) / radius
        sway = radius + 0.02 * np.sin(steps / 2)
        travel = np.stack([sway * np.cos(bearing) - radius, sway * np.sin(bearing), 0.02 * np.sin(steps)], axis=1)
        pan = bearing + wobble(0.05, 0.1, 0.3)
    turn = Rotation.from_rotvec(np.outer(pan, (0, 0, 1))) * Rotation.from_rotvec(shake * (motion != "fixed"))
    return np.asarray(RigidTransform.from_components(first.translation + travel, turn * first.rotation).as_matrix())


def _cast(
    filming: _Filming, roles: list[Action], distances: tuple[float, float], jump_height: float, rng: np.random.Generator
) -> list[_Part]:
    """Routes are drawn, in the order of their moments, until one keeps clear of everyone else."""
    times = filming.times
    first = min(len(times) // 2, int(np.searchsorted(times, _LEAD_SECONDS)))
    waiting, parts = [(first, role) for role in range(len(roles))], list[_Part]()
    present: list[_Part] = []
    while waiting:
        frame, role = heappop(waiting)
        present = [part for part in present if times[part.frames[-1]] >= times[frame] - _LONGEST_SECONDS]
        actors = (_random_actor(filming, roles[role], frame, distances, jump_height, rng) for _ in range(_ATTEMPTS))
        part = next(filter(None, (_part(filming, actor, frame, present) for actor in actors)), None)
        if part:
            parts.append(part)
            present.append(part)
        elif frame == first:
            raise InputError(f"{len(roles)} people", f"there is no room for them {distances} metres from the camera")
        following = int(np.searchsorted(times, times[part.frames[-1] if part else frame] + _LEAD_SECONDS))
        if following < len(times):
            heappush(waiting, (following, role))
    return parts


def _random_actor(
    filming: _Filming, action: Action, frame: int, distances: tuple[float, float], jump_height: float,
    rng: np.random.Generator,
) -> Actor:  # fmt: skip
    camera, times, pose = filming.shot.camera, filming.times, filming.world_from_camera[frame]
    view = np.arctan2(pose[1, 2], pose[0, 2])
    bearing = view + np.arctan(rng.uniform(-0.6, 0.6) * camera.cx / camera.fx)
    spot = pose[:2, 3] + rng.uniform(*distances) * np.array([np.cos(bearing), np.sin(bearing)])
    # Most go across the view, so that they pass behind each other.
    heading = view + rng.choice([-1, 1]) * (np.pi / 2 + rng.normal(0.2, 0.6))
    height, moment = float(np.clip(rng.normal(1.71, 0.08), 1.5, 1.95)), float(times[frame])
    span = max(moment - _LONGEST_SECONDS, times[0]), min(moment + _LONGEST_SECONDS, times[-1])
    route = random_route(action, spot, heading, height, moment, span, rng)
    shape = mannequin().typical_shape(np.array([height]))[0] + rng.normal(0, 0.3, mannequin().shape_size)
    return Actor(route, height, shape, jump_height)


def _part(filming: _Filming, actor: Actor, frame: int, others: list[_Part]) -> _Part | None:
    """None if the actor would touch someone, or would have to appear or vanish in view."""
    times, camera = filming.times, filming.shot.camera
    frames = np.arange(*np.searchsorted(times, actor.route.moment + np.array([-1, 1]) * _LONGEST_SECONDS))
    spots = actor.spots(times[frames])
    around = filming.seen(frames, spots[:, None] + actor.height * (CUBE * (0.6, 0.6, 0.8) + (0, 0, 0.8)))
    if not (near := _run_around(box_area(pixel_boxes(camera, around)) > 0, frame - frames[0])):
        return None
    if (near[0] == 0 and frames[0] > 0) or (near[-1] == len(frames) - 1 and frames[-1] < len(times) - 1):
        return None
    frames, spots = frames[near], spots[near]
    if np.linalg.norm((spots - filming.world_from_camera[frames, :3, 3])[:, :2], axis=1).min() < _FROM_CAMERA_METRES:
        return None
    for other in others:
        both = frames[(frames >= other.frames.start) & (frames < other.frames.stop)]
        gaps = spots[both - frames[0], :2] - other.spots[both - other.frames.start]
        if (np.linalg.norm(gaps, axis=1) < _APART_METRES).any():
            return None

    def shows(rows: Bools | slice, points: Floats) -> Bools:
        seen = filming.seen(frames[rows], points)
        return np.asarray((camera.holds(camera.project(seen)) & (seen[..., 2] > 0)).any(axis=1))

    # Only those at the edge of the picture need to be posed.
    in_view = shows(np.s_[:], spots[:, None] + (0, 0, actor.height / 2))
    if (edge := ~in_view).any():
        in_view[edge] = shows(edge, actor.act(times[frames[edge]])[0].outline())
    shown = _run_around(in_view, frame - frames[0])
    return _Part(actor, range(frames[shown[0]], frames[shown[-1]] + 1), spots[shown, :2]) if shown else None


def _run_around(flags: Bools, index: int) -> range:
    """The unbroken run of true flags that holds `index`."""
    gaps = np.r_[-1, np.flatnonzero(~flags), len(flags)]
    return range(gaps[gaps <= index].max() + 1, gaps[gaps >= index].min())


@dataclass
class _Chunks:
    """Makes chunks, and keeps the last. Unlike a cached function, it can be sent to another process."""

    filming: _Filming
    parts: list[_Part]
    last: tuple[int, Motion] | None = None

    def __call__(self, index: int) -> Motion:
        if self.last is None or self.last[0] != index:
            frames, rows = np.arange(_CHUNK_FRAMES) + index * _CHUNK_FRAMES, [Motion.none()]
            for person, part in enumerate(self.parts):
                if part.frames[0] <= frames[-1] and part.frames[-1] >= frames[0]:
                    rows.append(_rows(self.filming, part.actor, person, np.intersect1d(frames, part.frames)))
            motion = Motion.concatenate(rows)
            self.last = index, motion[np.argsort(motion.frames, kind="stable")]
        return self.last[1]


def _rows(filming: _Filming, actor: Actor, person: int, frames: Ints) -> Motion:
    times, count, camera_from_world = filming.times[frames], len(frames), filming.camera_from_world(frames)
    (bodies, planted, airborne), view = actor.act(times), filming.shot.view
    outline, support = bodies.outline(), np.where(airborne, SUPPORTS.index("airborne"), SUPPORTS.index("ground"))
    return Motion(
        frames=frames,
        ids=np.full(count, person),
        boxes=box_around(filming.shot.camera.project(filming.seen(frames, outline))),
        scores=np.ones(count),
        inferred=np.zeros(count, bool),
        bodies=moved(bodies, camera_from_world),
        places=Places(camera_from_world.apply(actor.spots(times)), np.zeros(count), np.zeros(count), support),
        velocity=(actor.spots(times + 1e-4) - actor.spots(times - 1e-4)) / 2e-4,
        facing=replace(view, bodies=moved(bodies, view.to_world.inv())).facing(),
        elevation=outline[..., 2].min(axis=1),
        planted=planted,
    )
