"""The likelihood of our own bodies."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.boxes import in_photo
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood.people import People
from crowdmesh.likelihood.unit_bodies import UnitBodies, hidden_support, left_of, lowest_point, visibility_of
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import RESTS, Bodies, BodyCues, Observations

TRUNK = [keypoint_pair("hip"), keypoint_pair("shoulder")]
_EDGE_STD, _EDGE_STD_PX = 0.01, 0.7
"""The error of a box's edge or of a keypoint, in standing heights and in pixels."""
_LOOSE_BOX = 0.06
"""In standing heights: a box that ends much farther from the body than this says nothing of it."""
_SQUEEZE = 0.12
"""Whoever is cut off by something nearer is fitted too small by about this, and often by much more."""
_FOLDED_SIZE_STD = 0.2
"""Of someone on the floor, whose limbs are foreshortened and hide each other."""
_JUMP_ODDS = 0.15
"""On the odds of resting on nothing. Labelled photos have far more athletes than most, and a runner is hardly aloft."""
_PERCHED = 0.15
"""The share of seated people whose feet are off the ground."""


def people_from_bodies(
    bodies: Bodies, cues: BodyCues, observations: Observations, camera: Camera, constraints: Constraints | None = None
) -> People:
    """The bodies lie on their pixels through `camera`, at any height."""
    return People.of(_unit_bodies(bodies, cues, observations, camera), camera.fx, constraints, straightened=True)


def _unit_bodies(bodies: Bodies, cues: BodyCues, observations: Observations, camera: Camera) -> UnitBodies:
    posed, pelvis, evidence = bodies.posed(), bodies.pelvis / bodies.height[:, None], observations.evidence
    points, outline = posed.keypoints() + pelvis[:, None], posed.outline() + pelvis[:, None]
    sole, crown = lowest_point(outline, cues.up), lowest_point(outline, -cues.up)
    visible = np.where(evidence.given[:, None], evidence.visibility[:, :-1, 0], visibility_of(observations.confidence))
    boxed = observations.outlined * in_photo(camera.project(sole), (camera.width, camera.height))
    pixel = pelvis[:, 2].clip(0) / camera.fx
    overhang = (camera.project(outline)[..., 1].max(axis=1) - observations.boxes[:, 3]) * pixel

    # Someone on the floor touches it where their box ends, wherever their legs were guessed to be.
    on_floor = evidence.rest[:, RESTS.index("floor")]
    by_box = on_floor * boxed
    sole, overhang = sole + cues.up * (by_box * overhang)[:, None], (1 - by_box) * overhang
    hidden = hidden_support(points, visible, cues.up) * (1 - by_box)
    edge_std = np.sqrt(_EDGE_STD**2 + (_EDGE_STD_PX * pixel) ** 2 + (overhang**2 / _LOOSE_BOX) ** 2)
    cues = _resting(_pinned(cues, observations.outlined * (1 - hidden), edge_std), observations)
    trunk, left = points[:, TRUNK].mean(axis=2), left_of(points[:, TRUNK])
    units = UnitBodies(points, observations.confidence, sole, trunk, crown, hidden, 0 * hidden, cues, visible, left)

    # A squeezed body grows down from the top of its head, as far as its keypoints allow.
    blur = _EDGE_STD_PX * pixel / units.spread
    growth = hidden**2 * boxed * np.minimum(_SQUEEZE, 2 * blur)
    size_std = np.sqrt(cues.size_std**2 + 3 * growth**2 + (on_floor * _FOLDED_SIZE_STD) ** 2)
    return replace(
        units,
        pivot=units.centre + (growth / _SQUEEZE)[:, None] * (crown - units.centre),
        slack=1.5 * _EDGE_STD + blur + growth,
        cues=replace(cues, size_std=size_std),
    ).moved(np.eye(3), crown * np.expm1(-growth)[:, None])


def _pinned(cues: BodyCues, share: Floats, edge_std: Floats) -> BodyCues:
    """The cues come from before the fit. A box that holds the whole body has since pinned its feet and its size."""

    def at_most(std: Floats, bound: Floats) -> Floats:
        return std - share * np.maximum(std - bound, 0)

    size_std = at_most(cues.size_std, np.hypot(edge_std, cues.size_std / 2))
    return replace(cues, sole_std=at_most(cues.sole_std, edge_std), size_std=size_std)


def _resting(cues: BodyCues, observations: Observations) -> BodyCues:
    """What someone is seen to rest on replaces what their pose suggests."""
    evidence = observations.evidence
    seat, mount, nothing = (evidence.rest[:, RESTS.index(name)] for name in ("seat", "mount", "nothing"))
    contact = (1 - nothing) / (1 - nothing + _JUMP_ODDS * nothing)
    return replace(
        cues,
        contact=np.where(evidence.given, contact, cues.contact),
        mounted=np.where(evidence.given, mount + _PERCHED * seat, cues.mounted),
    )
