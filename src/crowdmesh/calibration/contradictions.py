"""Facts that the people in the photo contradict, such as a length in the wrong unit."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from crowdmesh.calibration.known_ground import DistanceCue, KnownGround
from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.scene_cues import Candidates
from crowdmesh.calibration.solver import find_modes
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, PITCH, ROLL, Modes
from crowdmesh.scene.constraints import Constraints

_LEAST_LOG_DENSITY = -10.0
"""Of the posterior at the given values: about five standard deviations out."""
_MOST_STDS = 5.0
# People who are all on a stage or a balcony contradict a true camera height too, but not by both of these.
_ABSURD_FACTOR, _ABSURD_METRES = 10.0, 10.0


def check_constraints(
    objective: Objective, camera: Camera, constraints: Constraints, distances: Sequence[DistanceCue], evidence: float
) -> None:
    """Compare the log `evidence` under the constraints with that without them. Refuse, or warn if they may hold."""
    height, pitch = constraints.camera_height, constraints.pitch_degrees
    if (height is None and pitch is None and not distances) or not len(objective.people):
        return
    modes, free_evidence = find_modes(objective, ScenePriors.of(camera, Constraints()))
    if evidence - sum(math.log(cue.log_std) for cue in distances) - free_evidence > _LEAST_LOG_DENSITY:
        return
    found = _what_people_show(modes)
    if height is not None and _absurd(height, math.exp(modes.unknowns[0, LOG_CAMERA_HEIGHT])):
        raise InputError(f"camera height {height:g}", f"must be in metres, and {found}")
    given = [f"{name} {value:g}" for name, value in (("camera height", height), ("pitch", pitch)) if value is not None]
    for cue in distances:
        metres = float(cue.metres(Candidates.of(modes.unknowns[0])))
        if _absurd(cue.known.metres, metres):
            raise InputError(cue.known, f"must be in metres and on the ground; the people make it {metres:.1f} m")
        given.append(str(cue.known))
        found += f", and a distance of {metres:.1f} m"
    logging.getLogger("crowdmesh").warning("using %s as given, but %s", " and ".join(given), found)


def stand_on(known: KnownGround, free: Modes) -> bool:
    """Whether that ground is within reach of any that the people alone show."""
    if known.camera_height <= 0:
        return False
    variance, own = np.diagonal(free.covariance, axis1=1, axis2=2), np.diag(known.covariance)
    view = Candidates.of(free.unknowns)
    tilt = np.sum((view.up - known.axes[2]) ** 2, axis=1) / (variance[:, PITCH] + variance[:, ROLL] + own[:2].sum())
    level = np.log(view.camera_height / known.camera_height) ** 2 / (variance[:, LOG_CAMERA_HEIGHT] + own[3])
    return bool((np.maximum(tilt, level) < _MOST_STDS**2).any())


def report_ground(known: KnownGround, free: Modes, source: str, used: bool) -> None:
    """For a ground that the people do not stand on."""
    puts = f"the camera is {known.camera_height:.1f} m above the ground there, but {_what_people_show(free)}"
    if used and _absurd(known.camera_height, math.exp(free.unknowns[0, LOG_CAMERA_HEIGHT])):
        raise InputError(source, f"x and y must be in metres: {puts}")
    outcome = "using them as given" if used else "keeping the frame, in metres, with the people's ground"
    logging.getLogger("crowdmesh").warning("%s: %s; %s", source, puts, outcome)


def _absurd(given: float, found: float) -> bool:
    low, high = sorted((given, found))
    return high > _ABSURD_FACTOR * low and high - low > _ABSURD_METRES


def _what_people_show(modes: Modes) -> str:
    height, pitch = math.exp(modes.unknowns[0, LOG_CAMERA_HEIGHT]), math.degrees(modes.unknowns[0, PITCH])
    return f"the people show a camera about {height:.1f} m above their ground, looking down by {pitch:.0f}°"
