"""Feet that stay planted. Legs are bent to hold each ankle still while it is slow and on its support."""

from dataclasses import replace
from functools import cache

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.body.articulation import SIDE_ANGLES, articulation
from crowdmesh.body.model import Markers, mannequin
from crowdmesh.body.skeleton import JOINTS, SIDES
from crowdmesh.chains import Chains, LeastSquares
from crowdmesh.geometry.rotations import rotate, rotation_between, rotation_matrix, rotation_vector
from crowdmesh.scene.records import Bodies

_LEGS = np.array([[JOINTS.index(f"{side}_{part}") for side in SIDES] for part in ("hip", "knee", "ankle")])
_STILL_SPEED, _STILL_SHARE = 0.3, 0.45
"""A foot slower than this, in metres a second, plus this share of the body's speed, is planted. A swinging foot is
at least twice as fast as the body, and a gliding one as fast."""
_DEPTH_TRUST = 0.55
"""A stride along the line of sight is seen too short, so a planted foot seems to slide with the body."""
_LOW_METRES = 0.08
_ACROSS_STD, _ALONG_STD, _LANDING_STD = 0.025, 0.08, 0.02
"""In metres: of how far an ankle is moved, across and along its line of sight, and of a planted foot's clearance."""
_HOLD_STD, _EASE_STD = 0.02, 1.0
"""In metres a second: of a planted ankle's speed, and of how fast the move changes otherwise."""
_ASTRAY_METRES, _ROUNDS = 0.08, 3
_KNEE_GIVE, _SINK_SECONDS = np.radians(5), 0.05
_UP = np.array([0, 0, 1.0])


def with_planted_feet(bodies: Bodies, level: Floats, free: Bools, eyes: Floats, chains: Chains) -> tuple[Bodies, Bools]:
    """For bodies in the ground frame, above supports at `level`. Also gives which feet (N, 2) are planted.

    Nothing is held in the rows that are `free`. Feet keep near their lines of sight from the camera's `eyes` (N, 3).
    """
    posed, steps = bodies.posed(), chains.velocity
    hips, knees, ankles = bodies.placed(posed.joints[:, _LEGS.ravel()]).reshape(-1, 3, 2, 3).swapaxes(0, 1)
    clearance = np.stack([bodies.placed(posed.follow(foot))[..., 2].min(axis=1) - level for foot in _feet()], axis=1)
    velocity, rays = steps(ankles), unit(ankles - eyes[:, None])
    still = _STILL_SPEED + _STILL_SHARE * np.linalg.norm(steps(bodies.pelvis)[:, :2], axis=1, keepdims=True)
    low = (clearance < _LOW_METRES) & ~free[:, None]
    along = rays[..., None] * rays[..., None, :]
    shown = velocity - (1 - _DEPTH_TRUST) * rotate(along[steps.rows[:, 0]], velocity)
    held = (np.linalg.norm(shown, axis=-1) < still) & low[steps.rows].all(axis=1)
    for _ in range(_ROUNDS):
        planted = np.zeros((len(bodies), 2), bool)
        planted[steps.rows[:, 0]] = held
        landing = (planted | (low & (clearance < 0))) / _LANDING_STD**2
        moves = np.stack(
            [_moves(along[:, s], landing[:, s], clearance[:, s], held[:, s], velocity[:, s], chains) for s in (0, 1)], 1
        )
        # A slow foot that could only be held far from where it is seen is moving after all.
        astray = np.linalg.norm(moves - (1 - _ACROSS_STD / _ALONG_STD) * rotate(along, moves), axis=-1) > _ASTRAY_METRES
        held &= ~astray[steps.rows].any(axis=1)
    spans = ankles + moves - hips

    # A nearly straight knee would snap to gain a centimetre. So the body sinks or rises for the legs that carry it, a
    # knee opens only a little more than it is seen to, and a leg that is still too short lifts its heel.
    thighs, shins = knees - hips, ankles - knees
    seconds = chains.spacing.clip(0, 1)[:, None]
    needed = (-spans[..., 2] - _depth(thighs, shins, spans, 0)).clip(-_LOW_METRES, _LOW_METRES)
    weight = planted.sum(axis=1, keepdims=True) + 0.05
    sinking = LeastSquares.towards(dot(needed, planted * 1.0)[:, None] / weight, seconds * weight)
    sinking.add(steps, np.zeros((len(held), 1)), _SINK_SECONDS**2 * steps.seconds[:, None])
    sunk = sinking.solve()
    spans[..., 2] = np.maximum(spans[..., 2] + sunk, -_depth(thighs, shins, spans, _KNEE_GIVE))
    pose = _reaching(bodies.pose, posed.rotations, thighs, shins, spans)
    return replace(bodies, pose=pose, pelvis=bodies.pelvis - sunk * _UP), planted


def _moves(along: Floats, landing: Floats, clearance: Floats, held: Bools, velocity: Floats, chains: Chains) -> Floats:
    """(N, 3) for one ankle. `along` (N, 3, 3) projects on its line of sight, and `landing` is a precision."""
    seconds, steps = chains.spacing.clip(0, 1), chains.velocity
    normal = along / _ALONG_STD**2 + (np.eye(3) - along) / _ACROSS_STD**2 + landing[:, None, None] * np.diag(_UP)
    problem = LeastSquares(seconds[:, None, None] * normal, np.outer(-seconds * landing * clearance, _UP))
    problem.add(steps, -velocity * held[:, None], (steps.seconds / np.where(held, _HOLD_STD, _EASE_STD) ** 2)[:, None])
    return problem.solve()


@cache
def _feet() -> list[Markers]:
    skin = mannequin().outline
    return [
        Markers(skin.template[own], skin.shapedirs[own], skin.bones[own]) for own in _LEGS[2, :, None] == skin.bones
    ]


def _depth(thighs: Floats, shins: Floats, spans: Floats, give: float) -> Floats:
    """How far down each leg reaches at the far end of its span, if its knee opens by `give` radians."""
    fold = (np.arccos(dot(unit(thighs), unit(shins)).clip(-1, 1)) - give).clip(0.03)
    upper, lower = dot(thighs, thighs), dot(shins, shins)
    squared = upper + lower + 2 * np.sqrt(upper * lower) * np.cos(fold) - dot(spans[..., :2], spans[..., :2])
    depth: Floats = np.sqrt(squared.clip(0))
    return depth


def _reaching(pose: Floats, turned: Floats, thighs: Floats, shins: Floats, wanted: Floats) -> Floats:
    """Knees bend about their hinges, and hips turn, until each leg spans `wanted`. The feet keep their direction."""
    joints, (hips, knees, ankles) = articulation(mannequin()), _LEGS
    angles = [SIDE_ANGLES[side].start + 3 for side in SIDES]
    hinges = joints.basis[angles, knees]
    axes = rotate(turned[:, hips], hinges)
    fixed = dot(thighs, axes) * dot(shins, axes)
    cos, sin = dot(thighs, shins) - fixed, dot(np.cross(thighs, shins), axes)
    needed = (dot(wanted, wanted) - dot(thighs, thighs) - dot(shins, shins)) / 2 - fixed
    bend = np.arccos((needed / np.hypot(cos, sin)).clip(-1, 1)) - np.arctan2(sin, cos)
    swing = rotation_between(thighs + rotate(rotation_matrix(axes * bend[..., None]), shins), unit(wanted))

    pose = pose.copy()
    pose[:, knees] += hinges * bend[..., None]
    pose[:, hips] = rotation_vector(turned[:, :1].mT @ swing @ turned[:, hips])
    shin = swing @ turned[:, hips] @ rotation_matrix(pose[:, knees])
    pose[:, ankles] = rotation_vector(shin.mT @ turned[:, ankles])
    return pose
