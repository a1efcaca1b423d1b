"""Cameras from Python objects and from files: ours, OpenCV's YAML, XML and JSON, and COLMAP's cameras.txt."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import pyjson5
import yaml
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.readers.camera_fields import Size, camera_from_fields, checked_camera, pose_from_fields
from crowdmesh.readers.documents import numbers, read_text, reading

CameraLike: TypeAlias = Camera | str | os.PathLike[str] | Mapping[str, Any] | Floats | Sequence[Sequence[float]]

_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
}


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


def camera_pose(given: CameraLike | None) -> RigidTransform | None:
    """`world_from_camera`, if it is a file or a mapping with `R` and `t`."""
    if isinstance(given, str | os.PathLike):
        return None if Path(given).suffix.lower() == ".txt" else pose_from_fields(_read_fields(Path(given)), given)
    return pose_from_fields(given, "camera")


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


def _read_fields(path: Path) -> object:
    match path.suffix.lower():
        case ".json":
            try:  # OpenCV writes comments, which JSON5 allows.
                return pyjson5.decode(read_text(path))
            except pyjson5.Json5DecoderException as error:
                raise InputError(path, f"not valid JSON: {error.message}") from error
        case ".xml":
            with reading(path, "XML", ElementTree.ParseError, LookupError):
                return _xml_value(ElementTree.fromstring(path.read_bytes().lstrip()))
        case ".yml" | ".yaml":
            with reading(path, "YAML", yaml.YAMLError):
                # OpenCV's first line, %YAML:1.0, is not YAML. This loader ignores tags and builds only text and lists.
                return yaml.load(read_text(path).replace("%YAML", "#", 1), yaml.BaseLoader)
    raise InputError(path, "a camera file ends in .json, .yml, .yaml, .xml or, for COLMAP's text model, .txt")


def _xml_value(element: ElementTree.Element) -> Any:
    return {child.tag: _xml_value(child) for child in element} if len(element) else _xml_words(element.text or "")


def _xml_words(text: str) -> str | list[str]:
    words = text.split()
    return words[0] if len(words) == 1 else words


def _colmap_camera(path: Path, size: Size | None) -> Camera:
    lines = [line.partition("#")[0].split() for line in read_text(path).splitlines()]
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
    return checked_camera(values[:6], values[6:], words[1].upper().endswith("FISHEYE"), source)
