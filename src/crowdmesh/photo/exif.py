"""The lens according to EXIF, with as much doubt as the file's history calls for.

EXIF describes the frame that the camera took. Editors copy it to resized and cropped files, and some rewrite its
record of the frame's size. A resize keeps the field of view, a crop does not, and often the two cannot be told apart.
"""

import math
import re
from typing import Any

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.Image import Exif

from crowdmesh.geometry.camera import Camera

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_SENSOR_DIAGONAL_MM = (3.0, 90.0)
_FOCAL_OVER_DIAGONAL = (0.2, 100.0)
_EDITORS = re.compile(
    r"adobe|photoshop|lightroom|gimp|picasa|snapseed|darktable|rawtherapee|capture one|affinity|pixelmator|"
    r"luminar|irfan|acd|magick|paint|photos |photo editor|instagram|dxo",
    re.IGNORECASE,
)
_LOG_STD_BY_ASPECT = {4 / 3: 0.03, 3 / 2: 0.03, 16 / 9: 0.08, 1.0: 0.2}
"""The shapes that cameras save. The last two are cut from the sensor, which few cameras allow for in EXIF."""
_LOG_STD_IF_REWORKED = 0.2


def camera_from_exif(exif: Exif, width: int, height: int) -> Camera | None:
    """The camera of the upright photo of this size. None if EXIF is silent, absurd or stale beyond repair."""
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    now = sorted((float(width), float(height)))
    recorded = sorted((_number(tags, Tag.ExifImageWidth), _number(tags, Tag.ExifImageHeight)))
    frame = recorded if all(recorded) else now
    resized = math.isclose(now[1] * frame[0] / frame[1], now[0], abs_tol=1.5)
    trimmed = bool(set(now) & set(frame)) and now[0] <= frame[0] and now[1] <= frame[1]
    log_std = next((std for aspect, std in _LOG_STD_BY_ASPECT.items() if _near(frame[1] / frame[0], aspect)), None)
    if log_std is None or not (resized or trimmed):
        return None

    untouched = recorded == now and not _edited(tags)
    size_is_the_cameras = untouched or (all(recorded) and recorded != now)
    focal_over_diagonal = _number(tags, Tag.FocalLengthIn35mmFilm) / _FULL_FRAME_DIAGONAL_MM
    if not focal_over_diagonal and size_is_the_cameras:
        focal_over_diagonal = _from_focal_plane(tags, math.hypot(*frame))
    if not _FOCAL_OVER_DIAGONAL[0] <= focal_over_diagonal <= _FOCAL_OVER_DIAGONAL[1]:
        return None

    # Makers disagree on whether the focal length includes digital zoom.
    zoom_log_std = math.log(max(_number(tags, Tag.DigitalZoomRatio), 1))
    log_std = math.hypot(log_std, zoom_log_std, 0 if untouched else _LOG_STD_IF_REWORKED)
    focal_px = focal_over_diagonal * math.hypot(*(now if resized else frame))
    return Camera.centred(width, height, focal_px, "exif", log_std)


def _from_focal_plane(tags: dict[int, Any], diagonal_px: float) -> float:
    mm_per_unit = _MM_PER_RESOLUTION_UNIT.get(int(_number(tags, Tag.FocalPlaneResolutionUnit)), 25.4)
    resolution = _number(tags, Tag.FocalPlaneXResolution)
    sensor_mm = diagonal_px * mm_per_unit / resolution if resolution else 0
    plausible = _SENSOR_DIAGONAL_MM[0] <= sensor_mm <= _SENSOR_DIAGONAL_MM[1]
    return _number(tags, Tag.FocalLength) / sensor_mm if plausible else 0.0


def _edited(tags: dict[int, Any]) -> bool:
    taken, saved = tags.get(Tag.DateTimeOriginal), tags.get(Tag.DateTime)
    return bool(_EDITORS.search(str(tags.get(Tag.Software, ""))) or (taken and saved and taken != saved))


def _near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=0.015)


def _number(tags: dict[int, Any], tag: int) -> float:
    """The tag's value if it is a positive number, or else 0."""
    try:
        value = float(tags.get(tag, 0))
    except (TypeError, ValueError, ZeroDivisionError):
        return 0.0
    return value if 0 < value < math.inf else 0.0
