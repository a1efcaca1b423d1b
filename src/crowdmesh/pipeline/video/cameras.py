"""One shot's calibration, from people in all of it, and the camera's pose in each frame."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.body.model import BodyModel
from crowdmesh.calibration import calibrate
from crowdmesh.calibration.scene_cues import SceneCue
from crowdmesh.calibration.tracks import HeightCue, lens_cue
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotate
from crowdmesh.likelihood import People
from crowdmesh.likelihood.tracks import levelled, people_of_tracks, typical_rows
from crowdmesh.photo import Photo
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import depth_cues, line_cues
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.pipeline.video.parts import Readings, Segment, camera_of, photo_of
from crowdmesh.pipeline.video.timeline import Piece, Timeline
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.video import CameraMotion
from crowdmesh.tracking.camera import Footing, Turns, camera_path, camera_turns, moves
from crowdmesh.tracking.joining import continued

_log = logging.getLogger("crowdmesh")
_MOST_ROWS, _ROWS_A_TRACK, _FEWEST_ROWS = 3000, 24, 6
"""Of the readings that calibrate a shot."""
_MOVING_PIECES = 3
"""A moving camera's turns drift, so only so many of its pieces, with people in them, are pooled."""
_ADULT_HEIGHT, _LEAST_ADULT_HEIGHT, _RANGE_LOG_STD = 1.72, 1.55, 0.07


def calibrate_shot(clip: Clip, timeline: Timeline, shot: int, settings: Settings, model: BodyModel) -> Calibration:
    """Of its first frame. What the user knows of the view holds for the first shot; the lens and heights for all."""
    given, known, lens = inputs.given_calibration(settings), inputs.constraints(settings), camera_of(clip, settings)
    start = timeline.frames(shot).start
    if given and not shot:
        if not given.ground:
            raise InputError("calibration", "it has no ground, which a video needs")
        return given
    if shot == 1 and (given or known.tells_of_view):
        _log.warning(
            "%s has a cut at %.2f s; what you gave of the view holds only before it", clip.name, clip.times[start]
        )
    cues: list[SceneCue] = []
    if timeline.people(shot):
        piece = timeline.shots[shot][0]
        cues += _lines(clip, timeline.segment(piece), piece.frames, lens)
        if settings.uses_depth and not (shot and settings.given("depth", "ground_mask")):
            first, photo = timeline.readings([piece], piece.frames[:1]), _photo(clip, start)
            depth, mask = inputs.depth_map(settings, photo, lens), inputs.ground_mask(settings, photo, lens)
            cues += depth_cues(depth, mask, lens, first.unit_bodies(lens, model)[0], first.seen.boxes)
    return _from_tracks(timeline, shot, lens, cues, Constraints(known.heights) if shot else known, model)


def _lines(clip: Clip, segment: Segment, frames: range, lens: Camera) -> list[SceneCue]:
    """Of the first frame. That may be dark in a fade, and then a fixed camera shows the same lines later."""
    seen = segment.readings.seen

    def in_frame(frame: int) -> list[SceneCue]:
        # Lines are sought only if there is a box, and people may come later.
        return line_cues(_photo(clip, frame), lens, np.vstack([seen.boxes[seen.frames == frame], np.zeros(4)]))

    if (cues := in_frame(frames[0])) or moves(segment.features, clip.times[segment.start : segment.stop], lens):
        return cues
    return in_frame(int(np.quantile(seen.frames if len(seen) else frames, 0.5, method="lower")))


def _photo(clip: Clip, frame: int) -> Photo | None:
    return photo_of(next(clip.footage.frames(frame, frame + 1)), clip.name) if clip.footage else None


def _from_tracks(
    timeline: Timeline, shot: int, lens: Camera, cues: list[SceneCue], constraints: Constraints, model: BodyModel
) -> Calibration:
    """In two rounds. The second has the lens and the ground of the first to go by."""
    pieces, frames = timeline.shots[shot], timeline.frames(shot)
    calibration = None
    for _ in range(2):
        camera = replace(calibration.camera, focal_log_std=lens.focal_log_std) if calibration else lens
        readings, rotations, turns = _sample(timeline, pieces, camera, constraints)
        chains, turned = readings.chains(timeline.times), rotations[readings.seen.frames - frames.start]
        bodies = readings.unit_bodies(camera, model)[1]
        up = unit(rotate(turned, bodies.cues.up).sum(axis=0))
        up = calibration.ground.normal if calibration and calibration.ground else up
        bodies = levelled(bodies, up @ turned, up)
        everyone = People.of(bodies, camera.fx, None, straightened=True)

        # With few people, several moments of each stand for them: one lean would say little of which way is up.
        repeats = max(_FEWEST_ROWS // max(len(chains.starts), 1), 1)
        moments = chains.split(repeats)
        drop = -dot(everyone.sightlines.adjusted(np.array(camera.fx), up).sole, up)
        rows, typical = typical_rows(bodies, drop, moments)
        guessed = chains.mean(readings.guesses.height, bodies.clarity)[chains.index[rows]]
        known = constraints.by_row(chains.ids[rows])
        further: list[SceneCue] = [HeightCue.of(everyone, chains)] if len(chains.velocity.rows) else []
        further += [lens_cue(each.log_focal, each.log_focal_std) for each in turns if each.log_focal_std < np.inf]
        people = people_of_tracks(typical, guessed, camera.fx, known)
        calibration = calibrate(people, lens, cues + further * bool(len(people)), known)
    assert calibration
    return calibration


def camera_poses(
    timeline: Timeline, shot: int, camera: Camera, ground: Ground, model: BodyModel
) -> tuple[Floats, CameraMotion]:
    """(F, 4, 4) to the frame on the ground under the first camera, and the most that the camera does."""
    poses, motions = [ground.world_from_camera.as_matrix()[None]], set()
    for piece in timeline.shots[shot]:
        segment, turns = timeline.segment(piece), _turns(timeline, piece, camera, find_focal=False)
        times, joint = timeline.times[segment.start : segment.stop], max(piece.frames.start - segment.start - 1, 0)
        footing = _footing(timeline, piece, camera, model) if turns.motion == "carried" else Footing.none()
        if turns.zoomed:
            _log.warning("the lens zooms after %.1f s, so distances there are off", times[0])
        up = turns.first_from_camera[joint] @ poses[-1][-1, 2, :3]
        path = camera_path(segment.features, times, camera, turns, Ground(up, ground.offset), footing)
        if piece.frames.start > segment.start:
            path[joint:] = continued(path[joint:], times[joint:], poses[-1][-1], levelling=turns.motion == "carried")
        poses.append(path[piece.frames.start - segment.start : piece.frames.stop - segment.start])
        motions.add(turns.motion)
    return np.concatenate(poses[1:]), max(motions, key=get_args(CameraMotion).index)


def at_pose(calibration: Calibration, world_from_ground: RigidTransform, pose: Floats) -> Calibration:
    world_from_camera = world_from_ground * RigidTransform.from_matrix(pose)
    return replace(calibration, ground=Ground(pose[2, :3], float(pose[2, 3])), world_from_camera=world_from_camera)


def _footing(timeline: Timeline, piece: Piece, camera: Camera, model: BodyModel) -> Footing:
    """The soles of adults whose feet are seen, before anyone's own height is known."""
    readings = timeline.readings([piece]).thinned(timeline.times)
    bodies, frames = readings.unit_bodies(camera, model)[1], readings.seen.frames - timeline.segment(piece).start
    spread = np.hypot(_RANGE_LOG_STD, bodies.cues.size_std)
    footing = Footing(frames, readings.seen.ids, bodies.sole * _ADULT_HEIGHT, spread)
    return footing[bodies.feet_seen(camera) & (readings.guesses.height > _LEAST_ADULT_HEIGHT)]


def _turns(timeline: Timeline, piece: Piece, camera: Camera, find_focal: bool = True) -> Turns:
    segment = timeline.segment(piece)
    return camera_turns(segment.features, timeline.times[segment.start : segment.stop], camera, find_focal)


def _sample(
    timeline: Timeline, pieces: Sequence[Piece], camera: Camera, constraints: Constraints
) -> tuple[Readings, Floats, list[Turns]]:
    """Some readings of each piece's longest tracks, and the camera's turns (F, 3, 3) as far as they go."""
    samples, rotations, all_turns, moving = [], [np.eye(3)[None]], [], 0
    for piece in pieces:
        turns, before = _turns(timeline, piece, camera), piece.frames.start - timeline.segment(piece).start
        own = turns.first_from_camera[before : before + len(piece.frames)]
        rotations.append(rotations[-1][-1] @ turns.first_from_camera[max(before - 1, 0)].T @ own)
        readings = timeline.readings([piece]).thinned(timeline.times)
        readings = readings[readings.chains(timeline.times).split(_ROWS_A_TRACK).starts]
        chains = readings.chains(timeline.times)
        measured = np.isin(chains.ids[chains.starts], list(constraints.heights))
        rank = np.argsort(np.argsort(-chains.total(1 / readings.guesses.cues.size_std), kind="stable"))
        sharing = len(pieces) if turns.motion == "fixed" else min(len(pieces), _MOVING_PIECES)
        samples.append(readings[(measured | (rank <= _MOST_ROWS // _ROWS_A_TRACK // sharing))[chains.index]])
        all_turns.append(turns)
        if (moving := moving + (turns.motion != "fixed" and len(readings) > 0)) == _MOVING_PIECES:
            break
    return Readings.merged(samples), np.concatenate(rotations[1:]), all_turns
