"""The order of the stages for a video whose parts have been observed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.cameras import at_pose, calibrate_shot, camera_poses
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.pipeline.video.heights import measure_people
from crowdmesh.pipeline.video.parts import Segment, camera_of
from crowdmesh.pipeline.video.timeline import Timeline
from crowdmesh.pipeline.video.windows import solve_windows
from crowdmesh.placement.tracks.motion import Cameras
from crowdmesh.scene.video import Motion, Shot, Track, VideoReconstruction
from crowdmesh.scene.video_storage import write_chunk, write_header
from crowdmesh.threads import single_threaded_blas
from crowdmesh.tracking.groups import Company


@single_threaded_blas()
def solve_video(
    clip: Clip,
    parts: Sequence[list[Segment]],
    settings: Settings,
    file: Path | IO[bytes],
    advance: Callable[[int], object] = bool,
) -> None:
    """Write the result into `file`. `parts` go with `part_ranges`, and `advance` is told of frames that are done."""
    timeline, company = Timeline(parts, clip.times, camera_of(clip, settings), settings), Company()
    shots, poses, chunk_starts = [], [], list[int]()
    tracks: dict[int, Track] = {}
    with ZipFile(file, "w") as archive:
        for index in range(len(timeline.shots)):
            shot, world_from_camera, chunks = _solve_shot(clip, timeline, index, settings)
            shots.append(shot)
            poses.append(world_from_camera)
            for frames, rows in chunks:
                write_chunk(archive, len(chunk_starts), rows)
                chunk_starts.append(frames.start)
                tracks |= _tracks_in(rows, index, timeline)
                company.add(rows.frames, rows.ids, rows.places.position, rows.velocity)
                advance(len(frames))
        ids = sorted(tracks)
        tracks = {i: replace(tracks[i], group=group) for i, group in zip(ids, company.groups(ids), strict=True)}
        described = clip.name, clip.times, np.concatenate(poses), shots, tracks, np.array(chunk_starts)
        write_header(archive, VideoReconstruction(*described, chunks=[], first_frame=clip.first_frame))


def _solve_shot(
    clip: Clip, timeline: Timeline, index: int, settings: Settings
) -> tuple[Shot, Floats, Iterator[tuple[range, Motion]]]:
    """The shot, its cameras' poses in its world frame, and its people's rows, which are solved as they are drawn."""
    model = inputs.trained_body(inputs.network_in(settings.weights), settings) or mannequin()
    frames, calibration = timeline.frames(index), calibrate_shot(clip, timeline, index, settings, model)
    camera, ground = calibration.camera, calibration.ground
    shot, nobody = Shot(frames.start, frames.stop, calibration, "fixed"), iter([(frames, Motion.none())])
    if ground is None:
        return shot, np.tile(shot.view.world_from_camera, (len(frames), 1, 1)), nobody

    poses, camera_motion = camera_poses(timeline, index, camera, ground, model)
    to_world = shot.view.to_world * ground.world_from_camera.inv()
    if camera_motion != "fixed":
        shot = replace(shot, calibration=at_pose(calibration, to_world, poses[0]), camera_motion=camera_motion)
    if not timeline.people(index):
        return shot, to_world.as_matrix() @ poses, nobody

    turns = (each.rotation.as_matrix() for each in (to_world, shot.plan_from_world * to_world))
    cameras = Cameras(camera, clip.times, frames.start, poses, *turns)
    people = measure_people(timeline, index, calibration, cameras, inputs.constraints(settings), model)
    return shot, to_world.as_matrix() @ poses, solve_windows(timeline, index, people, cameras, model)


def _tracks_in(rows: Motion, shot: int, timeline: Timeline) -> dict[int, Track]:
    tracks, firsts = {}, rows[np.unique(rows.ids, return_index=True)[1]]
    columns = firsts.ids, firsts.bodies.height, firsts.places.height_std, firsts.bodies.shape
    for person, height, height_std, shape in zip(*(column.tolist() for column in columns), strict=True):
        span = timeline.people(shot)[person]
        tracks[person] = Track(person, shot, span[0], span[-1], height, height_std, tuple(shape), group=0)
    return tracks
