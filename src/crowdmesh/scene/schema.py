"""The layout of `scene.json`. This one definition writes the file, checks it on reading and gives its JSON Schema.

`python -m crowdmesh.scene.schema > docs/scene.schema.json` refreshes the published schema.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from crowdmesh.body.skeleton import COCO_KEYPOINTS, JOINTS
from crowdmesh.geometry.camera import CameraSource
from crowdmesh.limits import MAX_PEOPLE
from crowdmesh.scene.calibration import UNKNOWNS
from crowdmesh.scene.reconstruction import SHARED_ERRORS, Support

FORMAT: Literal[1] = 1
JOINT_NAMES = (*COCO_KEYPOINTS, "pelvis")

Point = tuple[float, float, float]
Four = tuple[float, float, float, float]
Positive = Annotated[float, Meta(gt=0)]
Spread = Annotated[float, Meta(ge=0)]
Side = Annotated[int, Meta(gt=0, lt=2**31)]
Unknowns = Annotated[list[float], Meta(min_length=UNKNOWNS, max_length=UNKNOWNS)]
Joints: Any = msgspec.defstruct("Joints", [(name, Point) for name in JOINT_NAMES])


def _means(description: str) -> Meta:
    return Meta(description=description)


class StoredCamera(Struct):
    """A pinhole or a fisheye, in the pixels of the upright photo, whose top left corner is (0, 0)."""

    width: Side
    height: Side
    fx: Positive
    fy: Positive
    cx: float
    cy: float
    source: CameraSource
    dist: Annotated[
        tuple[float, ...],
        Meta(max_length=8),
        _means("OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or a fisheye's k1 to k4."),
    ] = ()
    focal_log_std: Annotated[Spread, _means("Standard deviation of the logarithm of the focal length.")] = 0.0
    fisheye: Annotated[bool, _means("Whether the model is OpenCV's fisheye, and not its pinhole.")] = False


class StoredGround(Struct):
    """The plane normal · x + offset = 0."""

    normal: Annotated[Point, _means("Of unit length, pointing up.")]
    offset: Annotated[float, _means("The camera's height above the plane.")]


class StoredMode(Struct):
    """One explanation of the scene: a Gaussian over the unknowns that its people share."""

    unknowns: Annotated[Unknowns, _means("Pitch, roll, log focal length, log camera height, then the rest.")]
    covariance: Annotated[list[Unknowns], Meta(min_length=UNKNOWNS, max_length=UNKNOWNS)]
    probability: Annotated[float, Meta(gt=0, le=1)]
    sloped: bool
    terraced: bool


class StoredResidual(Struct):
    """How far a control point is from where the calibration puts it."""

    name: str
    pixels: Spread
    metres: Annotated[Spread, _means("From the line of sight of its pixel.")]


class StoredCalibration(Struct):
    """The uncertainty of the camera and the ground, with which other photos can reuse them."""

    modes: Annotated[list[StoredMode], Meta(min_length=1, max_length=16), _means("The likeliest first.")]
    multilevel: bool
    users_frame: Annotated[bool, _means("The world frame is that of control points, or of a camera file.")] = False
    residuals: list[StoredResidual] = []


class StoredPerson(Struct):
    """One posed body."""

    box: Annotated[Four, _means("x0, y0, x1, y1 in the photo's pixels.")]
    score: Annotated[float, _means("The detector's confidence, from 0 to 1.")]
    position: Annotated[Point, _means("The point under the pelvis, on whatever supports the person.")]
    height: Annotated[Positive, _means("Standing height.")]
    distance_std: Annotated[Spread, _means("One standard deviation, including the lens's uncertainty.")]
    height_std: Annotated[Spread, _means("One standard deviation.")]
    support: Support
    group: Annotated[int, Meta(ge=-(2**31), lt=2**31), _means("Shared by people who are close and act alike.")]
    joints: Annotated[Joints, _means("COCO's 17 keypoints, and the midpoint of the hips.")]
    pose: Annotated[
        list[Point],
        Meta(min_length=len(JOINTS), max_length=len(JOINTS)),
        _means("Rotation vectors in SMPL's joint order, each relative to its parent; the first, to the camera."),
    ]
    shape: Annotated[list[float], _means("The mannequin's proportions, without size.")]
    has_keypoints: Annotated[bool, _means("False if placed from the box alone: the pose is then a guess.")] = True
    number: Annotated[
        Annotated[int, Meta(ge=0, lt=2**31)] | None, _means("What every output shows. If absent, the index in people.")
    ] = None
    id: Annotated[int | str | None, _means("What the given keypoints or boxes call them; else the number.")] = None
    own_std: Annotated[Spread | None, _means("The part of distance_std that is independent of the others'.")] = None
    shared_error: Annotated[
        Annotated[list[Point], Meta(min_length=SHARED_ERRORS, max_length=SHARED_ERRORS)] | None,
        _means("How position moves for one standard deviation of each error that everyone shares."),
    ] = None


class StoredScene(Struct, kw_only=True):
    """The people in one photo, in metres, in the camera frame: x right, y down, z forward."""

    format: Literal[1]
    image: Annotated[str, _means("The photo's file name.")] = ""
    turn: Annotated[Literal[0, 90, 180, 270], _means("Degrees clockwise by which it was set upright, after EXIF.")] = 0
    camera: StoredCamera
    ground: StoredGround | None
    world_from_camera: Annotated[
        tuple[Four, Four, Four, Four],
        _means("Rows of the transform to the user's frame, or else to one with z up on the ground under the camera."),
    ]
    calibration: StoredCalibration | None = None
    people: Annotated[list[StoredPerson], Meta(max_length=MAX_PEOPLE)]


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(StoredScene)}


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(json_schema())).decode())
