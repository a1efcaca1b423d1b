"""Calibration and placement in one call, for the bodies of a single photo."""

from collections.abc import Sequence

from crowdmesh.calibration import calibrate
from crowdmesh.calibration.scene_cues import SceneCue
from crowdmesh.geometry.camera import Camera
from crowdmesh.likelihood import on_keypoints, people_from_bodies, people_from_joints
from crowdmesh.placement.fitting import Placed
from crowdmesh.placement.joints import place_foreign
from crowdmesh.placement.mannequins import place_mannequins
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.foreign import ForeignBodies
from crowdmesh.scene.records import Bodies, BodyCues, Observations


def place_bodies(
    bodies: Bodies,
    cues: BodyCues,
    observations: Observations,
    camera: Camera,
    *,
    use_ground: bool = True,
    scene_cues: Sequence[SceneCue] = (),
    known: Constraints | None = None,
    fitted_camera: Camera | None = None,
) -> Placed[Bodies]:
    """The bodies lie on their pixels through `fitted_camera`, which is `camera` unless given. See `calibrate`."""
    people = people_from_bodies(bodies, cues, observations, fitted_camera or camera, known)
    return place_mannequins(bodies, people, calibrate(people, camera, scene_cues, known, use_ground))


def place_joints(
    bodies: ForeignBodies,
    camera: Camera,
    *,
    use_ground: bool = True,
    scene_cues: Sequence[SceneCue] = (),
    known: Constraints | None = None,
    fitted_camera: Camera | None = None,
) -> Placed[ForeignBodies]:
    """The same for another estimator's bodies. Those with 2D keypoints are first moved onto them."""
    bodies = on_keypoints(bodies, fitted_camera or camera)
    people = people_from_joints(bodies, fitted_camera or camera, known)
    return place_foreign(bodies, people, calibrate(people, camera, scene_cues, known, use_ground))
