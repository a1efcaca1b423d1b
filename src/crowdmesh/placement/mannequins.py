"""Placement of our own bodies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate, rotation_matrix, rotation_vector
from crowdmesh.placement.core import Placed, Solution, settle, solve
from crowdmesh.placement.figures import Figures, dot, footing, seat
from crowdmesh.placement.legs import read_legs
from crowdmesh.placement.priors import PITCH, Known
from crowdmesh.placement.scene_cues import SceneCue
from crowdmesh.scene.records import Bodies, BodyCues, LookAgain, Observations

_TRUNK = [keypoint_pair("hip"), keypoint_pair("shoulder")]
_STRAIGHTENING = 0.5
# How far keypoints may leave their pixels: a share of their spread, pixels, and standing heights if they are unsure.
_SLACK_SHARE, _SLACK_PX, _SLACK_UNSURE = 0.012, 0.6, 0.007
# A squeezed body's growth: at most, in pixels at its keypoints, and the doubt about it as a multiple.
_SQUEEZE, _SQUEEZE_PX, _SQUEEZE_SPREAD = 0.12, 1.5, 1.5
# The error of a box's edge in standing heights and in pixels, and the share of doubt about size that outlasts it.
_EDGE_STD, _EDGE_STD_PX, _POSTURE_SHARE = 0.01, 0.7, 0.5
# Doubt about size up to this comes from pose and proportions, beyond it from keypoints that are worth little.
# Those give way by a multiple of it, or their person would have to leave the ground.
_SIZE_STD_OF_POSE, _SLACK_STDS, _MOST_SLACK = 0.05, 3.0, 0.45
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
    look_again: LookAgain | None = None,
) -> Placed[Bodies]:
    """Give bodies their true size and place, and find the ground and the lens.

    The bodies lie on their pixels at any height through `fitted_camera`, which is `camera` unless given. If
    `camera.focal_log_std` is above zero, its focal length is the mean of a prior, and the result has a new one.
    Once the ground and the lens are found, `look_again` may give better bodies that lie on their pixels through it.
    """
    fitted_camera = fitted_camera or camera
    figures = _figures(bodies, cues, observations, fitted_camera)
    solved = partial(
        solve, use_ground=use_ground, scene_cues=scene_cues, known=known or Known(), straightening=_STRAIGHTENING
    )
    solution = solved(figures, camera, fitted_camera)
    if look_again and solution.ground and len(bodies):
        fitted_camera = solution.camera
        bodies, told = look_again(fitted_camera, solution.ground_cues())
        # The new doubts and odds have the ground in them, which must not count twice.
        figures = _figures(bodies, replace(cues, up=told.up), observations, fitted_camera)
        solution = solved(figures, camera, fitted_camera, modes=solution.modes)
    bodies, figures = _adapted(bodies, figures, solution, solution.camera.fx / fitted_camera.fx)
    height, pelvis, places = settle(figures, solution)
    return Placed(solution.camera, solution.ground, replace(bodies, height=height, pelvis=pelvis), places)


def _figures(bodies: Bodies, cues: BodyCues, observations: Observations, camera: Camera) -> Figures:
    """A body that is squeezed into its box grows down from the top of its head, as far as its keypoints allow."""
    posed, pelvis = bodies.posed(), bodies.pelvis / bodies.height[:, None]
    points, outline = posed.keypoints() + pelvis[:, None], posed.outline() + pelvis[:, None]
    sole, crown = footing(outline, cues.up), footing(outline, -cues.up)
    legs = read_legs(observations, camera.project(sole)[:, 1], camera.height)
    pixel = pelvis[:, 2].clip(0) / camera.fx
    cues = _sharpened(cues, legs.outlined, np.hypot(_EDGE_STD, _EDGE_STD_PX * pixel))
    trunk, nothing = points[:, _TRUNK].mean(axis=2), np.zeros(len(bodies))
    figures = Figures(points, observations.confidence, sole, trunk, crown, legs.hidden, nothing, cues)

    centre, sureness = figures.centre, dot(figures.weights, figures.seen).clip(0.1)
    slack = _SLACK_SHARE + (_SLACK_PX * pixel + _SLACK_UNSURE * np.sqrt(1 / sureness - 1)) / figures.spread
    growth = np.minimum(_SQUEEZE * legs.squeezed, _SQUEEZE_PX * pixel / figures.spread)
    figures = replace(
        figures,
        pivot=centre + legs.squeezed[:, None] * (crown - centre),
        slack=slack
        + _SQUEEZE_SPREAD * growth
        + (_SLACK_STDS * (cues.size_std - _SIZE_STD_OF_POSE)).clip(0, _MOST_SLACK),
        cues=replace(cues, size_std=np.hypot(cues.size_std, _SQUEEZE_SPREAD * growth)),
    )
    return figures.moved(np.eye(3), crown * np.expm1(-growth)[:, None])


def _sharpened(cues: BodyCues, outlined: Floats, edge_std: Floats) -> BodyCues:
    """The network's doubts come before the fit. A box that holds the whole body then pins its feet and its size."""

    def with_box(std: Floats, box_std: Floats) -> Floats:
        return std + outlined * (np.minimum(box_std, std) - std)

    size_std = np.hypot(np.sqrt(2) * edge_std, _POSTURE_SHARE * cues.size_std)
    return replace(cues, sole_std=with_box(cues.sole_std, edge_std), size_std=with_box(cues.size_std, size_std))


def _adapted(bodies: Bodies, figures: Figures, solution: Solution, zoom: float) -> tuple[Bodies, Figures]:
    """Carry bodies to the new lens. Stand them up and give children their proportions, as far as the pixels allow."""
    rays, weights, slack = figures.points * (1, 1, zoom), figures.weights, figures.slack * figures.spread
    sightlines, look = solution.objective.sightlines, solution.look
    least = seat(figures.points @ sightlines.rotations(look, 0 * look.turn).mT, rays, weights)[1]

    def affordable(points: Floats) -> Floats:
        extra: Floats = np.sqrt((seat(points, rays, weights)[1] ** 2 - least**2).clip(1e-12))
        return np.minimum(slack / extra, 1)

    # A body's own lean gives way only to a pitch that is better known.
    turn = look.turn / (1 + (solution.modes.std(PITCH) / figures.cues.up_std.clip(1e-3)) ** 4)
    turn *= affordable(figures.points @ sightlines.rotations(look, turn).mT)
    rotation, pose = sightlines.rotations(look, turn), bodies.pose.copy()
    pose[:, 0] = rotation_vector(rotation @ rotation_matrix(pose[:, 0]))
    bodies, figures = replace(bodies, pose=pose), figures.moved(rotation, -rotate(rotation, figures.trunk[:, 0]))

    young = np.interp(solution.sizes.height, _CHILD_HEIGHTS, (1, 0))
    if (children := np.flatnonzero(young)).size:
        change = young[:, None] * (mannequin().typical_shape(solution.sizes.height) - bodies.shape)
        points, sole = figures.points.copy(), figures.sole.copy()
        points[children] = replace(bodies, shape=bodies.shape + change)[children].posed().keypoints()
        bodies = replace(bodies, shape=bodies.shape + change * affordable(points)[:, None])
        posed = bodies[children].posed()
        points[children], sole[children] = posed.keypoints(), footing(posed.outline(), figures.cues.up[children])
        figures = replace(figures, points=points, sole=sole, trunk=points[:, _TRUNK].mean(axis=2))
    return bodies, figures.moved(np.eye(3), seat(figures.points, rays, weights)[0])
