"""The lens according to EXIF, as uncertain as the file's history calls for.

EXIF describes the frame that the camera took. Programs copy it to resized and cropped files, and some rewrite its
record of the frame's size. A resize keeps the field of view, a crop does not, and often the two cannot be told apart.
"""

import math
import re

from PIL.ExifTags import Base as Tag

from crowdmesh.geometry.camera import Camera
from crowdmesh.photo.metadata import Metadata
from crowdmesh.photo.thumbnail import View

_Sides = tuple[float, float]
"""In pixels, the shorter first."""

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_SMALL_SENSOR_WIDTH_MM = (3.0, 10.0)
_LARGE_SENSOR_WIDTHS_MM = (13.2, 17.3, 18.7, 22.3, 23.6, 28.2, 36.0, 43.8)
"""1 inch, Four Thirds, 1.5 inches, the two APS-C, APS-H, full frame and medium format. Small ones come in all sizes."""
_FOCAL_OVER_DIAGONAL = (0.2, 100.0)
_EDITORS = re.compile(
    r"adobe|photoshop|lightroom|gimp|picasa|snapseed|darktable|rawtherapee|capture one|affinity|pixelmator|"
    r"luminar|irfan|acd|magick|paint|photos |photo editor|instagram|dxo",
    re.IGNORECASE,
)
_LOG_STD_BY_ASPECT = {4 / 3: 0.03, 3 / 2: 0.03, 16 / 9: 0.08, 1.0: 0.2}
"""The shapes that cameras save. The last two are cut from the sensor, which few cameras allow for in EXIF."""
_LOG_STD_IF_REWORKED, _LOG_STD_IF_FRAME_UNKNOWN, _LOG_STD_IF_CROPPED = 0.2, 0.3, 0.45
_USUAL_CROP = 1.4


def camera_from_exif(metadata: Metadata, width: int, height: int, view: View) -> Camera | None:
    """The camera of the upright photo of this size. None if EXIF is silent, absurd or stale beyond repair."""
    now, recorded = _sides(width, height), _tagged_sides(metadata, Tag.ExifImageWidth, Tag.ExifImageHeight)
    frames = _camera_frames(metadata, now, recorded)
    frame = max(frames, default=recorded or now)
    resized = math.isclose(now[1] * frame[0] / frame[1], now[0], abs_tol=1.5)
    trimmed = bool(set(now) & set(frame)) and now[0] <= frame[0] and now[1] <= frame[1]
    log_std = _log_std_of_shape(frame)
    if log_std is None or not (resized or trimmed):
        return None

    edited = _edited(metadata)
    # Encoders in cameras work in blocks of 8 pixels.
    untouched = recorded == now == frame and now[1] % 8 == 0 and not edited and (bool(frames) or view != "changed")
    zoom = max(metadata.number(Tag.DigitalZoomRatio), 1)
    focal_over_diagonal = metadata.number(Tag.FocalLengthIn35mmFilm) / _FULL_FRAME_DIAGONAL_MM
    if focal_over_diagonal:
        includes_zoom = metadata.text(Tag.Make) == "Apple"
    else:
        if len(frames) == 1 or (untouched and not frames):
            focal_over_diagonal = _from_focal_plane(metadata, frame, zoom, frame_is_sure=bool(frames))
        includes_zoom = metadata.text(Tag.Make) == "Canon"
    if not _FOCAL_OVER_DIAGONAL[0] <= focal_over_diagonal <= _FOCAL_OVER_DIAGONAL[1]:
        return None

    focal_px = focal_over_diagonal * math.hypot(*(now if resized else frame))
    if not resized:
        history_log_std = _LOG_STD_IF_REWORKED
    elif untouched or (view == "same" and not edited):  # Editors draw a new thumbnail.
        history_log_std = 0.0
    elif view == "changed":
        focal_px, history_log_std = focal_px * _USUAL_CROP, _LOG_STD_IF_CROPPED
    elif frames:  # If all the lost pixels were cropped off, the truth is two standard deviations away.
        history_log_std = min(max(math.log(frame[1] / now[1]) / 2, _LOG_STD_IF_REWORKED), _LOG_STD_IF_CROPPED)
    else:
        history_log_std = _LOG_STD_IF_FRAME_UNKNOWN
    log_std = math.hypot(log_std, history_log_std, 0 if includes_zoom else math.log(zoom))
    return Camera.centred(width, height, focal_px, "exif", log_std)


def _camera_frames(metadata: Metadata, now: _Sides, recorded: _Sides | None) -> set[_Sides]:
    """The size that the camera saved, by each of the records that a program has evidently not rewritten."""
    related = _tagged_sides(metadata, Tag.RelatedImageWidth, Tag.RelatedImageLength)
    frames = {related, _frame_in_resolution(metadata, now), recorded if recorded != now else None}
    return {frame for frame in frames if frame}


def _frame_in_resolution(metadata: Metadata, now: _Sides) -> _Sides | None:
    """Canon writes each resolution as a fraction: 1000 × the pixels × the digital zoom, over the sensor's side."""
    per_pixel = 1000 * max(metadata.number(Tag.DigitalZoomRatio), 1)
    resolutions = (metadata.tags.get(tag) for tag in (Tag.FocalPlaneXResolution, Tag.FocalPlaneYResolution))
    short, long = _sides(*(round(getattr(each, "numerator", 0) / per_pixel, 2) for each in resolutions))
    is_a_frame = 0 < short < long and long >= now[1] and long % 8 == short % 1 == 0
    return (short, long) if is_a_frame and _log_std_of_shape((short, long)) else None


def _from_focal_plane(metadata: Metadata, frame: _Sides, zoom: float, frame_is_sure: bool) -> float:
    """The focal length over the diagonal, or 0 unless the tags give a sensor that exists.

    A rewritten size gives a sensor that is too small, and among small sensors that would not show.
    """
    mm_per_unit = _MM_PER_RESOLUTION_UNIT.get(int(metadata.number(Tag.FocalPlaneResolutionUnit)), 25.4)
    px_per_mm = metadata.number(Tag.FocalPlaneXResolution) / mm_per_unit
    width_mm = zoom * frame[1] / px_per_mm if px_per_mm else 0
    is_large = any(math.isclose(width_mm, known, rel_tol=0.04) for known in _LARGE_SENSOR_WIDTHS_MM)
    is_small = frame_is_sure and _SMALL_SENSOR_WIDTH_MM[0] <= width_mm <= _SMALL_SENSOR_WIDTH_MM[1]
    return metadata.number(Tag.FocalLength) * px_per_mm / math.hypot(*frame) if is_large or is_small else 0.0


def _edited(metadata: Metadata) -> bool:
    taken, saved = metadata.text(Tag.DateTimeOriginal), metadata.text(Tag.DateTime)
    return bool(_EDITORS.search(metadata.text(Tag.Software)) or (taken and saved and taken != saved))


def _log_std_of_shape(frame: _Sides) -> float | None:
    aspect = frame[1] / frame[0]
    return next((std for usual, std in _LOG_STD_BY_ASPECT.items() if math.isclose(aspect, usual, rel_tol=0.015)), None)


def _tagged_sides(metadata: Metadata, width: int, height: int) -> _Sides | None:
    sides = _sides(metadata.number(width), metadata.number(height))
    return sides if all(sides) else None


def _sides(width: float, height: float) -> _Sides:
    return min(width, height), max(width, height)
