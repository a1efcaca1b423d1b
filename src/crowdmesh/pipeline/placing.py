"""`place`: another estimator's bodies, given their true size and place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.foreign import ForeignSkeletons, boxes_of, cameras_of
from crowdmesh.pipeline.settings import GroundSource, Location, Method, Settings
from crowdmesh.pipeline.stages import depth_cues, line_cues
from crowdmesh.placement import paper, place_joints
from crowdmesh.placement.joints import standing_heights
from crowdmesh.readers.bodies import bodies_from_fields, read_bodies, write_bodies
from crowdmesh.scene.foreign import ForeignBodies
from crowdmesh.scene.reconstruction import SUPPORTS, Places

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from crowdmesh.perception.depth import DepthKind
    from crowdmesh.photo import Photo, PhotoSource

_TERMS: dict[Method, paper.Terms] = {"paper": "both", "paper-reprojection": "reprojection", "paper-plane": "plane"}


@dataclass(frozen=True)
class Placement:
    """The bodies in their given order, in metres in the camera frame."""

    bodies: ForeignBodies
    camera: Camera
    ground: Ground | None
    places: Places | None = None
    """Positions, supports and error bars. The paper's methods give none."""

    @property
    def heights(self) -> Floats:
        """(N,) when standing, from the lengths of the limbs."""
        return standing_heights(self.bodies)

    def save(self, path: Location) -> None:
        """Write a body file, NPZ or JSON, with the camera, the ground and the places as further keys."""
        extra: dict[str, Any] = {"height": self.heights}
        extra |= {f"camera_{name}": value for name, value in asdict(self.camera).items()}
        if self.ground:
            extra |= {"ground_normal": self.ground.normal, "ground_offset": self.ground.offset}
            extra |= {"world_from_camera": self.ground.world_from_camera}
        if self.places is not None:
            extra |= vars(self.places) | {"support": np.array(SUPPORTS)[self.places.support]}
        try:
            write_bodies(self.bodies, Path(path), extra)
        except OSError as error:
            raise CrowdmeshError(f"{path}: cannot write there: {str(error.strerror).lower()}") from error


def place(
    bodies: Mapping[str, Any] | Location,
    photo: PhotoSource | None = None,
    *,
    method: Method = "ours",
    joint_order: str | None = None,
    size: tuple[int, int] | None = None,
    camera: Camera | Location | None = None,
    focal: float | None = None,
    fov: float | None = None,
    fitted_focal: float | None = None,
    normal: Sequence[float] | Floats | None = None,
    ground: GroundSource | None = None,
    depth: NDArray[Any] | Location | None = None,
    depth_kind: DepthKind | None = None,
    depth_model: Location | None = None,
    ground_mask: NDArray[Any] | Location | None = None,
    ground_model: Location | None = None,
    heights: Mapping[int, float] | None = None,
    camera_height: float | None = None,
    pitch: float | None = None,
) -> Placement:
    """Rescale and move another estimator's bodies, so that they keep their pixels and stand on one ground.

    Args:
        bodies: A body file, or a mapping with its keys: `joints` (N, J, 3) in metres in the camera frame, and
            optionally `joint_order`, `joint_names`, `translation`, `vertices`, `faces` and `keypoints`.
        photo: Gives the size, EXIF and straight lines.
        method: "ours"; or the method of Ugrinovic et al. as "paper", its ablations "paper-reprojection" and
            "paper-plane", or its baseline "paper-mask-depth", which needs the photo and a depth in metres.
        joint_order: "coco", "smpl" or "h36m". It overrides the file's.
        size: The photo's width and height, if neither it nor a camera is given.
        fitted_focal: The focal length in pixels that the estimator assumed, if it is not the camera's.
        normal: The ground's up direction, for the paper's methods. Else it comes from the depth map, or from ours.

    The other arguments are those of `reconstruct`.
    """
    settings = Settings(
        camera=camera,
        focal=focal,
        fov=fov,
        ground=ground,
        depth=depth,
        depth_kind=depth_kind,
        depth_model=depth_model,
        ground_mask=ground_mask,
        ground_model=ground_model,
        heights=heights or {},
        camera_height=camera_height,
        pitch=pitch,
    )
    _check(method, settings, normal, size, fitted_focal)
    if isinstance(bodies, Mapping):
        order = {"joint_order": joint_order, "joint_names": None} if joint_order else {}
        given = bodies_from_fields({**bodies, **order}, "bodies")
    else:
        given = read_bodies(Path(bodies), joint_order)
    opened = None
    if photo is not None:
        from crowdmesh.photo import open_photo

        opened = open_photo(photo)
        if size and tuple(size) != (opened.width, opened.height):
            raise InputError("size", f"the photo is {opened.width}×{opened.height}")
    lens, fitted = cameras_of(given, opened, size, settings, fitted_focal, method)
    if method == "ours":
        return _by_our_solver(given, opened, lens, fitted, settings)
    return _by_the_paper(given, opened, lens, settings, method, normal)


def _check(method: Method, settings: Settings, normal: Any, size: Any, fitted_focal: float | None) -> None:
    if method not in get_args(Method):
        raise InputError("method", f"{method!r} is not one of {', '.join(get_args(Method))}")
    if normal is not None and method not in ("paper", "paper-plane"):
        raise InputError("normal", "only used by the methods paper and paper-plane")
    if normal is not None and not (np.shape(normal) == (3,) and 0 < np.linalg.norm(normal) < np.inf):
        raise InputError("normal", "must be three numbers, not all zero")
    if size is not None and not (len(size) == 2 and min(size) > 0):
        raise InputError("size", "must be a width and a height in pixels")
    if fitted_focal is not None and not 0 < fitted_focal < 1e9:
        raise InputError("fitted focal", f"{fitted_focal:g} is not a focal length in pixels")
    ours_alone = settings.given("camera_height", "pitch") + ["heights"] * bool(settings.heights)
    if method != "ours" and (unused := ours_alone + ["ground"] * (settings.ground == "none")):
        raise InputError(unused[0], f"not used by the method {method}")


def _by_our_solver(
    bodies: ForeignBodies, photo: Photo | None, camera: Camera, fitted: Camera, settings: Settings
) -> Placement:
    boxes = boxes_of(bodies, fitted)
    cues = line_cues(photo, camera, boxes)
    if settings.uses_depth:
        maps = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)
        cues += depth_cues(*maps, fitted, ForeignSkeletons(bodies), boxes)
    use_ground = settings.ground != "none"
    placed = place_joints(
        bodies, camera, use_ground=use_ground, scene_cues=cues, known=settings.known(), fitted_camera=fitted
    )
    return Placement(placed.bodies, placed.camera, placed.ground, placed.places)


def _by_the_paper(
    bodies: ForeignBodies, photo: Photo | None, camera: Camera, settings: Settings, method: Method, normal: Any
) -> Placement:
    if not len(bodies):
        return Placement(bodies, camera, None)
    if method == "paper-mask-depth":
        if photo is None:
            raise InputError(method, "needs the photo, for each person's mask")
        depth = inputs.depth_map(settings, photo, camera)
        if not depth.known_scale:
            raise InputError(method, "needs a depth map or model in metres")
        from crowdmesh.perception.keypoints import instance_mask

        height, width = depth.inverse.shape
        instances = instance_mask(photo, boxes_of(bodies, camera), (width, height))
        metres = 1 / np.where(depth.inverse > 0, depth.inverse, np.nan)
        return Placement(paper.place_at_mask_depth(bodies, camera, metres, instances), camera, None)
    if method == "paper-reprojection":
        return Placement(paper.place_on_plane(bodies, camera, np.array([0, -1.0, 0]), "reprojection"), camera, None)
    up = _up(bodies, photo, camera, settings) if normal is None else unit(np.asarray(normal, float))
    plane = paper.Loss.of(bodies, camera, up, _TERMS[method], paper.PLANE_WEIGHT).plane
    return Placement(paper.place_on_plane(bodies, camera, up, _TERMS[method]), camera, plane)


def _up(bodies: ForeignBodies, photo: Photo | None, camera: Camera, settings: Settings) -> Floats:
    if not settings.uses_depth:
        ground = _by_our_solver(bodies, photo, camera, camera, settings).ground
        up = ground.normal if ground else None
    else:
        from crowdmesh.placement.depth import ground_normal

        maps = inputs.depth_map(settings, photo, camera), inputs.ground_mask(settings, photo, camera)
        up = ground_normal(*maps, camera, ForeignSkeletons(bodies), boxes_of(bodies, camera))
    if up is None:
        raise InputError("normal", "too little of the ground shows to find it; give it")
    return up
