"""Digests that tell whether a result would come out the same again. They hold no path and no metadata."""

import hashlib
import os
from collections.abc import Container
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path

from crowdmesh.errors import InputError
from crowdmesh.pipeline.inputs import result_file
from crowdmesh.pipeline.outputs import Medium
from crowdmesh.pipeline.settings import OBSERVING, OF_VIDEOS, Settings
from crowdmesh.scene.records import Observations

_MOST_HASHED_BYTES = 2**28
_FILE_SETTINGS = ("camera", "calibration", "control_points", "depth", "ground_mask", "weights", "body")
_MODEL_SETTINGS = ("depth_model", "ground_model", "detector", "pose")
_SHIPPED = ("perception/person/person.safetensors", "relation/weights.safetensors", "body/mannequin.npz")


def digest(*parts: object) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return hasher.hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The `digest` of its content, which need not fit in memory."""
    with path.open("rb") as file:
        return hashlib.sha256(hashlib.file_digest(file, "sha256").digest()).hexdigest()[:32]


def content_digest(path: Path) -> str:
    """Of a file, or of the files in a folder. A very large file is judged by its size and time alone."""
    try:
        status = path.stat()
        if path.is_dir():
            return digest(*((file.name, content_digest(file)) for file in sorted(path.iterdir()) if file.is_file()))
        if not path.is_file():
            raise InputError(path, "not a file")
        if status.st_size > _MOST_HASHED_BYTES:
            return digest(status.st_size, status.st_mtime_ns)
        return file_digest(path)
    except OSError as error:
        raise InputError(path, str(error.strerror).lower()) from error


def settings_digest(settings: Settings, medium: Medium) -> str:
    """Of this version of crowdmesh, the settings, and the content of the files that they name."""
    names = {field.name for field in fields(settings)}
    return _digest_of(settings, names - set(OF_VIDEOS)) if medium == "photo" else _video_digest(settings, names)


def observing_digest(settings: Settings) -> str:
    """Likewise, of those that decide a video's parts."""
    return _video_digest(settings, OBSERVING)


def _video_digest(settings: Settings, names: Container[str]) -> str:
    """Unless the weights may be for it, a body bears only on its own output."""
    return _digest_of(settings if settings.weights else replace(settings, body=None), names)


def _digest_of(settings: Settings, names: Container[str]) -> str:
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values |= {"ground": settings.ground or ("depth" if settings.uses_depth else "people")}
    values |= {"heights": sorted((settings.heights or {}).items())}
    del values["keypoints"], values["boxes"]  # Each source has its own part of them.
    if isinstance(settings.calibration, str | os.PathLike):
        values["calibration"] = result_file(Path(settings.calibration))
    values = {name: value for name, value in values.items() if name in names}
    values["has boxes"] = settings.boxes is not None
    for name, value in values.items():
        is_path = isinstance(value, str | os.PathLike)
        if is_path and (name in _FILE_SETTINGS or (name in _MODEL_SETTINGS and Path(value).exists())):
            values[name] = content_digest(Path(value))
    package = Path(__file__).parents[1]
    return digest(version("crowdmesh"), values, *(content_digest(package / name) for name in _SHIPPED))


def people_digest(seen: Observations) -> str:
    """Without the ids, which may count through a whole file."""
    return digest(*(array.tobytes() for array in seen.columns() if array is not seen.ids))
