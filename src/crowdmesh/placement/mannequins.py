"""Placement of our own bodies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate, rotation_matrix, rotation_vector
from crowdmesh.placement.core import Placed, Solution, settle, solve
from crowdmesh.placement.figures import Figures, dot, lowest, seat
from crowdmesh.placement.priors import Known
from crowdmesh.placement.scene_cues import SceneCue
from crowdmesh.scene.records import Bodies, BodyCues, Observations

_TRUNK = [keypoint_pair("hip"), keypoint_pair("shoulder")]
_STRAIGHTENING = 0.8
# How far keypoints may leave their pixels: a share of the spread of those that are seen, and pixels.
_SLACK_SHARE, _SLACK_PX = 0.04, 0.7
_CHILD_HEIGHTS = 1.35, 1.55


def place_bodies(
    bodies: Bodies,
    cues: BodyCues,
    observations: Observations,
    camera: Camera,
    *,
    use_ground: bool = True,
    scene_cues: Sequence[SceneCue] = (),
    known: Known | None = None,
    fitted_camera: Camera | None = None,
) -> Placed[Bodies]:
    """Give bodies their true size and place, and find the ground and the lens.

    The bodies lie on their pixels at any height through `fitted_camera`, which is `camera` unless given. If
    `camera.focal_log_std` is above zero, its focal length is the mean of a prior, and the result has a new one.
    """
    fitted_camera = fitted_camera or camera
    posed = bodies.posed()
    pelvis: Floats = bodies.pelvis / bodies.height[:, None]
    figures = _figures(posed.keypoints(), lowest(posed.outline(), cues.up), pelvis, cues, observations)
    solution = solve(
        figures,
        camera,
        fitted_camera,
        use_ground=use_ground,
        scene_cues=scene_cues,
        known=known or Known(),
        straightening=_STRAIGHTENING,
    )
    bodies, figures, slack = _adapted(bodies, figures, observations, fitted_camera, solution)
    height, pelvis, places = settle(figures, solution, slack)
    return Placed(solution.camera, solution.ground, replace(bodies, height=height, pelvis=pelvis), places)


def _figures(keypoints: Floats, sole: Floats, pelvis: Floats, cues: BodyCues, observations: Observations) -> Figures:
    points = keypoints + pelvis[:, None]
    return Figures(points, observations.confidence, sole + pelvis, points[:, _TRUNK].mean(axis=2), cues)


def _adapted(
    bodies: Bodies, figures: Figures, observations: Observations, fitted_camera: Camera, solution: Solution
) -> tuple[Bodies, Figures, Floats]:
    """Carry bodies to the new lens. Stand them up and give children their proportions, as far as the pixels allow.

    Also gives the share by which each body's size may still change.
    """
    zoom = solution.camera.fx / fitted_camera.fx
    rays, weights, centre = figures.points * (1, 1, zoom), figures.weights, figures.centre
    offsets = figures.points - figures.trunk[:, :1]
    seen = figures.points - centre[:, None]
    spread = np.sqrt(dot(weights, dot(seen, seen)))
    slack = _SLACK_SHARE * spread + _SLACK_PX * centre[:, 2].clip(0) / fitted_camera.fx

    sightlines, look = solution.sightlines, solution.look
    turn = look.turn
    carried = sightlines.rotations(look, 0 * turn)
    least = seat(offsets @ carried.mT, rays, weights)[1]

    def affordable(changed: Floats) -> Floats:
        extra: Floats = np.sqrt((seat(changed, rays, weights)[1] ** 2 - least**2).clip(1e-12))
        return np.minimum(slack / extra, 1)

    rotation = sightlines.rotations(look, turn * affordable(offsets @ sightlines.rotations(look, turn).mT))
    pose = bodies.pose.copy()
    pose[:, 0] = rotation_vector(rotation @ rotation_matrix(pose[:, 0]))
    bodies = replace(bodies, pose=pose)
    offsets, sole = offsets @ rotation.mT, rotate(rotation, figures.sole - figures.trunk[:, 0])
    cues = replace(figures.cues, up=rotate(rotation, figures.cues.up))

    young = np.interp(solution.sizes.height, _CHILD_HEIGHTS, (1, 0))
    if (children := np.flatnonzero(young)).size:
        change = young[:, None] * (mannequin().typical_shape(solution.sizes.height) - bodies.shape)
        reshaped = offsets.copy()
        reshaped[children] = replace(bodies, shape=bodies.shape + change)[children].posed().keypoints()
        bodies = replace(bodies, shape=bodies.shape + change * affordable(reshaped)[:, None])
        posed = bodies[children].posed()
        offsets[children], sole[children] = posed.keypoints(), lowest(posed.outline(), cues.up[children])
    return bodies, _figures(offsets, sole, seat(offsets, rays, weights)[0], cues, observations), slack / spread
