"""The likelihood of another estimator's bodies, from their joints and vertices alone."""

import numpy as np

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood.people import People
from crowdmesh.likelihood.unit_bodies import (
    UNSEEN_SOLE_STD,
    UnitBodies,
    fit_translation,
    hidden_support,
    left_of,
    lowest_point,
    visibility_of,
)
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.foreign import ForeignBodies
from crowdmesh.scene.records import BodyCues

# In standing heights: the ankle above the sole, and ankle to shoulder for someone bent and for someone straight.
_ANKLE_HEIGHT, _BENT, _STRAIGHT = 0.045, 0.62, 0.75
_UP_STD, _SOLE_STD, _SIZE_STD = np.radians(5), 0.02, 0.03
_LEVEL_UP = np.array([0, -1.0, 0])
_FEWEST_KEYPOINTS = 4


def people_from_joints(bodies: ForeignBodies, camera: Camera, constraints: Constraints | None = None) -> People:
    """The bodies lie on their pixels through `camera`."""
    return People.of(unit_bodies_from_joints(bodies, camera), camera.fx, constraints, straightened=False)


def _pair(bodies: ForeignBodies, part: str) -> Floats:
    return bodies.named(f"left_{part}", f"right_{part}")


def on_rays(bodies: ForeignBodies, rays: Floats, weights: Floats) -> ForeignBodies:
    return bodies.moved(np.ones(len(bodies)), fit_translation(bodies.joints - bodies.pelvis[:, None], rays, weights)[0])


def on_keypoints(bodies: ForeignBodies, camera: Camera) -> ForeignBodies:
    """The bodies moved onto their 2D keypoints, if they have any."""
    if bodies.keypoints is None:
        return bodies
    confidence = bodies.keypoints[..., 2]
    weights = (confidence**2 + 1e-12) / (confidence**2 + 1e-12).sum(axis=1, keepdims=True)
    pelvis = on_rays(bodies, camera.rays(bodies.keypoints[..., :2]), weights).pelvis
    usable = ((confidence > 0).sum(axis=1) >= _FEWEST_KEYPOINTS) & (pelvis[:, 2] > 0)
    return bodies.moved(np.ones(len(bodies)), np.where(usable[:, None], pelvis, bodies.pelvis))


def unit_bodies_from_joints(bodies: ForeignBodies, camera: Camera) -> UnitBodies:
    """Such bodies come without cues, so their posture gives them: the straighter, the surer its up direction."""
    height = bodies.height[:, None, None]
    points, ankles = bodies.joints / height, _pair(bodies, "ankle") / height
    corners = np.stack([_pair(bodies, part) for part in ("hip", "shoulder")], axis=1)
    trunk = corners.mean(axis=2) / height
    spine, legs = trunk[:, 1] - trunk[:, 0], trunk[:, 0] - ankles.mean(axis=1)
    straightness = np.interp(np.linalg.norm(spine + legs, axis=1), (_BENT, _STRAIGHT), (0, 1))
    up: Floats = unit(spine + legs * straightness[:, None] + 1e-9 * _LEVEL_UP)
    # Whoever points far from everyone else lies or tumbles, and has their lowest point where the others have.
    usual = unit(up.sum(axis=0) + _LEVEL_UP)
    upright = dot(up, usual) > 0.7
    up = np.where(upright[:, None], up, usual)
    up_std = np.where(upright, _UP_STD * (3 - 2 * straightness), 1.0)

    pixels = camera.project(points)
    seen = ((pixels >= 0) & (pixels <= (camera.width, camera.height))).all(axis=2).astype(float)
    if bodies.keypoints is not None:
        given = bodies.keypoints[..., 2]
        seen = np.where(given.any(axis=1, keepdims=True), given, seen)
    visible = visibility_of(seen)
    hidden = hidden_support(points, visible, up)
    if bodies.vertices is None:
        is_foot = np.array([name.endswith(("foot", "toe", "heel")) for name in bodies.joint_names])
        sole = lowest_point(points - (_ANKLE_HEIGHT * np.where(is_foot, 0.2, 1))[:, None] * up[:, None], up)
    else:
        sole = lowest_point(bodies.vertices / height, up)
    same = np.ones(len(bodies))
    sole_std = np.hypot(_SOLE_STD, UNSEEN_SOLE_STD * hidden)
    size_std = _SIZE_STD / np.sqrt(seen.mean(axis=1).clip(0.1))
    cues = BodyCues(up, up_std, same, sole_std, size_std, 0 * same)
    return UnitBodies(points, seen, sole, trunk, trunk[:, 1], hidden, 0 * same, cues, visible, left_of(corners))
