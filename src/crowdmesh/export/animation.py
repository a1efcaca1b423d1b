"""A video's motion, person by person.

A result is stored frame by frame. One pass sorts it by person into a temporary file, so that no chunk is read twice
and only one person is in memory.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.export.meshes import person_name, steps
from crowdmesh.files import replacing
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.video import Shot, Track, VideoReconstruction
from crowdmesh.threads import single_threaded_blas

FRAMES_PER_STEP = 1024
_ROW = np.dtype([("turns", np.float32, (len(JOINTS), 4)), ("pelvis", float, 3)])


@dataclass(frozen=True)
class Animation:
    """One person from their first frame to their last."""

    track: Track
    times: Floats
    """(T,) seconds from the start of the file."""
    turns: Floats
    """(T, 24, 4): `Bodies.pose` as quaternions x, y, z, w, which never change sign between frames."""
    pelvis: Floats
    """(T, 3)"""

    def at_rest(self) -> Bodies:
        """Their body in the rest pose, with its pelvis at the origin."""
        shape, height = np.array([self.track.shape]), np.array([self.track.height])
        return Bodies(np.zeros((1, len(JOINTS), 3)), shape, height, np.zeros((1, 3)))

    def bodies(self, frames: slice) -> Bodies:
        pelvis = self.pelvis[frames]
        pose = Rotation.from_quat(self.turns[frames].reshape(-1, 4)).as_rotvec().reshape(len(pelvis), -1, 3)
        return replace(self.at_rest()[np.zeros(len(pelvis), int)], pose=pose, pelvis=pelvis)

    def steps(self) -> Iterator[slice]:
        return steps(len(self.times), FRAMES_PER_STEP)

    def resampled(self, fps: float) -> Self:
        """At a constant rate from the first frame on."""
        times = self.times[0] + np.arange(round(np.ptp(self.times) * fps) + 1) / fps
        before, share = np.divmod(np.interp(times, self.times, np.arange(len(self.times))), 1)
        before = before.astype(int)
        after = np.minimum(before + 1, len(self.times) - 1)

        def between(values: Floats) -> Floats:
            mixed: Floats = values[before] + share[:, None] * (values[after] - values[before])
            return mixed

        turns = np.stack([unit(between(joint)).astype(np.float32) for joint in self.turns.swapaxes(0, 1)], axis=1)
        return replace(self, times=times, turns=turns, pelvis=between(self.pelvis))


def local_from_world(shot: Shot, axes: Rotation) -> RigidTransform:
    """To other axes, measured from the shot's `world_origin`."""
    return RigidTransform.from_rotation(axes) * RigidTransform.from_translation(-shot.view.world_origin)


def without_flips(quaternions: Floats) -> Floats:
    """Give quaternions (T, ..., 4), in place, the signs that keep each near the one before."""
    flipped = np.logical_xor.accumulate(dot(quaternions[1:], quaternions[:-1]) < 0)
    np.negative(quaternions[1:], out=quaternions[1:], where=flipped[..., None])
    return quaternions


def animations(video: VideoReconstruction, axes: Rotation, scratch: Path) -> Iterator[Animation]:
    """Everyone, each in the `local_from_world` of their shot. The temporary file lies in the folder `scratch`."""
    lengths = [track.last_frame + 1 - track.first_frame for track in video.tracks.values()]
    starts = dict(zip(video.tracks, np.cumsum([0, *lengths]).tolist(), strict=False))
    with TemporaryFile(dir=scratch) as spool:
        for motion in filter(len, video.chunks):
            motion = motion[np.argsort(motion.ids, kind="stable")]
            to_local = local_from_world(video.shot_at(int(motion.frames[0])), axes).as_matrix()
            poses = RigidTransform(to_local @ video.world_from_camera[motion.frames], normalize=False)
            turns = Rotation.from_rotvec(motion.bodies.pose.reshape(-1, 3))
            rows = np.empty(len(motion), _ROW)
            rows["turns"] = turns.as_quat().reshape(len(motion), -1, 4)
            rows["turns"][:, 0] = (poses.rotation * turns[:: len(JOINTS)]).as_quat()
            rows["pelvis"] = poses.apply(motion.bodies.pelvis)
            people, firsts = np.unique(motion.ids, return_index=True)
            for person, frame, own in zip(people, motion.frames[firsts], np.split(rows, firsts[1:]), strict=True):
                spool.seek(_ROW.itemsize * (starts[person] + int(frame) - video.tracks[person].first_frame))
                spool.write(own.tobytes())
        spool.seek(0)
        for track, length in zip(video.tracks.values(), lengths, strict=True):
            rows = np.fromfile(spool, _ROW, length)
            times = video.times[track.first_frame : track.last_frame + 1]
            yield Animation(track, times, without_flips(rows["turns"]), rows["pelvis"])


@single_threaded_blas()
def write_each_person(
    video: VideoReconstruction, axes: Rotation, folder: Path, suffix: str, write: Callable[[Animation, IO[bytes]], None]
) -> list[Path]:
    """A file for each person, such as `person_7.bvh`, of their motion at the constant rate `video.fps`."""
    folder.mkdir(parents=True, exist_ok=True)
    paths, fps = [], video.fps
    for animation in animations(video, axes, folder):
        paths.append(folder / f"{person_name(animation.track.id)}{suffix}")
        with replacing(paths[-1]) as partial, partial.open("wb") as file:
            write(animation.resampled(fps), file)
    return paths
