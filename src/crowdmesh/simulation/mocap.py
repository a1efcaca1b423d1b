"""Poses from motion capture, retargeted by the positions of its joints."""

from pathlib import Path

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, unit
from crowdmesh.body.articulation import Articulation
from crowdmesh.body.skeleton import SIDES
from crowdmesh.errors import InputError
from crowdmesh.geometry.rotations import frame_from_axes, rotate, rotation_matrix, rotation_vector
from crowdmesh.readers.bvh import Clip, read_bvh
from crowdmesh.simulation.poses import ACTIVITIES, Activity, Limbs, Poses, angles_from_directions, turn_about

# The names that the CMU, Mixamo, Poser and SMPL conventions give each joint; {side} is left, {s} is l.
_NAMES = {
    "head": ["head"],
    "hip": ["{side}upleg", "{s}thigh", "{side}hip"],
    "knee": ["{side}leg", "{s}shin", "{side}knee"],
    "ankle": ["{side}ankle", "{side}foot", "{s}foot"],
    "toe": ["{side}toebase", "{side}toe", "{side}footend", "{s}footend", "{side}ankleend"],
    "shoulder": ["{side}arm", "{s}shldr", "{side}shoulder"],
    "elbow": ["{side}forearm", "{s}forearm", "{side}elbow"],
    "wrist": ["{side}wrist", "{side}hand", "{s}hand"],
}
_LEG_SHARE_OF_HEIGHT = 0.48
_NOMINAL_HEIGHT = 1.72
_TRUNK_SHARE_OF_BEND = 0.6
"""Bending the spine by an angle turns the line from hips to shoulders by about this share of it."""


def mocap_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".bvh")
    if not files:
        raise InputError(folder, "holds no .bvh file")
    return files


def mocap_poses(path: Path, joints: Articulation) -> Poses:
    """Every sound frame of a BVH file whose rest pose has y up and faces +z."""
    clip = read_bvh(path)
    names = _joint_names(clip, path)
    at = {part: np.stack([clip.positions[name] for name in pair], axis=1) for part, pair in names.items()}
    turned = {part: np.stack([clip.rotations[name] for name in pair], axis=1) for part, pair in names.items()}
    thigh, shin = at["knee"] - at["hip"], at["ankle"] - at["knee"]
    height = np.mean(np.linalg.norm(thigh, axis=-1) + np.linalg.norm(shin, axis=-1)) / _LEG_SHARE_OF_HEIGHT
    at = {part: points / height for part, points in at.items()}

    trunk = unit(at["shoulder"].mean(axis=1) - at["hip"].mean(axis=1))
    root = next(iter(clip.rotations.values()))
    pelvis = frame_from_axes(at["hip"][:, 0] - at["hip"][:, 1], root[..., 1] + trunk)
    chest_up = pelvis[..., 1] + (trunk - pelvis[..., 1]) / _TRUNK_SHARE_OF_BEND
    chest = frame_from_axes(at["shoulder"][:, 0] - at["shoulder"][:, 1], chest_up)
    # Each performer's head markers sit at a pitch of their own.
    nod = rotation_vector(chest.mT @ turned["head"][:, 0])
    nod[:, 0] -= np.median(nod[:, 0])
    legs = Limbs(*_straightened(unit(thigh), unit(shin)), turned["hip"][..., 0])
    arm_hinge = turned["shoulder"][..., 1] * np.array([[-1], [1]])
    arms = Limbs(at["elbow"] - at["shoulder"], at["wrist"] - at["elbow"], arm_hinge)
    angles = angles_from_directions(joints, pelvis, chest, chest @ rotation_matrix(nod), legs, _soles(at, turned), arms)

    heading = np.arctan2(-pelvis[:, 2, 0], pelvis[:, 0, 0])
    lift, speed = _lift_and_speed(at, clip.seconds_per_frame)
    poses = Poses(turn_about("y", -heading) @ pelvis, angles, lift, _activities(at, trunk, lift, speed))
    at_limit = (angles == joints.lower) | (angles == joints.upper)
    return poses[(at_limit.sum(axis=1) <= 3) & (speed < 12)]


def _joint_names(clip: Clip, path: Path) -> dict[str, list[str]]:
    plain = {name.rpartition(":")[2].replace("_", "").lower(): name for name in clip.positions}
    names = {}
    for part, patterns in _NAMES.items():
        pairs = ([pattern.format(side=side, s=side[0]) for side in SIDES] for pattern in patterns)
        pair = next((pair for pair in pairs if set(pair) <= plain.keys()), None)
        if pair is None:
            raise InputError(path, f"has no joint for the {part}, such as {patterns[0].format(side='Left')!r}")
        names[part] = [plain[name] for name in pair]
    return names


def _straightened(thigh: Floats, shin: Floats) -> tuple[Floats, Floats]:
    """Some skeletons were fitted with knees that never straighten. Take that bend out of nearly straight legs."""
    fold = np.arccos(np.sum(thigh * shin, axis=-1, keepdims=True).clip(-1, 0.9999))
    excess = np.clip(np.quantile(fold, 0.05) - 0.08, 0, 0.3)
    kept = (1 - excess * np.exp(-(fold - excess).clip(0)) / fold).clip(0)
    reach = unit(thigh + shin)
    return reach + kept * (thigh - reach), reach + kept * (shin - reach)


def _soles(at: dict[str, Floats], turned: dict[str, Floats]) -> Floats:
    """The line from ankle to toe slopes down. A planted foot shows by how much."""
    foot = unit(at["toe"] - at["ankle"])
    planted = at["ankle"][..., 1] <= np.quantile(at["ankle"][..., 1], 0.3)
    slope = np.clip(np.median(np.arcsin(-foot[planted][:, 1])), 0, 0.6)
    soles: Floats = rotate(rotation_matrix(-slope * turned["ankle"][..., 0]), foot)
    return soles


def _lift_and_speed(at: dict[str, Floats], seconds_per_frame: float) -> tuple[Floats, Floats]:
    hips = np.pad(at["hip"].mean(axis=1) * _NOMINAL_HEIGHT, ((1, 1), (0, 0)), mode="reflect", reflect_type="odd")
    velocity = (hips[2:] - hips[:-2]) / (2 * seconds_per_frame)
    falling = np.diff(hips[:, 1], n=2) / seconds_per_frame**2 < -5
    lowest = np.min([points[..., 1].min(axis=1) for points in at.values()], axis=0)
    lift = lowest - np.quantile(lowest, 0.1)
    return np.where(falling & (lift > 0.03), lift.clip(0, 0.5), 0), np.linalg.norm(velocity[:, ::2], axis=1)


def _activities(at: dict[str, Floats], trunk: Floats, lift: Floats, speed: Floats) -> Ints:
    hips_height = at["hip"][..., 1].mean(axis=1) - at["ankle"][..., 1].min(axis=1)
    feet_apart = at["ankle"][:, 0] - at["ankle"][:, 1]
    upright = (trunk[:, 1] > 0.96) & (hips_height > 0.42)
    hands_low = (at["wrist"][..., 1] < at["shoulder"][..., 1] - 0.2).all(axis=1)
    planted = (abs(feet_apart[:, 1]) < 0.02) & (np.linalg.norm(feet_apart, axis=1) < 0.25) & (hips_height > 0.46)
    tests: dict[Activity, Bools] = {
        "jump": lift > 0.07,
        "run": (speed > 2.1) & (trunk[:, 1] > 0.8),
        "walk": upright & hands_low & (speed > 0.6),
        "stand": upright & planted & (speed < 0.25),
    }
    return np.select(list(tests.values()), [ACTIVITIES.index(name) for name in tests], ACTIVITIES.index("other"))
