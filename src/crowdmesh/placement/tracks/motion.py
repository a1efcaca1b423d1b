"""The rows of a video's result, from smooth poses on their pixels."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.chains import Chains
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate, rotation_matrix, rotation_vector
from crowdmesh.likelihood.posterior import IN_AIR, ON_GROUND, ON_RAISED, UNSEEN
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.placement.tracks.feet import with_planted_feet
from crowdmesh.placement.tracks.frames import Resampling
from crowdmesh.placement.tracks.paths import solve_paths
from crowdmesh.placement.tracks.statures import Statures
from crowdmesh.scene.reconstruction import Places, bearings
from crowdmesh.scene.records import Bodies, Observations
from crowdmesh.scene.video import Motion

_POSE_MOMENTUM_SECONDS, _PATH_MOMENTUM_SECONDS = 0.2, 2.0
_RAISED_METRES, _AIRBORNE_METRES = 0.25, 0.08
_HIDDEN_DRIFT = 0.2
"""In metres a second: how fast the place of someone hidden grows unsure."""
_BOX_SECONDS, _MOST_CLOTHES = 0.25, 0.1
"""Clothes and bags widen a box by at most this share of its longer side."""


@dataclass(frozen=True)
class Cameras:
    """Of every frame of a shot."""

    camera: Camera
    times: Floats
    """Of the whole video's frames."""
    start: int
    poses: Floats
    """(F, 4, 4): to the ground frame, from the frame `start` on."""
    world_from_ground: Floats
    """(3, 3)"""
    plan_from_ground: Floats

    def poses_at(self, frames: Ints) -> Floats:
        return self.poses[frames - self.start]


def motion_of(
    seen: Observations,
    missed: Bools,
    bodies: Bodies,
    units: UnitBodies,
    statures: Statures,
    cameras: Cameras,
    frames: range,
) -> Motion:
    """The rows of these `frames`, by id and then by frame, for readings in that order.

    A reading is `missed` if the person was looked for in vain since the last. `statures` has a row for each.
    """
    read, poses = Chains(seen.ids, cameras.times[seen.frames]), cameras.poses_at(seen.frames)
    paths = solve_paths(units, statures.height, statures.raised, poses, cameras.camera.fx, read)
    every = Resampling.of(read, seen.frames, cameras.times, frames.start, frames.stop)
    hidden, nearest, own = missed[every.after] & (every.since > 0), every.nearest, statures[every.before]

    place, velocity = every.cubic(np.c_[paths.pelvis, paths.level], _PATH_MOMENTUM_SECONDS)
    pose = every.cubic(bodies.pose.reshape(len(bodies), -1), _POSE_MOMENTUM_SECONDS)[0].reshape(-1, len(JOINTS), 3)
    roots = poses[:, :3, :3] @ rotation_matrix(bodies.pose[:, 0])
    pose[:, 0] = rotation_vector(every.rotations(roots, _POSE_MOMENTUM_SECONDS))
    level, unseen = place[:, 3], hidden | ~units.feet_seen(cameras.camera)[nearest]
    on_ground = Bodies(pose, bodies.shape[read.starts[read.index]][every.before], own.height, place[:, :3])
    poses = cameras.poses_at(every.frames)
    turn, eye = poses[:, :3, :3].mT, poses[:, :3, 3]
    on_ground, planted = with_planted_feet(on_ground, level, unseen, eye, every.chains)

    posed = on_ground.posed()
    outline, keypoints = on_ground.placed(posed.outline()), on_ground.placed(posed.keypoints())
    elevation, pose = outline[..., 2].min(axis=1), on_ground.pose.copy()
    pose[:, 0] = rotation_vector(turn @ rotation_matrix(pose[:, 0]))
    support = np.select(
        [unseen, elevation - level > _AIRBORNE_METRES, level > _RAISED_METRES], [UNSEEN, IN_AIR, ON_RAISED], ON_GROUND
    )
    position = rotate(turn, np.c_[place[:, :2], level] - eye)
    drift = hidden * _HIDDEN_DRIFT * every.since * (1 - every.since / every.span.clip(1e-9))
    pixels = cameras.camera.project((np.hstack([outline, place[:, None, :3]]) - eye[:, None]) @ turn.mT)
    return Motion(
        frames=every.frames,
        ids=every.chains.ids,
        boxes=_boxes(pixels[:, :-1], pixels[:, -1], seen.boxes, every, cameras.camera),
        scores=seen.scores[nearest] * ~hidden,
        inferred=hidden,
        bodies=replace(on_ground, pose=pose, pelvis=rotate(turn, on_ground.pelvis - eye)),
        places=_places(position, support, own, drift),
        velocity=velocity[:, [0, 1, 3]] @ cameras.world_from_ground.T,
        facing=bearings(keypoints, cameras.plan_from_ground),
        elevation=elevation,
        planted=planted,
    )


def _places(position: Floats, support: Ints, statures: Statures, drift: Floats) -> Places:
    distance = np.linalg.norm(position, axis=1)
    total, own = (np.hypot(distance * share, drift) for share in (statures.range_log_std, statures.own_log_std))
    return Places(position, total, statures.height_std, support, own, statures.shared[..., None] * position[:, None])


def _boxes(outline: Floats, pelvis: Floats, seen: Floats, every: Resampling, camera: Camera) -> Floats:
    """Around the body, and the room that it takes over a stride, with the clothes and bags that were `seen`."""
    size, outwards = np.array([camera.width, camera.height]), np.array([-1, -1, 1, 1])
    boxes, middle = box_around(outline.clip(-2 * size, 3 * size)), np.tile(pelvis.clip(-2 * size, 3 * size), 2)
    side = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True).clip(1)
    reach = (boxes - middle) * outwards / side
    beyond = ((seen[every.before] - boxes) * outwards / side).clip(0, _MOST_CLOTHES)
    read = (every.since == 0)[:, None] + 1e-3
    usual, clothes, share = np.split(every.chains.smoothed(np.c_[reach, beyond * read, read], _BOX_SECONDS), [4, 8], 1)
    padded: Floats = middle + np.maximum(reach, usual + clothes / share) * side * outwards
    return padded
