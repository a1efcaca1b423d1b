"""`place`: another estimator's bodies, given their true size and place."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.calibration.depth import depth_cue
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.observing import instance_mask, read_boxes
from crowdmesh.photo import Photo, PhotoSource, open_photo
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.foreign import ForeignSkeletons, boxes_of, cameras_of
from crowdmesh.pipeline.settings import Location, Method, PlaceSettings, documented_with
from crowdmesh.pipeline.stages import depth_cues, line_cues
from crowdmesh.placement import paper, place_joints
from crowdmesh.readers.bodies import bodies_from_fields, read_bodies, write_bodies
from crowdmesh.readers.observations import keypoint_boxes, require_in_photo
from crowdmesh.scene.calibration import Calibration
from crowdmesh.scene.foreign import ForeignBodies
from crowdmesh.scene.reconstruction import SUPPORTS, Places

_TERMS: dict[Method, paper.Terms] = {"paper": "both", "paper-reprojection": "reprojection", "paper-plane": "plane"}


@dataclass(frozen=True)
class Placement:
    """The bodies in their given order, in metres in the camera frame."""

    bodies: ForeignBodies
    camera: Camera
    ground: Ground | None
    places: Places | None = None
    """Positions, supports and error bars. The paper's methods give none."""
    calibration: Calibration | None = None
    """With the world frame and the control points' residuals. The paper's methods give none."""

    @property
    def heights(self) -> Floats:
        """(N,) when standing, from the lengths of the limbs."""
        return self.bodies.height

    def save(self, path: Location) -> None:
        """Write a body file, NPZ or JSON, with the camera, the ground and the places as further keys."""
        extra: dict[str, Any] = {"height": self.heights}
        extra |= {f"camera_{name}": value for name, value in asdict(self.camera).items()}
        if self.ground:
            extra |= {"ground_normal": self.ground.normal, "ground_offset": self.ground.offset}
            extra |= {"world_from_camera": self.ground.world_from_camera.as_matrix()}
        if self.calibration and self.calibration.world_from_camera is not None:
            extra |= {"world_from_camera": self.calibration.world_from_camera.as_matrix()}
        if self.places is not None:
            extra |= vars(self.places) | {"support": np.array(SUPPORTS)[self.places.support]}
        try:
            write_bodies(self.bodies, Path(path), extra)
        except OSError as error:
            raise CrowdmeshError(f"{path}: cannot write there: {str(error.strerror).lower()}") from error


@documented_with(PlaceSettings)
def place(bodies: Mapping[str, Any] | Location, photo: PhotoSource | None = None, **options: Any) -> Placement:
    """Rescale and move another estimator's bodies, so that they keep their pixels and stand on one ground.

    Args:
        bodies: A body file, or a mapping with its keys: `joints` (N, J, 3) in metres in the camera frame, and
            optionally `joint_order`, `joint_names`, `translation`, `vertices`, `faces` and `keypoints`.
        photo: Gives the size, EXIF and straight lines.
    """
    settings = PlaceSettings(**options)
    if isinstance(bodies, Mapping):
        order = {"joint_order": settings.joint_order, "joint_names": None} if settings.joint_order else {}
        given = bodies_from_fields({**bodies, **order}, "bodies")
    else:
        given = read_bodies(Path(bodies), settings.joint_order)
    opened = None if photo is None else open_photo(photo)
    if opened and settings.size and tuple(settings.size) != (opened.width, opened.height):
        raise InputError("size", f"the photo is {opened.width}×{opened.height}")
    lens, fitted = cameras_of(given, opened, settings)
    if given.keypoints is not None:
        require_in_photo(keypoint_boxes(given.keypoints), (lens.width, lens.height), "keypoints")
    if settings.method == "ours":
        return _by_our_solver(given, opened, lens, fitted, settings)
    return _by_the_paper(given, opened, lens, settings)


def _by_our_solver(
    bodies: ForeignBodies, photo: Photo | None, camera: Camera, fitted: Camera, settings: PlaceSettings
) -> Placement:
    boxes = boxes_of(bodies, fitted)
    cues = line_cues(photo, camera, boxes)
    if settings.uses_depth:
        maps = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)
        cues += depth_cues(*maps, fitted, ForeignSkeletons(bodies), boxes)
    use_ground = settings.ground != "none"
    placed = place_joints(
        bodies, camera, use_ground=use_ground, scene_cues=cues, known=inputs.constraints(settings), fitted_camera=fitted
    )
    return Placement(placed.bodies, placed.camera, placed.ground, placed.places, placed.calibration)


def _by_the_paper(bodies: ForeignBodies, photo: Photo | None, camera: Camera, settings: PlaceSettings) -> Placement:
    method = settings.method
    if not len(bodies):
        return Placement(bodies, camera, None)
    if method == "paper-mask-depth":
        if photo is None:
            raise InputError(method, "needs the photo, for each person's mask")
        depth = inputs.depth_map(settings, photo, camera)
        if not depth.known_scale:
            raise InputError(method, "needs a depth map or model in metres")
        height, width = depth.inverse.shape
        readings = read_boxes(load_person_network(), photo, boxes_of(bodies, camera))
        instances = instance_mask(readings, photo, (width, height))
        metres = 1 / np.where(depth.inverse > 0, depth.inverse, np.nan)
        return Placement(paper.place_at_mask_depth(bodies, camera, metres, instances), camera, None)
    if method == "paper-reprojection":
        return Placement(paper.place_on_plane(bodies, camera, np.array([0, -1.0, 0]), "reprojection"), camera, None)
    up = _up(bodies, photo, camera, settings)
    plane = paper.Loss.of(bodies, camera, up, _TERMS[method], paper.PLANE_WEIGHT).plane
    return Placement(paper.place_on_plane(bodies, camera, up, _TERMS[method]), camera, plane)


def _up(bodies: ForeignBodies, photo: Photo | None, camera: Camera, settings: PlaceSettings) -> Floats:
    if (normal := settings.normal) is not None:
        if not (np.shape(normal) == (3,) and 0 < np.linalg.norm(normal) < np.inf):
            raise InputError("normal", "must be three numbers, not all zero")
        up: Floats | None = unit(np.asarray(normal, float))
    elif not settings.uses_depth:
        ground = _by_our_solver(bodies, photo, camera, camera, settings).ground
        up = ground.normal if ground else None
    else:
        maps = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)
        cue = depth_cue(*maps, camera, ForeignSkeletons(bodies), boxes_of(bodies, camera))
        up = cue.normal if cue else None
    if up is None:
        raise InputError("normal", "too little of the ground shows to find it; give it")
    return up
