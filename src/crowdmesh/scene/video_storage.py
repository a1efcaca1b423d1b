"""Writing `video.npz`, and reading it lazily."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np

from crowdmesh.errors import InputError
from crowdmesh.scene.archive import read_array, read_rows, write_array, write_member, write_rows
from crowdmesh.scene.schema import StoredScene
from crowdmesh.scene.storage import from_stored, to_stored, valid_text
from crowdmesh.scene.video import CameraMotion, Lazy, Motion, Shot, Track, VideoReconstruction

VIDEO_FILE = "video.npz"
VIDEO_FORMAT: Literal[1] = 1
_HEADER = "video.json"
_ARRAYS = ("times", "world_from_camera", "chunk_starts")


class _Versioned(msgspec.Struct):
    format: int


class _StoredShot(msgspec.Struct):
    start: int
    stop: int
    camera_motion: CameraMotion
    view: StoredScene


class _Header(msgspec.Struct):
    format: Literal[1]
    name: str
    first_frame: int
    shots: list[_StoredShot]
    tracks: list[Track]


def write_video(video: VideoReconstruction, file: Path | IO[bytes]) -> None:
    with ZipFile(file, "w") as archive:
        for index, chunk in enumerate(video.chunks):
            write_chunk(archive, index, chunk)
        write_header(archive, video)


def write_chunk(archive: ZipFile, index: int, chunk: Motion) -> None:
    write_rows(archive, f"chunks/{index}", chunk)


def write_header(archive: ZipFile, video: VideoReconstruction) -> None:
    """All but the chunks."""
    shots = [_StoredShot(shot.start, shot.stop, shot.camera_motion, to_stored(shot.view)) for shot in video.shots]
    header = _Header(VIDEO_FORMAT, valid_text(video.name), video.first_frame, shots, list(video.tracks.values()))
    write_member(archive, _HEADER, msgspec.json.encode(header))
    for name in _ARRAYS:
        write_array(archive, name, getattr(video, name))


def read_video(file: Path | IO[bytes]) -> VideoReconstruction:
    """From `video.npz` or its folder. The file stays open, and a chunk is read when it is needed."""
    file = file / VIDEO_FILE if isinstance(file, Path) and file.is_dir() else file
    with _naming(file):
        archive = ZipFile(file)
        text = archive.read(_HEADER)
        if (version := msgspec.json.decode(text, type=_Versioned).format) > VIDEO_FORMAT:
            raise InputError(file, f"format {version} needs a newer crowdmesh; this one reads format {VIDEO_FORMAT}")
        header = msgspec.json.decode(text, type=_Header)
        times, poses, starts = (read_array(archive, name) for name in _ARRAYS)
        if poses.shape != (len(times), 4, 4) or not np.isfinite(poses).all() or header.shots[-1].stop != len(times):
            raise ValueError("its frames do not add up")
        shots = [_shot(stored, file) for stored in header.shots]

    @lru_cache(2)
    def chunk(index: int) -> Motion:
        with _naming(file):
            return read_rows(archive, f"chunks/{index}", Motion)

    tracks, chunks = {track.id: track for track in header.tracks}, Lazy(len(starts), chunk)
    return VideoReconstruction(header.name, times, poses, shots, tracks, starts, chunks, header.first_frame)


def _shot(stored: _StoredShot, source: object) -> Shot:
    if (calibration := from_stored(stored.view, source).calibration) is None:
        raise ValueError("a shot has no calibration")
    return Shot(stored.start, stored.stop, calibration, stored.camera_motion)


@contextmanager
def _naming(source: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(source, error.strerror or str(error)) from error
    except (BadZipFile, zlib.error, LookupError, ValueError, EOFError, msgspec.DecodeError) as error:
        raise InputError(source, f"damaged, or not a crowdmesh video: {error}") from error
