"""Placement of another estimator's bodies."""

from dataclasses import replace

import numpy as np

from crowdmesh.likelihood import People
from crowdmesh.likelihood.joints import on_rays, unit_bodies_from_joints
from crowdmesh.placement.covariance import with_covariance
from crowdmesh.placement.fitting import Placed, estimate_sizes, fit_to_pixels
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.foreign import ForeignBodies


def place_foreign(bodies: ForeignBodies, people: People, calibration: Calibration) -> Placed[ForeignBodies]:
    """The bodies at their true size and place. `people` is what `people_from_joints` made of them.

    A body turns only if the lens has changed, with its line of sight.
    """
    unit_bodies, camera = people.bodies, calibration.camera
    if (people.sightlines.focal_px != camera.fx).any():
        rotation = people.sightlines.rotations(people.adjusted(calibration.modes.unknowns[0]), np.zeros(len(bodies)))
        vertices = None if bodies.vertices is None else bodies.vertices @ rotation.mT
        bodies = replace(bodies, joints=bodies.joints @ rotation.mT, vertices=vertices)
        bodies = on_rays(bodies, people.rays(camera.fx), unit_bodies.weights)
        unit_bodies = unit_bodies_from_joints(bodies, camera)
    sizes, uncertainty = estimate_sizes(people, calibration, together=True)
    height, pelvis, places = fit_to_pixels(unit_bodies, sizes, uncertainty, calibration)
    places = with_covariance(places, people, calibration)
    return Placed(calibration, bodies.moved(height / bodies.height, pelvis), places)
