"""What the stages need to know of another estimator's bodies, and those bodies do not say."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.photo import Photo
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import PlaceSettings
from crowdmesh.placement import paper
from crowdmesh.scene.foreign import ForeignBodies

_IN_PIXELS = "focal", "fov", "control_points", "known_distance"


def cameras_of(bodies: ForeignBodies, photo: Photo | None, settings: PlaceSettings) -> tuple[Camera, Camera]:
    """The photo's camera, and the one through which the bodies lie on their pixels."""
    size, fitted_focal, method = settings.size, settings.fitted_focal, settings.method
    if photo is None and size is None and settings.camera is None:
        if bodies.keypoints is not None or settings.given(*_IN_PIXELS) or settings.uses_depth:
            raise InputError("size", "pixels have no meaning without it: give the photo, its size or a camera")
        # Only the lines of sight are known. Any frame that holds them all will do.
        half = np.abs(perspective(bodies.joints)).max(axis=(0, 1), initial=0.1).clip(None, 3) * 1.1
        focal_px = fitted_focal or paper.FOCAL_PX
        width, height = np.ceil(2 * half * focal_px).astype(int).tolist()
        camera = Camera.centred(width, height, focal_px, "assumed")
        return camera, camera
    camera = inputs.choose_camera(settings, photo, size)
    if not settings.given("camera", "focal", "fov"):
        if method != "ours":
            camera = Camera.centred(camera.width, camera.height, fitted_focal or paper.FOCAL_PX, "assumed")
        elif fitted_focal is None and bodies.keypoints is None:
            raise InputError("fitted focal", "with no keypoints or lens, give the one that the estimator assumed")
    if fitted_focal is None:
        return camera, camera
    if method != "ours" and fitted_focal != camera.fx:
        raise InputError("fitted focal", "the paper's methods use one lens; give only the focal length")
    return camera, camera.with_focal(fitted_focal)


def boxes_of(bodies: ForeignBodies, camera: Camera) -> Floats:
    """With room for the head and the feet, which few skeletons reach."""
    pixels = camera.project(bodies.joints)
    if bodies.keypoints is not None:
        pixels = np.where(bodies.keypoints[..., 2:] > 0, bodies.keypoints[..., :2], pixels)
    boxes: Floats = box_around(pixels)
    return boxes + (boxes[:, 3] - boxes[:, 1])[:, None] * (-0.08, -0.12, 0.08, 0.05)


@dataclass(frozen=True)
class ForeignSkeletons:
    """What the depth cue reads of bodies: their heights, and the keypoints of the limbs."""

    bodies: ForeignBodies

    @property
    def height(self) -> Floats:
        return self.bodies.height

    def keypoints(self) -> Floats:
        return self.bodies.named(*(name if name in self.bodies.joint_names else "left_hip" for name in KEYPOINTS))
