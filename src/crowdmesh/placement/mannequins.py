"""Placement of our own bodies."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.geometry.rotations import rotate, rotation_matrix, rotation_vector
from crowdmesh.likelihood import People
from crowdmesh.likelihood.mannequins import TRUNK
from crowdmesh.likelihood.unit_bodies import UnitBodies, fit_translation, lowest_point
from crowdmesh.placement.covariance import with_covariance
from crowdmesh.placement.fitting import Placed, estimate_sizes, fit_to_pixels
from crowdmesh.scene.calibration import PITCH, Calibration
from crowdmesh.scene.records import Bodies

_CHILD_HEIGHTS = 1.35, 1.55


def place_mannequins(bodies: Bodies, people: People, calibration: Calibration) -> Placed[Bodies]:
    """The bodies at their true size and place. `people` is what `people_from_bodies` made of them."""
    people = people if calibration.ground else people.unstraightened()
    sizes, uncertainty = estimate_sizes(people, calibration, together=True)
    bodies, unit_bodies = _adapted(bodies, people, sizes.height, calibration)
    height, pelvis, places = fit_to_pixels(unit_bodies, sizes, uncertainty, calibration)
    places = with_covariance(places, people, calibration)
    return Placed(calibration, replace(bodies, height=height, pelvis=pelvis), places)


def _adapted(bodies: Bodies, people: People, heights: Floats, calibration: Calibration) -> tuple[Bodies, UnitBodies]:
    """Carry bodies to the new lens. Stand them up and give children their proportions, as far as the pixels allow."""
    units, sightlines, adjusted = people.bodies, people.sightlines, people.adjusted(calibration.modes.unknowns[0])
    rays, weights, slack = people.rays(calibration.camera.fx), units.weights, units.slack * units.spread
    least = fit_translation(units.points @ sightlines.rotations(adjusted, 0 * adjusted.turn).mT, rays, weights)[1]

    def affordable(points: Floats) -> Floats:
        extra: Floats = np.sqrt((fit_translation(points, rays, weights)[1] ** 2 - least**2).clip(1e-12))
        return np.minimum(slack / extra, 1)

    # A body's own lean gives way only to a pitch that is better known.
    turn = adjusted.turn / (1 + (calibration.modes.std(PITCH) / units.cues.up_std.clip(1e-3)) ** 4)
    turn *= affordable(units.points @ sightlines.rotations(adjusted, turn).mT)
    rotation, pose = sightlines.rotations(adjusted, turn), bodies.pose.copy()
    pose[:, 0] = rotation_vector(rotation @ rotation_matrix(pose[:, 0]))
    bodies, units = replace(bodies, pose=pose), units.moved(rotation, -rotate(rotation, units.trunk[:, 0]))

    young = np.interp(heights, _CHILD_HEIGHTS, (1, 0))
    if (children := np.flatnonzero(young)).size:
        change = young[:, None] * (mannequin().typical_shape(heights) - bodies.shape)
        points, sole = units.points.copy(), units.sole.copy()
        points[children] = replace(bodies, shape=bodies.shape + change)[children].posed().keypoints()
        bodies = replace(bodies, shape=bodies.shape + change * affordable(points)[:, None])
        posed = bodies[children].posed()
        points[children], sole[children] = posed.keypoints(), lowest_point(posed.outline(), units.cues.up[children])
        units = replace(units, points=points, sole=sole, trunk=points[:, TRUNK].mean(axis=2))
    return bodies, units.moved(np.eye(3), fit_translation(units.points, rays, weights)[0])
