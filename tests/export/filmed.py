"""Video results for the tests of the animated files, and their exact truth."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation
from walking import CAMERA, circling, straight, three, walking

from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector

SURVEY_ORIGIN = np.array([512_000.0, 5_403_000, 0])
SURVEY = RigidTransform.from_components(SURVEY_ORIGIN + np.array([345.6, 789.1, 231.4]), Rotation.from_euler("z", 0.7))
UNEVEN = 3 + np.r_[0:20, 20:40:2, 43:80] / 25


def joined(first, second):
    """Two shots."""
    frames, people = len(first.times), len(first.tracks)
    moved = {
        person + people: replace(
            track,
            id=person + people,
            shot=1,
            first_frame=track.first_frame + frames,
            last_frame=track.last_frame + frames,
        )
        for person, track in second.tracks.items()
    }
    shot = replace(second.shots[0], start=frames, stop=frames + len(second.times))
    return replace(
        first,
        times=np.r_[first.times, second.times - second.times[0] + first.times[-1] + 1 / first.fps],
        world_from_camera=np.r_[first.world_from_camera, second.world_from_camera],
        shots=[*first.shots, shot],
        tracks=first.tracks | moved,
        chunk_starts=np.r_[first.chunk_starts, second.chunk_starts + frames],
        chunks=[*first.chunks, *(replace(c, frames=c.frames + frames, ids=c.ids + people) for c in second.chunks)],
    )


def two_shots():
    """A carried camera; then another lens, in a survey's frame, at a rate that varies. Person 4 has one frame."""
    paths = [circling((0, 9), 0.4, 1.5), straight((1, 8), (0, 1))]
    second = walking(paths, UNEVEN, {1: range(5, 6)}, camera_motion="turning", world_from_ground=SURVEY)
    shot = second.shots[0]
    shot = replace(shot, calibration=replace(shot.calibration, camera=replace(CAMERA.with_focal(800.0), cx=300.0)))
    return joined(three(3, camera_motion="carried"), replace(second, shots=[shot]))


def nobody(frames=5):
    video = walking([], np.arange(frames) / 25)
    shot = replace(video.shots[0], calibration=replace(video.shots[0].calibration, ground=None, world_from_camera=None))
    return replace(video, shots=[shot])


def tumbling(axis, frames=1100):
    """One person, who spins about an axis of their own body by 6° a frame."""
    video = walking([straight((0, 9), (0, 0))], np.arange(frames) / 50)

    def spun(chunk):
        pose, spin = chunk.bodies.pose.copy(), rotation_matrix(np.outer(np.radians(6) * chunk.frames, axis))
        pose[:, 0] = rotation_vector(rotation_matrix(pose[:, 0]) @ spin)
        return replace(chunk, bodies=replace(chunk.bodies, pose=pose))

    return replace(video, chunks=list(map(spun, video.chunks)))


def true_points(video, person, points):
    """The person's times, and `points(bodies)` in the world frame less its whole kilometres."""
    motion = video.motion_of(person)
    origin = video.shots[video.tracks[person].shot].view.world_origin
    return video.times[motion.frames], video.to_world(motion.frames, points(motion.bodies)) - origin


def joints(bodies):
    return bodies.placed(bodies.posed().joints)


def frames_at(times, fps):
    """Where the source's frames fall in a file of constant rate."""
    return np.rint((times - times[0]) * fps).astype(int)
