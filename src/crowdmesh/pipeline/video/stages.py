"""The order of the stages for a video whose parts have been observed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np

from crowdmesh.arrays import Floats, Ints, dot
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.calibration.scene_cues import SceneCue
from crowdmesh.chains import Chains
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood import people_from_bodies
from crowdmesh.likelihood.tracks import levelled, people_of_tracks, typical_rows
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import depth_cues, line_cues
from crowdmesh.pipeline.video.cameras import at_pose, by_row, calibrate_shot, camera_poses
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.pipeline.video.parts import Readings, Segment, camera_of, photo_of
from crowdmesh.pipeline.video.timeline import Timeline
from crowdmesh.placement.tracks.motion import Cameras, motion_of
from crowdmesh.placement.tracks.statures import Statures
from crowdmesh.relation.guesses import mannequins_in_camera
from crowdmesh.relation.sequence import batches_of, fit_tracks
from crowdmesh.relation.views import view_people
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.video import Motion, Shot, Track, VideoReconstruction
from crowdmesh.scene.video_storage import write_chunk, write_header
from crowdmesh.threads import on_all_cores, single_threaded_blas
from crowdmesh.tracking.groups import Company
from crowdmesh.tracking.linking import LONGEST_GAP_SECONDS

_WINDOW_ROWS, _WINDOW_SECONDS = 60_000, (8, 60)
_MARGIN_SECONDS = LONGEST_GAP_SECONDS + 2
"""Readings this far outside a window count too, so that windows join without a seam."""
_FEET_MARGIN_SECONDS = 3.0
_CHUNK_ROWS = 4000


@dataclass(frozen=True)
class _Cast:
    """The people of one shot."""

    ids: Ints
    statures: Statures
    shapes: Floats


@single_threaded_blas()
def solve_video(
    clip: Clip,
    parts: Sequence[list[Segment]],
    settings: Settings,
    file: Path | IO[bytes],
    advance: Callable[[int], object] = bool,
) -> None:
    """Write the result into `file`. `parts` go with `part_ranges`, and `advance` is told of frames that are done."""
    lens, constraints = camera_of(clip, settings), inputs.constraints(settings)
    model = inputs.trained_body(inputs.network_in(settings.weights), settings) or mannequin()
    timeline, poses = Timeline(parts, clip.times, lens, settings), np.tile(np.eye(4), (len(clip.times), 1, 1))
    shots: list[Shot] = []
    tracks: dict[int, Track] = {}
    chunk_starts: list[int] = []
    company, world_from_camera = Company(), poses.copy()
    with ZipFile(file, "w") as archive:
        for shot in range(len(timeline.shots)):
            frames = timeline.frames(shot)
            own = np.s_[frames.start : frames.stop]
            calibration = _calibration(clip, timeline, shot, lens, settings, constraints, model)
            if not (ground := calibration.ground):
                shots.append(Shot(frames.start, frames.stop, calibration, "fixed"))
                world_from_camera[own], chunks = shots[-1].view.world_from_camera, iter([(frames, Motion.none())])
            else:
                poses[own], camera_motion = camera_poses(timeline, shot, calibration.camera, ground, model)
                assert calibration.world_from_camera is not None
                to_world = calibration.world_from_camera * ground.world_from_camera.inv()
                world_from_camera[own] = to_world.as_matrix() @ poses[own]
                first = at_pose(calibration, to_world, poses[frames.start]) if camera_motion != "fixed" else calibration
                shots.append(Shot(frames.start, frames.stop, first, camera_motion))
                cast = _cast(timeline, shot, calibration, poses, constraints, model)
                turns = (each.rotation.as_matrix() for each in (to_world, shots[-1].plan_from_world * to_world))
                chunks = _chunks(timeline, shot, cast, Cameras(calibration.camera, clip.times, poses, *turns), model)
            for chunk_frames, rows in chunks:
                write_chunk(archive, len(chunk_starts), rows)
                chunk_starts.append(chunk_frames.start)
                company.add(rows.frames, rows.ids, rows.places.position, rows.velocity)
                for row in np.unique(rows.ids, return_index=True)[1].tolist():
                    person, span = int(rows.ids[row]), timeline.people(shot)[int(rows.ids[row])]
                    sizes = float(rows.bodies.height[row]), float(rows.places.height_std[row])
                    tracks[person] = Track(
                        person, shot, span[0], span[-1], *sizes, tuple(rows.bodies.shape[row].tolist()), 0
                    )
                advance(len(chunk_frames))
        ids = sorted(tracks)
        tracks = {i: replace(tracks[i], group=group) for i, group in zip(ids, company.groups(ids), strict=True)}
        described = clip.name, clip.times, world_from_camera, shots, tracks, np.array(chunk_starts)
        write_header(archive, VideoReconstruction(*described, chunks=[], first_frame=clip.first_frame))


def _calibration(
    clip: Clip,
    timeline: Timeline,
    shot: int,
    lens: Camera,
    settings: Settings,
    constraints: Constraints,
    model: BodyModel,
) -> Calibration:
    """What the user knows of the view holds for the first shot. The lens and people's heights hold for all."""
    given, start = inputs.given_calibration(settings), timeline.frames(shot).start
    if given and not shot:
        return given
    if shot:
        anywhere = Constraints(constraints.heights)
        if shot == 1 and (
            given or any(value is not None and value != () for value in [*vars(constraints).values()][1:])
        ):
            cut = f"{clip.name} has a cut at {clip.times[start]:.2f} s"
            logging.getLogger("crowdmesh").warning("%s; what you gave of the camera's place holds only before it", cut)
        constraints = anywhere
    first = timeline.readings(timeline.shots[shot], start, start + 1)
    photo = photo_of(next(clip.footage.frames(start, start + 1)), clip.name) if clip.footage else None
    cues: list[SceneCue] = []
    if timeline.people(shot):
        cues += line_cues(photo, lens, np.vstack([first.seen.boxes, np.zeros(4)]))
        if settings.uses_depth and (not shot or (settings.depth is None and settings.ground_mask is None)):
            depth, mask = inputs.depth_map(settings, photo, lens), inputs.ground_mask(settings, photo, lens)
            cues += depth_cues(depth, mask, lens, first.unit_bodies(lens, model)[0], first.seen.boxes)
    return calibrate_shot(timeline, shot, lens, cues, constraints, model)


def _cast(
    timeline: Timeline, shot: int, calibration: Calibration, poses: Floats, constraints: Constraints, model: BodyModel
) -> _Cast:
    """Each track is summed up in each piece, and then over the pieces."""
    assert calibration.ground
    camera, up, clearance = calibration.camera, calibration.ground.normal, calibration.ground.offset
    ids, typical, totals = [], [], []
    for piece in timeline.shots[shot]:
        readings = timeline.readings([piece]).thinned(timeline.times)
        chains, pose = timeline.chains(readings), poses[readings.seen.frames]
        _, bodies, shapes = readings.unit_bodies(camera, model, pose[:, 2, :3])
        bodies = levelled(bodies, pose[:, 2, :3], up, clearance / pose[:, 2, 3])
        ids.append(chains.ids[chains.starts])
        typical.append(typical_rows(bodies, -dot(bodies.sole, up), chains)[1])
        totals.append(
            chains.total(
                np.c_[shapes, readings.guesses.height, 1 + 0 * bodies.hidden] / bodies.cues.size_std[:, None] ** 2
            )
        )
    order = np.argsort(np.concatenate(ids), kind="stable")
    chains, bodies = (
        Chains(np.concatenate(ids)[order], np.arange(len(order)) * 1.0),
        UnitBodies.concatenate(typical)[order],
    )
    bodies = bodies[typical_rows(bodies, -dot(bodies.sole, up), chains)[0]]
    means = chains.total(np.concatenate(totals)[order])
    shapes, guessed, people = means[:, :-2] / means[:, -1:], means[:, -2] / means[:, -1], chains.ids[chains.starts]
    statures = Statures.of(
        people_of_tracks(bodies, guessed, camera.fx, by_row(constraints, people.tolist())), calibration
    )
    if model is mannequin():
        shapes += model.typical_shape(statures.height) - model.typical_shape(guessed)
    return _Cast(people, statures, shapes)


def _chunks(
    timeline: Timeline, shot: int, cast: _Cast, cameras: Cameras, model: BodyModel
) -> Iterator[tuple[range, Motion]]:
    times, frames = timeline.times, timeline.frames(shot)
    present = np.zeros(len(times) + 1, int)
    for span in timeline.people(shot).values():
        present[span.start : span.stop] += 1
    rows_before, start = np.cumsum(present) - present, frames.start

    def around(window: range, seconds: float) -> range:
        first, end = np.searchsorted(times, [times[window[0]] - seconds, times[window[-1]] + seconds])
        return range(max(first, frames.start), min(end, frames.stop))

    while start < frames.stop:
        shortest, longest = np.searchsorted(times, times[start] + np.array(_WINDOW_SECONDS))
        stop = np.clip(np.searchsorted(rows_before, rows_before[start] + _WINDOW_ROWS), shortest, longest)
        window = range(start, min(int(stop), frames.stop))
        margin = around(window, _MARGIN_SECONDS)
        readings = timeline.readings(timeline.shots[shot], margin.start, margin.stop)
        rows = _window(readings, window, around(window, _FEET_MARGIN_SECONDS), cast, cameras, model)
        bounds = np.unique([start, *rows.frames[_CHUNK_ROWS::_CHUNK_ROWS], window.stop]).tolist()
        for first, end in pairwise(bounds):
            yield range(first, end), rows[slice(*np.searchsorted(rows.frames, [first, end]))]
        start = window.stop


def _window(readings: Readings, window: range, wider: range, cast: _Cast, cameras: Cameras, model: BodyModel) -> Motion:
    def solve(rows: slice) -> Motion:
        own = readings[rows]
        seen, camera, person = own.seen, cameras.camera, np.searchsorted(cast.ids, own.seen.ids)
        views, turned = view_people(seen, camera), cameras.poses[seen.frames, :3, :3]
        guesses, statures = own.guesses.upright(views, turned[:, 2]), cast.statures[person]
        guesses = replace(guesses, prior=replace(guesses.prior, shape=cast.shapes[person]))
        estimate = fit_tracks(guesses, views, Chains(seen.ids, cameras.times[seen.frames]), turned, model)
        bodies = mannequins_in_camera(estimate, statures.height, views, model)
        bodies = replace(bodies, shape=bodies.shape[np.searchsorted(seen.ids, seen.ids)])
        units = people_from_bodies(bodies, guesses.cues_in_camera(views), seen, camera).bodies
        motion = motion_of(seen, own.missed, bodies, units, statures, cameras, wider)
        return motion[(motion.frames >= window.start) & (motion.frames < window.stop)]

    rows = Motion.concatenate(
        [Motion.none(), *on_all_cores(solve, batches_of(readings.seen.ids) if len(readings) else [])]
    )
    return rows[np.lexsort((rows.ids, rows.frames))]
