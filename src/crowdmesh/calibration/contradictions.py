"""A camera height or a pitch that the people in the photo contradict, such as one in the wrong unit."""

import logging
import math

from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.solver import find_modes
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, PITCH
from crowdmesh.scene.constraints import Constraints

_LEAST_LOG_DENSITY = -10.0
"""Of the posterior at the given values: about five standard deviations out."""
# People who are all on a stage or a balcony contradict a true camera height too, but not by both of these.
_ABSURD_FACTOR, _ABSURD_METRES = 10.0, 10.0


def check_constraints(objective: Objective, camera: Camera, constraints: Constraints, log_evidence: float) -> None:
    """Compare `log_evidence`, found with the constraints, with that found without. Refuse, or warn if they may hold."""
    height, pitch = constraints.camera_height, constraints.pitch_degrees
    if (height is None and pitch is None) or not len(objective.people):
        return
    modes, free_log_evidence = find_modes(objective, ScenePriors.of(camera, Constraints()))
    if log_evidence - free_log_evidence > _LEAST_LOG_DENSITY:
        return
    found_height, found_pitch = math.exp(modes.unknowns[0, LOG_CAMERA_HEIGHT]), math.degrees(modes.unknowns[0, PITCH])
    found = (
        f"the people show a camera about {found_height:.1f} m above their ground, looking down by {found_pitch:.0f}°"
    )
    if height is not None:
        low, high = sorted((height, found_height))
        if high > _ABSURD_FACTOR * low and high - low > _ABSURD_METRES:
            raise InputError(f"camera height {height:g}", f"must be in metres, and {found}")
    given = [f"{name} {value:g}" for name, value in (("camera height", height), ("pitch", pitch)) if value is not None]
    logging.getLogger("crowdmesh").warning("using %s as given, but %s", " and ".join(given), found)
