"""Video results with exact truth, for the tests of what is made from them."""

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.body.articulation import ANGLE_COUNT, articulation
from crowdmesh.body.model import mannequin
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotate, rotation_matrix
from crowdmesh.scene.calibration import UNKNOWNS, Calibration, Modes
from crowdmesh.scene.reconstruction import Places
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.video import Lazy, Motion, Shot, Track, VideoReconstruction

CAMERA = Camera.centred(640, 360, 600.0)
PITCH, CAMERA_HEIGHT = 0.2, 3.0
_CHUNK = 64


def straight(start, velocity):
    return lambda times: np.add(start, np.multiply.outer(times, velocity))


def circling(centre, radius, speed, phase=0.0):
    def path(times):
        angle = phase + times * speed / radius
        return centre + radius * np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    return path


def walking(paths, times, spans=None, hidden=None, camera_motion="fixed", world_from_ground=None, name="walk.mp4"):
    """One shot. A path takes seconds (T,) to places (T, 2) on the ground under the first frame's camera.

    `spans` and `hidden` map ids to ranges of frames. `world_from_ground` gives the result a user's frame.
    """
    times, count = np.asarray(times, float), len(paths)
    ground, frame = (
        Ground(up_from_tilt(PITCH, 0.0), CAMERA_HEIGHT),
        RigidTransform.identity() if world_from_ground is None else world_from_ground,
    )
    elapsed = (times - times[0])[:, None]
    pan = Rotation.from_rotvec(0.2 * np.sin(elapsed) * (0, 0, camera_motion != "fixed"))
    on_ground = RigidTransform.from_components(elapsed * (0, 0.3, 0) * (camera_motion == "carried"), pan)
    on_ground = on_ground * ground.world_from_camera
    heights = 1.6 + 0.3 * (np.arange(count) * 0.618 % 1)
    shapes = mannequin().typical_shape(heights)
    ranges = [(spans or {}).get(person, range(len(times))) for person in range(count)]
    starts = np.arange(0, len(times), _CHUNK)

    def chunk(index):
        frames = range(starts[index], min(starts[index] + _CHUNK, len(times)))
        pairs = [(frame, person) for frame in frames for person in range(count) if frame in ranges[person]]
        if not pairs:
            return Motion.none()
        frames, ids = np.array(pairs).T
        spots, velocity = np.zeros((2, len(ids), 3))
        for person in np.unique(ids):
            rows, path = ids == person, paths[person]
            now = times[frames[rows]]
            spots[rows, :2], velocity[rows, :2] = path(now), (path(now + 1e-4) - path(now - 1e-4)) / 2e-4
        bearing = np.arctan2(velocity[:, 0], velocity[:, 1])
        swing = np.sin(6 * times[frames] + ids) * 0.3 * np.linalg.norm(velocity, axis=1).clip(0, 1.5)
        angles = np.zeros((len(ids), ANGLE_COUNT))
        angles[:, 6], angles[:, 18], angles[:, [9, 21]], angles[:, [16, 28]] = swing, -swing, 0.2, -0.55
        root = rotation_matrix(np.outer(np.pi - bearing, [0, 0, 1])) @ rotation_matrix(np.eye(3)[0] * np.pi / 2)
        to_camera, joints = on_ground[frames].inv(), articulation(mannequin())
        turn = to_camera.rotation.as_matrix()
        lowest = Bodies(joints.pose(root, angles), shapes[ids], heights[ids], 0 * spots).outline()[..., 2].min(axis=1)
        pelvis, position = to_camera.apply(spots - np.outer(lowest, (0, 0, 1))), to_camera.apply(spots)
        bodies = Bodies(joints.pose(turn @ root, angles), shapes[ids], heights[ids], pelvis)
        places = Places(position, 0.03 * np.linalg.norm(position, axis=1), np.full(len(ids), 0.04), 0 * ids)
        inferred = np.array([frame in (hidden or {}).get(person, ()) for frame, person in pairs])
        ahead = frame.rotation.apply(np.c_[np.sin(bearing), np.cos(bearing), 0 * bearing])
        return Motion(
            frames=frames,
            ids=ids,
            boxes=box_around(CAMERA.project(bodies.outline())),
            scores=0.9 * ~inferred,
            inferred=inferred,
            bodies=bodies,
            places=places,
            velocity=rotate(frame.rotation.as_matrix(), velocity),
            facing=np.degrees(np.arctan2(ahead[:, 0], ahead[:, 1])) % 360,
            elevation=np.zeros(len(ids)),
            planted=np.zeros((len(ids), 2), bool),
        )

    unknowns = np.zeros((1, UNKNOWNS))
    unknowns[0, :4] = PITCH, 0, np.log(CAMERA.fx), np.log(CAMERA_HEIGHT)
    modes = Modes(unknowns, 1e-4 * np.eye(UNKNOWNS)[None], np.ones(1), np.zeros(1, bool), np.zeros(1, bool))
    first = frame * ground.world_from_camera
    shot = Shot(
        0, len(times), Calibration(CAMERA, ground, first, modes, False, world_from_ground is not None), camera_motion
    )
    tracks = {
        i: Track(i, 0, span[0], span[-1], float(heights[i]), 0.04, tuple(shapes[i].tolist()), i)
        for i, span in enumerate(ranges)
    }
    poses = (frame * on_ground).as_matrix()
    return VideoReconstruction(name, times, poses, [shot], tracks, starts, Lazy(len(starts), chunk))


def three(seconds=4, fps=25, **changes):
    """The second comes late and is hidden for a while, and the third stands still and leaves early."""
    frames = round(seconds * fps)
    paths = [straight((-3, 9), (1.2, 0)), circling((0, 11), 2, 1.0), straight((2, 8), (0, 0))]
    spans = {1: range(frames // 4, frames), 2: range(frames // 4, frames * 3 // 4)}
    return walking(paths, np.arange(frames) / fps, spans, {1: range(frames // 2, frames * 5 // 8)}, **changes)
