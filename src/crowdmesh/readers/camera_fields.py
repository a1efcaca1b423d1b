"""From the keys of a camera file, as calibration tools name them, to a checked `Camera`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import FISHEYE_TERMS, PINHOLE_TERMS, Camera
from crowdmesh.limits import LEAST_FOCAL_PER_SIDE, MAX_PIXELS
from crowdmesh.readers.documents import numbers
from crowdmesh.readers.names import plain

Size = tuple[int, int]

_SPELLINGS = {
    "camera_matrix": ("cameramatrix", "k", "m", "mtx", "intrinsic", "intrinsics", "intrinsicmatrix"),
    "dist": (
        *("dist", "distortioncoefficients", "distortioncoeffs", "distortion"),
        *("distcoeffs", "distcoeff", "distcoefs", "distcoef", "coeffs", "d"),
    ),
    "image_width": ("imagewidth", "width"),
    "image_height": ("imageheight", "height"),
    "image_size": ("imagesize", "cameraresolution", "resolution", "dim"),
}
_FISHEYE_FLAGS = ("fisheye", "fisheyemodel", "isfisheye", "usefisheye")
_MODEL_KEY = re.compile(r"(camera|distortion|lens|projection)?(model|type|modeltype)|distortion|projection")
_PINHOLE_MODEL = re.compile(r"plumbbob|rational|radtan|radial|brown|pinhole|opencv|standard|perspective|none|^$")
_FISHEYE_MODEL = re.compile(r"fisheye|^(pinhole)?equi(distant)?4?$|kannala|^kb[48]$")
_OTHER_MODEL = re.compile(
    r"^(omni|ds|e?ucm|mei|fov)$|omnidir|doublesphere|equirect|spherical|scaramuzza|thinprism|"
    r"equisolid|stereographic|division"
)
_MOST_SKEW = 0.02
_MOST_OFF_CENTRE = 0.1  # Of the photo's side; a calibration at 3/4 of the size is 0.125 off.


def camera_from_fields(fields: object, source: object, size: Size | None = None) -> Camera:
    """The camera of a parsed file, in our keys or OpenCV's. `size` completes one that states none."""
    if not isinstance(fields, Mapping):
        raise InputError(source, "a camera file holds one object with width, height, fx, fy, cx and cy")
    known = {plain(key): value for key, value in fields.items() if value is not None}
    known |= {key: known[name] for key, names in _SPELLINGS.items() for name in names[::-1] if name in known}
    if "fx" not in known and "camera_matrix" not in known and isinstance(known.get("camera"), Mapping):
        return camera_from_fields(known["camera"], f"{source}, camera", size)

    is_opencv = "fx" not in known and "camera_matrix" in known
    if is_opencv:
        fx, skew, cx, below, fy, cy, *last_row = _entries(known, "camera_matrix", source, 9)
        if [below, *last_row] != [0, 0, 0, 1] or abs(skew) > 0.01 * abs(fx):
            raise InputError(source, "camera_matrix must have the rows [fx, 0, cx], [0, fy, cy] and [0, 0, 1]")
    else:
        fx, fy, cx, cy = (_entries(known, key, source, 1)[0] for key in ("fx", "fy", "cx", "cy"))
    fisheye = _is_fisheye(known, source)
    dist = _distortion(known, bool(fisheye), source)
    # OpenCV's fisheye calibration gives four terms, and its ordinary one five or more.
    if is_opencv and fisheye is None and len(dist) == len(FISHEYE_TERMS) and any(dist):
        raise InputError(
            source,
            "four distortion terms could be a fisheye's or an ordinary lens's; "
            'add distortion_model with the value "fisheye" or "plumb_bob"',
        )
    camera = checked_camera([*_size(known, cx, cy, size, source), fx, fy, cx, cy], dist, bool(fisheye), source)
    # OpenCV puts (0, 0) at the centre of the first pixel; we put it at the corner.
    return replace(camera, cx=cx + 0.5, cy=cy + 0.5) if is_opencv else camera


def pose_from_fields(fields: object, source: object) -> RigidTransform | None:
    """`world_from_camera`, if the fields have both halves of OpenCV's x_camera = R x_world + t."""
    known = (
        {plain(key): value for key, value in fields.items() if value is not None} if isinstance(fields, Mapping) else {}
    )
    turn_key, shift_key = (next(filter(known.__contains__, names), None) for names in (("r", "rvec"), ("t", "tvec")))
    if not (turn_key and shift_key):
        return pose_from_fields(known["camera"], f"{source}, camera") if "camera" in known else None
    turn, shift = np.array(_entries(known, turn_key, source)), _entries(known, shift_key, source, 3)
    if turn.size not in (3, 9):
        raise InputError(source, f"R has {turn.size} numbers, not a matrix's 9 or a rotation vector's 3")
    matrix = turn.reshape(3, 3) if turn.size == 9 else Rotation.from_rotvec(turn).as_matrix()
    if np.abs(matrix @ matrix.T - np.eye(3)).max() > _MOST_SKEW or np.linalg.det(matrix) < 0:
        raise InputError(source, "R is not a rotation: it is mistyped, scaled or mirrored")
    # With a survey's t, making a rounded R orthogonal first would move the camera by metres.
    return RigidTransform.from_components(-np.linalg.solve(matrix, shift), Rotation.from_matrix(matrix.T))


def checked_camera(values: Sequence[float], dist: Sequence[float], fisheye: bool, source: object) -> Camera:
    """From width, height, fx, fy, cx and cy."""
    width, height, fx, fy, cx, cy = values
    if min(width, height) < 1 or width % 1 or height % 1 or width * height > MAX_PIXELS:
        raise InputError(
            source, f"width and height ({width:g}, {height:g}) must be whole pixels, {MAX_PIXELS:,} at most"
        )
    if min(fx, fy) < LEAST_FOCAL_PER_SIDE * max(width, height):
        raise InputError(
            source,
            f"fx and fy ({fx:g}, {fy:g}) are too small to be pixels; "
            "for millimetres, multiply by the photo's width over the sensor's; for fractions, by the photo's size",
        )
    if not 0.5 <= fx / fy <= 2:
        raise InputError(source, f"fx and fy ({fx:g}, {fy:g}) differ too much for one lens")
    if max(abs(cx), abs(cy)) <= 1:
        raise InputError(source, f"cx and cy ({cx:g}, {cy:g}) must be pixels from the photo's top left corner")
    terms = FISHEYE_TERMS if fisheye else PINHOLE_TERMS
    if any(dist[len(terms) :]):
        extra = "too many terms for a fisheye" if fisheye else "thin prism or tilt terms"
        raise InputError(source, f"dist has {extra}; only {' '.join(terms)} are supported")
    kept = tuple(dist[: len(terms)]) if any(dist) else ()
    return Camera(int(width), int(height), fx, fy, cx, cy, kept, fisheye=fisheye)


def _entries(fields: Mapping[str, Any], key: str, source: object, count: int | None = None) -> list[float]:
    """The numbers of a scalar, a list, a list of rows or an OpenCV matrix."""
    if key not in fields:
        raise InputError(source, f"{key} is missing")
    value = fields[key].get("data") if isinstance(fields[key], Mapping) else fields[key]
    entries: list[float] = numbers(value, key, source).ravel().tolist()
    if count and len(entries) != count:
        raise InputError(source, f"{key} has {len(entries)} numbers, not {count}")
    return entries


def _size(fields: Mapping[str, Any], cx: float, cy: float, photo_size: Size | None, source: object) -> Sequence[float]:
    if "image_width" not in fields and "image_size" in fields:
        return _entries(fields, "image_size", source, 2)
    if "image_width" in fields or not photo_size:
        return [_entries(fields, key, source, 1)[0] for key in ("image_width", "image_height")]
    width, height = photo_size
    if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MOST_OFF_CENTRE:
        raise InputError(
            source,
            f"the principal point ({cx:g}, {cy:g}) is far from the middle of a {width}×{height} photo; "
            "if the camera is for this size, add image_width and image_height",
        )
    return photo_size


def _is_fisheye(fields: Mapping[str, Any], source: object) -> bool | None:
    """None if the file does not say. Outside `distortion_model`, an unknown model is taken for a product's name."""
    verdicts = {key: plain(fields[key]) not in ("0", "00", "false", "no") for key in _FISHEYE_FLAGS if key in fields}
    for key, value in fields.items():
        if isinstance(value, str) and _MODEL_KEY.fullmatch(key):
            model = plain(value)
            is_known = _FISHEYE_MODEL.search(model) or _PINHOLE_MODEL.search(model)
            if _OTHER_MODEL.search(model) or (key == "distortionmodel" and not is_known):
                raise InputError(source, f"the lens model {value} is not supported; undistort the photo first")
            if is_known:
                verdicts[key] = bool(_FISHEYE_MODEL.search(model))
    return verdicts.get("distortionmodel", any(verdicts.values())) if verdicts else None


def _distortion(fields: Mapping[str, Any], fisheye: bool, source: object) -> list[float]:
    """From a list, or from terms under their own names. Distortion in any other form is refused, not dropped."""
    given = fields.get("dist")
    if isinstance(given, Mapping) and "data" not in given:
        if strange := [key for key in given if plain(key) not in PINHOLE_TERMS]:
            raise InputError(source, f"the distortion's {strange[0]} is not one of {' '.join(PINHOLE_TERMS)}")
        fields, given = {**fields, **{plain(key): value for key, value in given.items()}}, None
    names_a_model = isinstance(given, str) and not re.search(r"\d", given)
    listed = [] if given is None or names_a_model else _entries(fields, "dist", source)
    terms = (
        [*FISHEYE_TERMS, *(term for term in PINHOLE_TERMS if term not in FISHEYE_TERMS)] if fisheye else PINHOLE_TERMS
    )
    named = {index: _entries(fields, term, source, 1)[0] for index, term in enumerate(terms) if term in fields}
    if any(listed):
        if any(value != [*listed, *[0] * len(terms)][index] for index, value in named.items()):
            raise InputError(source, "the list of distortion terms disagrees with k1, k2 and the others; keep one")
        return listed
    if not listed and not named:
        for key, value in fields.items():
            if re.search("(?<!un)distort", key) and re.search("[1-9]", str(value)) and not key.endswith("model"):
                raise InputError(source, f"{key} is not read; give the distortion as dist, in OpenCV's order")
    return [named.get(index, 0.0) for index in range(len(terms))]
