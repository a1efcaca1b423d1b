"""People's paths over the ground, a chunk of frames at a time, and each person's totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.scene.overhead import with_z_up
from crowdmesh.scene.records import Rows
from crowdmesh.scene.video import Motion, Shot, VideoReconstruction

Columns: TypeAlias = dict[str, NDArray[Any]]
"""A table, as `pandas.DataFrame` takes it."""


@dataclass(frozen=True)
class Steps(Rows):
    """One row for each person in each frame, by id and then by frame. Points are those of `with_z_up`."""

    ids: Ints
    frames: Ints
    position: Floats
    """(N, 3)"""
    previous: Floats
    """(N, 3): the position a frame earlier. In a person's first frame it is `position`."""
    is_first: Bools
    is_last: Bools
    travelled: Floats
    """(N,): metres along the ground since the person's first frame."""
    speed: Floats
    seconds: Floats
    """(N,): how long the frame lasts."""
    inferred: Bools


def steps(video: VideoReconstruction, shot: Shot) -> Iterator[Steps]:
    """No chunk is empty."""
    count, durations = id_count(video), frame_seconds(video)
    spans, latest, travelled = np.zeros((count, 2), int), np.zeros((count, 3)), np.zeros(count)
    for track in video.tracks.values():
        spans[track.id] = track.first_frame, track.last_frame
    for motion in filter(len, video.motion(shot.start, shot.stop)):
        order = np.argsort(motion.ids, kind="stable")
        ids, frames = motion.ids[order], motion.frames[order]
        world = video.to_world(frames, motion.places.position[order])
        is_first, is_last = frames == spans[ids].T
        opens = np.diff(ids, prepend=-1) > 0
        previous = np.where(opens[:, None], latest[ids], np.roll(world, 1, axis=0))
        previous[is_first] = world[is_first]
        latest[ids[opens]] = world[np.roll(opens, -1)]
        yield Steps(
            ids=ids,
            frames=frames,
            position=with_z_up(shot, world),
            previous=with_z_up(shot, previous),
            is_first=is_first,
            is_last=is_last,
            travelled=running_totals(ids, _along_ground(shot, world - previous), travelled),
            speed=ground_speed(shot, motion)[order],
            seconds=durations[frames],
            inferred=motion.inferred[order],
        )


def running_totals(ids: Ints, values: NDArray[Any], totals: Floats) -> Floats:
    """Each person's sum up to and with each row, for sorted `ids`. It goes on from `totals` (by id), and updates it."""
    sums = np.cumsum(values, dtype=float)
    running: Floats = totals[ids] + sums - (sums - values)[np.searchsorted(ids, ids)]
    np.add.at(totals, ids, values.astype(float))
    return running


def ground_speed(shot: Shot, motion: Motion) -> Floats:
    return _along_ground(shot, motion.velocity)


def frame_seconds(video: VideoReconstruction) -> Floats:
    """(F,): a frame lasts until the next."""
    return np.append(np.diff(video.times), 1 / video.fps)


def id_count(video: VideoReconstruction) -> int:
    """The length of an array that ids index."""
    return max(video.tracks, default=-1) + 1


def peopled_shots(video: VideoReconstruction) -> list[int]:
    return sorted({track.shot for track in video.tracks.values()})


def ratio(total: NDArray[Any], count: NDArray[Any] | float) -> Floats:
    """NaN where there is nothing to divide by."""
    quotient: Floats = total / np.where(count, count, np.nan)
    return quotient


class PathTotals:
    """What each person's steps add up to. Arrays are by id."""

    def __init__(self, video: VideoReconstruction) -> None:
        count, self._video = id_count(video), video
        self.seconds, self.inferred_seconds, self.length, self.top_speed = np.zeros((4, count))
        self.start, self.end = np.zeros((2, count, 3))

    def add(self, rows: Steps) -> None:
        np.add.at(self.seconds, rows.ids, rows.seconds)
        np.add.at(self.inferred_seconds, rows.ids, rows.seconds * rows.inferred)
        np.maximum.at(self.length, rows.ids, rows.travelled)
        np.maximum.at(self.top_speed, rows.ids, rows.speed)
        self.start[rows.ids[rows.is_first]] = rows.position[rows.is_first]
        self.end[rows.ids[rows.is_last]] = rows.position[rows.is_last]

    def table(self) -> Columns:
        tracks = [track for _, track in sorted(self._video.tracks.items())]
        whole = [(track.id, track.shot, track.first_frame, track.last_frame, track.group) for track in tracks]
        ids, shots, first, last, groups = np.array(whole, int).reshape(-1, 5).T
        start, end = self._video.times[first], self._video.times[last]
        return {
            "id": ids,
            "shot": shots,
            "first_frame": first,
            "last_frame": last,
            "first_time_s": start,
            "last_time_s": end,
            "in_view_s": self.seconds[ids],
            "inferred_s": self.inferred_seconds[ids],
            "path_m": self.length[ids],
            "mean_speed_m_s": np.where(last > first, ratio(self.length[ids], end - start), self.top_speed[ids]),
            "top_speed_m_s": self.top_speed[ids],
            "height_m": np.array([track.height for track in tracks]),
            "height_std_m": np.array([track.height_std for track in tracks]),
            "group": groups,
        }


def _along_ground(shot: Shot, vectors_world: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors_world @ shot.plan_from_world.rotation.as_matrix()[:2].T, axis=1)
    return lengths
