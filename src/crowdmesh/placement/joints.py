"""Placement of another estimator's bodies, from their joints and vertices alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.placement.core import Placed, settle, solve
from crowdmesh.placement.figures import Figures, dot, footing, seat
from crowdmesh.placement.priors import Known
from crowdmesh.placement.scene_cues import SceneCue
from crowdmesh.scene.foreign import LIMB_JOINTS, ForeignBodies, height_from_limbs
from crowdmesh.scene.records import BodyCues

# In standing heights: the ankle above the sole, and ankle to shoulder for someone bent and for someone straight.
_ANKLE_HEIGHT, _BENT, _STRAIGHT = 0.045, 0.62, 0.75
_UP_STD, _SOLE_STD, _UNSEEN_SOLE_STD, _SIZE_STD, _CONTACT = np.radians(5), 0.02, 0.15, 0.03, 0.96
_LEVEL_UP = np.array([0, -1.0, 0])
_FEWEST_KEYPOINTS, _LEAST_CONFIDENCE = 4, 0.2


def place_joints(
    bodies: ForeignBodies,
    camera: Camera,
    *,
    use_ground: bool = True,
    scene_cues: Sequence[SceneCue] = (),
    known: Known | None = None,
    fitted_camera: Camera | None = None,
) -> Placed[ForeignBodies]:
    """The same bodies at their true size and place. The arguments are those of `place_bodies`.

    Bodies with 2D keypoints are first moved onto them. A body turns only if the lens changes, with its line of sight.
    """
    fitted_camera = fitted_camera or camera
    bodies = _on_keypoints(bodies, fitted_camera)
    figures = _figures(bodies, fitted_camera)
    solution = solve(
        figures,
        camera,
        fitted_camera,
        use_ground=use_ground,
        scene_cues=scene_cues,
        known=known or Known(),
        straightening=0,
    )
    if solution.camera.fx != fitted_camera.fx:
        rotation = solution.objective.sightlines.rotations(solution.look, np.zeros(len(bodies)))
        rays = bodies.joints * (1, 1, solution.camera.fx / fitted_camera.fx)
        vertices = None if bodies.vertices is None else bodies.vertices @ rotation.mT
        bodies = replace(bodies, joints=bodies.joints @ rotation.mT, vertices=vertices)
        bodies = _seated(bodies, rays, figures.weights)
        figures = _figures(bodies, solution.camera)
    height, pelvis, places = settle(figures, solution)
    return Placed(solution.camera, solution.ground, bodies.moved(height / standing_heights(bodies), pelvis), places)


def standing_heights(bodies: ForeignBodies) -> Floats:
    """(N,) in metres, from the lengths of the legs and the trunk."""
    return height_from_limbs(bodies.named(*LIMB_JOINTS)).clip(1e-6)


def _pair(bodies: ForeignBodies, part: str) -> Floats:
    return bodies.named(f"left_{part}", f"right_{part}")


def _seated(bodies: ForeignBodies, rays: Floats, weights: Floats) -> ForeignBodies:
    return bodies.moved(np.ones(len(bodies)), seat(bodies.joints - bodies.pelvis[:, None], rays, weights)[0])


def _on_keypoints(bodies: ForeignBodies, camera: Camera) -> ForeignBodies:
    if bodies.keypoints is None:
        return bodies
    confidence = bodies.keypoints[..., 2]
    weights = (confidence**2 + 1e-12) / (confidence**2 + 1e-12).sum(axis=1, keepdims=True)
    pelvis = _seated(bodies, camera.rays(bodies.keypoints[..., :2]), weights).pelvis
    usable = ((confidence > 0).sum(axis=1) >= _FEWEST_KEYPOINTS) & (pelvis[:, 2] > 0)
    return bodies.moved(np.ones(len(bodies)), np.where(usable[:, None], pelvis, bodies.pelvis))


def _figures(bodies: ForeignBodies, camera: Camera) -> Figures:
    """Such bodies come without cues, so their posture gives them: the straighter, the surer its up direction."""
    height = standing_heights(bodies)[:, None, None]
    points, ankles = bodies.joints / height, _pair(bodies, "ankle") / height
    trunk = np.stack([_pair(bodies, part).mean(axis=1) for part in ("hip", "shoulder")], axis=1) / height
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
    feet = seen[:, [bodies.joint_names.index(f"{side}_ankle") for side in ("left", "right")]].max(axis=1)
    if bodies.vertices is None:
        is_foot = np.array([name.endswith(("foot", "toe", "heel")) for name in bodies.joint_names])
        sole = footing(points - (_ANKLE_HEIGHT * np.where(is_foot, 0.2, 1))[:, None] * up[:, None], up)
    else:
        sole = footing(bodies.vertices / height, up)
    same = np.ones(len(bodies))
    sole_std = np.where(feet > _LEAST_CONFIDENCE, _SOLE_STD, _UNSEEN_SOLE_STD)
    size_std = _SIZE_STD / np.sqrt(seen.mean(axis=1).clip(0.1))
    cues = BodyCues(up, up_std, _CONTACT * same, sole_std, size_std, 0 * same)
    return Figures(points, seen, sole, trunk, trunk[:, 1], (feet <= _LEAST_CONFIDENCE) * same, 0 * same, cues)
