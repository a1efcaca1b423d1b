"""Poses and paths, a window of frames at a time, so that memory does not grow with the video's length."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import BodyModel
from crowdmesh.likelihood import people_from_bodies
from crowdmesh.pipeline.video.heights import Measured
from crowdmesh.pipeline.video.parts import Readings
from crowdmesh.pipeline.video.timeline import Timeline
from crowdmesh.placement.tracks.motion import Cameras, motion_of
from crowdmesh.relation.guesses import mannequins_in_camera
from crowdmesh.relation.sequence import batches_of, fit_tracks
from crowdmesh.relation.views import view_people
from crowdmesh.scene.video import Motion
from crowdmesh.threads import on_all_cores
from crowdmesh.tracking.linking import LONGEST_GAP_SECONDS

_MOST_ROWS, _MOST_FRAMES, _LEAST_SECONDS = 40_000, 1500, 5.0
"""Of a window."""
_MARGIN_SECONDS, _FEET_MARGIN_SECONDS = LONGEST_GAP_SECONDS + 2, 3.0
"""Readings and frames this far outside a window count too, so that windows join without a seam."""
_CHUNK_ROWS = 4000


def solve_windows(
    timeline: Timeline, shot: int, people: Measured, cameras: Cameras, model: BodyModel
) -> Iterator[tuple[range, Motion]]:
    """The chunks of the result, with their frames."""
    times, frames = timeline.times, timeline.frames(shot)

    def around(window: range, seconds: float) -> range:
        first, end = np.searchsorted(times, [times[window[0]] - seconds, times[window[-1]] + seconds])
        return range(max(first, frames.start), min(end, frames.stop))

    last = Motion.none()
    for window in _windows(timeline, shot):
        readings = timeline.readings(timeline.shots[shot], around(window, _MARGIN_SECONDS))
        solve = partial(_solve, people, cameras, model, window, around(window, _FEET_MARGIN_SECONDS))
        batches = [readings[rows] for rows in batches_of(readings.seen.ids) if len(readings)]
        rows = Motion.concatenate([Motion.none(), *on_all_cores(solve, batches)])
        rows = _continued(rows[np.lexsort((rows.ids, rows.frames))], last, window, times)
        last = rows[rows.frames == window[-1]]
        bounds = np.unique([window.start, *rows.frames[_CHUNK_ROWS::_CHUNK_ROWS], window.stop]).tolist()
        for first, end in pairwise(bounds):
            yield range(first, end), rows[slice(*np.searchsorted(rows.frames, [first, end]))]


def _continued(rows: Motion, last: Motion, window: range, times: Floats) -> Motion:
    """`rows` begin with the `last` frame of the window before. Where the two disagree, the difference fades out."""
    before, rows = rows[rows.frames < window.start], rows[rows.frames >= window.start]
    ids, old, new = np.intersect1d(last.ids, before.ids, return_indices=True)
    steps = np.zeros((rows.ids.max(initial=ids.max(initial=0)) + 1, 3))
    steps[ids] = last.places.position[old] - before.places.position[new]
    shift = steps[rows.ids] * np.exp((times[window.start] - times[rows.frames, None]) / _FEET_MARGIN_SECONDS)
    bodies = replace(rows.bodies, pelvis=rows.bodies.pelvis + shift)
    return replace(rows, bodies=bodies, places=replace(rows.places, position=rows.places.position + shift))


def _windows(timeline: Timeline, shot: int) -> Iterator[range]:
    frames, start = timeline.frames(shot), 0
    times, present = timeline.times[frames.start : frames.stop], np.zeros(len(frames), int)
    for span in timeline.people(shot).values():
        present[span.start - frames.start : span.stop - frames.start] += 1
    rows_before = np.cumsum(present) - present
    while start < len(frames):
        affordable = min(int(np.searchsorted(rows_before, rows_before[start] + _MOST_ROWS)), start + _MOST_FRAMES)
        stop = max(affordable, int(np.searchsorted(times, times[start] + _LEAST_SECONDS)))
        yield frames[start:stop]
        start = stop


def _solve(
    people: Measured, cameras: Cameras, model: BodyModel, window: range, wider: range, readings: Readings
) -> Motion:
    seen, camera = readings.seen, cameras.camera
    own, chains = people[np.searchsorted(people.ids, seen.ids)], readings.chains(cameras.times)
    views, turned = view_people(seen, camera), cameras.poses_at(seen.frames)[:, :3, :3]
    guesses = readings.guesses.upright(views, turned[:, 2])
    guesses = replace(guesses, prior=replace(guesses.prior, shape=own.shapes))

    bodies = mannequins_in_camera(fit_tracks(guesses, views, chains, turned, model), own.statures.height, views, model)
    units = people_from_bodies(bodies, guesses.cues_in_camera(views), seen, camera).bodies
    motion = motion_of(seen, readings.missed, bodies, units, own.statures, cameras, wider)
    return motion[(motion.frames >= window.start - 1) & (motion.frames < window.stop)]
