"""Camera files: ours, OpenCV's YAML, XML and JSON, and COLMAP's cameras.txt."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import yaml

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.limits import LEAST_FOCAL_PER_SIDE, MAX_PIXELS
from crowdmesh.readers.documents import numbers, read_json, reading

Size = tuple[int, int]
CameraLike: TypeAlias = Camera | str | os.PathLike[str] | Mapping[str, Any] | Floats | Sequence[Sequence[float]]

_OPENCV_NAMES = {
    "camera_matrix": ("cameramatrix", "k", "m", "mtx", "intrinsic", "intrinsics", "intrinsicmatrix"),
    "distortion_coefficients": (
        *("distortioncoefficients", "distortioncoeffs", "distortion"),
        *("distcoeffs", "distcoeff", "distcoefs", "distcoef", "dist", "d"),
    ),
    "image_width": ("imagewidth", "width"),
    "image_height": ("imageheight", "height"),
    "image_size": ("imagesize", "cameraresolution", "resolution"),
}
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
}
_DISTORTION_TERMS = 8
_MOST_OFF_CENTRE = 0.1  # Of the photo's side; a calibration at 3/4 of the size is 0.125 off.


def as_camera(given: CameraLike, size: Size | None = None) -> Camera:
    """A checked camera from a `Camera`, a file, a mapping with a file's keys, or OpenCV's 3 × 3 matrix.

    `size` is as for `read_camera`.
    """
    if isinstance(given, str | os.PathLike):
        return read_camera(Path(given), size)
    if isinstance(given, Camera):
        camera = camera_from_fields(asdict(given), "camera")
        camera = replace(camera, source=given.source, focal_log_std=given.focal_log_std)
    else:
        camera = camera_from_fields(given if isinstance(given, Mapping) else {"camera_matrix": given}, "camera", size)
    if size:
        check_camera(camera, size, "camera")
    return camera


def read_camera(path: str | Path, size: Size | None = None) -> Camera:
    """The camera in a file, whose suffix tells its format.

    `size` is the photo's width and height. The camera is checked against it. It also chooses among the cameras of a
    COLMAP file, and completes an OpenCV file that states no size.
    """
    path = Path(path)
    if path.suffix.lower() == ".txt":
        camera = _colmap_camera(path, size)
    else:
        camera = camera_from_fields(_read_fields(path), path, size)
    if size:
        check_camera(camera, size, path)
    return camera


def check_camera(camera: Camera, size: Size, source: object) -> None:
    """Refuse a camera that was calibrated for another size of photo. `source` names its file."""
    if (camera.width, camera.height) != size:
        turned = " once it is upright" if (camera.height, camera.width) == size else ""
        raise InputError(
            source,
            f"the camera is for {camera.width}×{camera.height} pixels, but the photo is {size[0]}×{size[1]}{turned}",
        )


def camera_from_fields(fields: object, source: object, size: Size | None = None) -> Camera:
    """The camera of a parsed file, in our keys or OpenCV's."""
    if not isinstance(fields, Mapping):
        raise InputError(source, "a camera file holds one object with width, height, fx, fy, cx and cy")
    by_plain_name = {re.sub(r"[\W_]", "", key).lower(): value for key, value in fields.items()}
    opencv = {
        field: by_plain_name[name]
        for field, names in _OPENCV_NAMES.items()
        for name in names[::-1]
        if name in by_plain_name
    }
    if "fx" in fields or "camera_matrix" not in opencv:
        values = [_entries(fields, key, source, 1)[0] for key in ("width", "height", "fx", "fy", "cx", "cy")]
        return _checked(values, _entries(fields, "dist", source) if fields.get("dist") is not None else [], source)
    model = by_plain_name.get("distortionmodel", "plumb_bob")
    if str(by_plain_name.get("fisheyemodel", 0)) != "0" or model not in ("plumb_bob", "rational_polynomial", "radtan"):
        raise InputError(source, "fisheye and other wide lens models are not supported; undistort the photo first")
    return _opencv_camera(opencv, source, size)


def _read_fields(path: Path) -> object:
    match path.suffix.lower():
        case ".json":
            return read_json(path)
        case ".xml":
            with reading(path, "XML", ElementTree.ParseError, LookupError):
                return _xml_value(ElementTree.fromstring(path.read_bytes().lstrip()))
        case ".yml" | ".yaml":
            with reading(path, "YAML", yaml.YAMLError):
                # OpenCV's first line, %YAML:1.0, is not YAML. This loader ignores tags and builds only text and lists.
                return yaml.load(path.read_text("utf-8-sig").replace("%YAML", "#", 1), yaml.BaseLoader)
    raise InputError(path, "a camera file ends in .json, .yml, .yaml, .xml or, for COLMAP's text model, .txt")


def _xml_value(element: ElementTree.Element) -> Any:
    return {child.tag: _xml_value(child) for child in element} if len(element) else _xml_words(element.text or "")


def _xml_words(text: str) -> str | list[str]:
    words = text.split()
    return words[0] if len(words) == 1 else words


def _entries(fields: Mapping[str, Any], key: str, source: object, count: int | None = None) -> list[float]:
    """The numbers of a scalar, a list, a list of rows or an OpenCV matrix."""
    if fields.get(key) is None:
        raise InputError(source, f"{key} is missing")
    value = fields[key].get("data") if isinstance(fields[key], Mapping) else fields[key]
    entries: list[float] = numbers(value, key, source).ravel().tolist()
    if count and len(entries) != count:
        raise InputError(source, f"{key} has {len(entries)} numbers, not {count}")
    return entries


def _opencv_camera(fields: Mapping[str, Any], source: object, size: Size | None) -> Camera:
    fx, skew, cx, below, fy, cy, *last_row = _entries(fields, "camera_matrix", source, 9)
    if [below, *last_row] != [0, 0, 0, 1] or abs(skew) > 0.01 * abs(fx):
        raise InputError(source, "camera_matrix must have the rows [fx, 0, cx], [0, fy, cy] and [0, 0, 1]")
    if "image_size" in fields:
        width, height = _entries(fields, "image_size", source, 2)
    elif size and "image_width" not in fields:
        width, height = size
        if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MOST_OFF_CENTRE:
            raise InputError(
                source,
                f"the principal point ({cx:g}, {cy:g}) is far from the middle of a {width}×{height} photo; "
                "if the camera is for this size, add image_width and image_height",
            )
    else:
        width, height = (_entries(fields, key, source, 1)[0] for key in ("image_width", "image_height"))
    dist = _entries(fields, "distortion_coefficients", source) if "distortion_coefficients" in fields else []
    camera = _checked([width, height, fx, fy, cx, cy], dist, source)
    # OpenCV puts (0, 0) at the centre of the first pixel; we put it at the corner.
    return replace(camera, cx=cx + 0.5, cy=cy + 0.5)


def _colmap_camera(path: Path, size: Size | None) -> Camera:
    with reading(path, "text"):
        lines = [line.partition("#")[0].split() for line in path.read_text("utf-8-sig").splitlines()]
    cameras = {_colmap_line(words, f"{path}, line {number}") for number, words in enumerate(lines, 1) if words}
    if not cameras:
        raise InputError(path, "holds no camera")
    suitable = {camera for camera in cameras if (camera.width, camera.height) == size} or cameras
    if len(suitable) > 1:
        raise InputError(path, f"holds {len(suitable)} different cameras; keep only the line of this photo's")
    return suitable.pop()


def _colmap_line(words: list[str], source: str) -> Camera:
    if len(words) < 5 or not words[0].isdigit():
        raise InputError(source, "expected COLMAP's CAMERA_ID MODEL WIDTH HEIGHT PARAMS")
    if words[1].upper() not in _COLMAP_MODELS:
        raise InputError(source, f"the model {words[1]} is not one of {', '.join(_COLMAP_MODELS)}")
    names = ["width", "height", *_COLMAP_MODELS[words[1].upper()].split()]
    if len(words[2:]) != len(names):
        raise InputError(source, f"{words[1]} needs {len(names)} numbers ({' '.join(names)}), not {len(words[2:])}")
    values = [float(numbers(word, name, source)) for name, word in zip(names, words[2:], strict=True)]
    if "f" in names:
        values.insert(2, values[2])
    return _checked(values[:6], values[6:], source)


def _checked(values: list[float], dist: list[float], source: object) -> Camera:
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
    if any(dist[_DISTORTION_TERMS:]):
        raise InputError(source, "dist has thin prism or tilt terms; only k1 k2 p1 p2 k3 k4 k5 k6 are supported")
    return Camera(int(width), int(height), fx, fy, cx, cy, tuple(dist[:_DISTORTION_TERMS]) if any(dist) else ())
