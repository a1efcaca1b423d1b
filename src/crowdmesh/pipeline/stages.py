"""The order of the stages for one photo."""

import numpy as np

from crowdmesh.geometry.camera import Camera
from crowdmesh.photo import Photo
from crowdmesh.placement import Known, place_bodies
from crowdmesh.placement.lines import line_cue
from crowdmesh.relation import recover_bodies
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Observations

_LINE_PIXELS = 1024


def solve_scene(
    observations: Observations, camera: Camera, photo: Photo | None, use_ground: bool = True, known: Known | None = None
) -> Reconstruction:
    recovery = recover_bodies(observations, camera)
    lines = line_cue(photo.overview(_LINE_PIXELS), camera, observations.boxes) if photo and len(observations) else None
    placed = place_bodies(
        recovery.bodies, recovery.cues, observations, camera, use_ground=use_ground,
        scene_cues=[lines] if lines else [], known=known,
    )  # fmt: skip
    has_keypoints = np.any(observations.confidence > 0, axis=1)
    return Reconstruction(
        placed.camera, placed.ground, placed.bodies, placed.places, observations.boxes, observations.scores,
        recovery.groups, has_keypoints, photo.name if photo else "",
    )  # fmt: skip
