"""The likelihood of our own bodies."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats, dot
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood.legs import read_legs
from crowdmesh.likelihood.people import People
from crowdmesh.likelihood.unit_bodies import UnitBodies, lowest_point
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import Bodies, BodyCues, Observations

TRUNK = [keypoint_pair("hip"), keypoint_pair("shoulder")]
# How far keypoints may leave their pixels: a share of their spread, pixels, and standing heights if they are unsure.
_SLACK_SHARE, _SLACK_PX, _SLACK_UNSURE = 0.012, 0.6, 0.007
# A squeezed body's growth: at most, in pixels at its keypoints, and the uncertainty of it as a multiple.
_SQUEEZE, _SQUEEZE_PX, _SQUEEZE_SPREAD = 0.12, 1.5, 1.5
# The error of a box's edge in standing heights and in pixels, and the share of size_std that outlasts it.
_EDGE_STD, _EDGE_STD_PX, _POSTURE_SHARE = 0.01, 0.7, 0.5
# Uncertainty of size up to this comes from pose and proportions, beyond it from keypoints that are worth little.
# Those give way by a multiple of it, or their person would have to leave the ground.
_SIZE_STD_OF_POSE, _SLACK_STDS, _MOST_SLACK = 0.05, 3.0, 0.45


def people_from_bodies(
    bodies: Bodies, cues: BodyCues, observations: Observations, camera: Camera, constraints: Constraints | None = None
) -> People:
    """The bodies lie on their pixels through `camera`, at any height."""
    return People.of(_unit_bodies(bodies, cues, observations, camera), camera.fx, constraints, straightened=True)


def _unit_bodies(bodies: Bodies, cues: BodyCues, observations: Observations, camera: Camera) -> UnitBodies:
    """A body that is squeezed into its box grows down from the top of its head, as far as its keypoints allow."""
    posed, pelvis = bodies.posed(), bodies.pelvis / bodies.height[:, None]
    points, outline = posed.keypoints() + pelvis[:, None], posed.outline() + pelvis[:, None]
    sole, crown = lowest_point(outline, cues.up), lowest_point(outline, -cues.up)
    legs = read_legs(observations, camera.project(sole)[:, 1], camera.height)
    pixel = pelvis[:, 2].clip(0) / camera.fx
    cues = _sharpened(cues, legs.outlined, np.hypot(_EDGE_STD, _EDGE_STD_PX * pixel))
    trunk, nothing = points[:, TRUNK].mean(axis=2), np.zeros(len(bodies))
    unit_bodies = UnitBodies(points, observations.confidence, sole, trunk, crown, legs.hidden, nothing, cues)

    centre, sureness = unit_bodies.centre, dot(unit_bodies.weights, unit_bodies.seen).clip(0.1)
    slack = _SLACK_SHARE + (_SLACK_PX * pixel + _SLACK_UNSURE * np.sqrt(1 / sureness - 1)) / unit_bodies.spread
    growth = np.minimum(_SQUEEZE * legs.squeezed, _SQUEEZE_PX * pixel / unit_bodies.spread)
    unit_bodies = replace(
        unit_bodies,
        pivot=centre + legs.squeezed[:, None] * (crown - centre),
        slack=slack
        + _SQUEEZE_SPREAD * growth
        + (_SLACK_STDS * (cues.size_std - _SIZE_STD_OF_POSE)).clip(0, _MOST_SLACK),
        cues=replace(cues, size_std=np.hypot(cues.size_std, _SQUEEZE_SPREAD * growth)),
    )
    return unit_bodies.moved(np.eye(3), crown * np.expm1(-growth)[:, None])


def _sharpened(cues: BodyCues, outlined: Floats, edge_std: Floats) -> BodyCues:
    """The network's cues come before the fit. A box that holds the whole body then pins its feet and its size."""

    def with_box(std: Floats, box_std: Floats) -> Floats:
        return std + outlined * (np.minimum(box_std, std) - std)

    size_std = np.hypot(np.sqrt(2) * edge_std, _POSTURE_SHARE * cues.size_std)
    return replace(cues, sole_std=with_box(cues.sole_std, edge_std), size_std=with_box(cues.size_std, size_std))
