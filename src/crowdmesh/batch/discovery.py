"""Finding the photos and videos of a collection, and their keypoints."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from crowdmesh.batch.source import Source
from crowdmesh.batch.store import is_output
from crowdmesh.errors import InputError
from crowdmesh.footage import open_video
from crowdmesh.formats import PHOTO_SUFFIXES, is_video
from crowdmesh.pipeline.inputs import listed_people, missing_record, record_for
from crowdmesh.pipeline.outputs import DEMO_PHOTO, DEMO_VIDEO
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.clips import own_name
from crowdmesh.readers.keypoints import ImageRecord, RecordIndex
from crowdmesh.readers.names import portable

_UNREAD_SUFFIXES = {
    f".{suffix}": f"such {kind} files are not read; export them as JPEG"
    for kind, suffixes in {
        "RAW": "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f",
        "picture": "exr hdr insp j2k jp2 jxl jxr mpo pbm pgm pnm ppm psd tga xcf",
    }.items()
    for suffix in suffixes.split()
}
_LIVE_PHOTO_SECONDS = 5


def find_sources(paths: Sequence[Path], settings: Settings, videos: bool = True) -> list[Source]:
    """The given files and those under the given folders, each once, with the settings' keypoints or boxes.

    With no paths, they are the images of the keypoints. Without `videos`, those under folders are left out.
    """
    records = listed_people(settings, "video" if settings.fps or any(map(is_video, paths)) else "collection")
    found: dict[Path, Source] = {}
    for path in paths:
        for source in _sources_at(path, videos and records is None, settings.fps is not None):
            assert source.path
            found.setdefault(Path(os.path.realpath(source.path.parent), source.path.name), source)
    sources = list(found.values())
    if records is not None:
        sources = _with_people(sources, records, settings) if paths else _without_pixels(records, settings)
    if sources and all(source.medium == "photo" and not source.fault for source in sources):
        settings.require_no_video()
    settings.require_one_source(len(sources))
    return sources


def _without_pixels(records: Sequence[ImageRecord], settings: Settings) -> list[Source]:
    if settings.keypoints is None:
        raise InputError("boxes", "give the photos or the video too")
    file = Path(str(settings.keypoints))
    if not records:
        raise InputError(file, "lists no image")
    if settings.fps is None:
        return [Source(_record_name(record), record=record) for record in records]
    name = own_name(file) + ".json" * file.is_dir()
    return [Source(PurePosixPath(name), file, kind="keypoints", records=records)]


def _with_people(sources: list[Source], records: Sequence[ImageRecord], settings: Settings) -> list[Source]:
    what = "keypoints" if settings.boxes is None else "boxes"
    file, index = Path(getattr(settings, what)), RecordIndex(records)
    if any(source.medium == "video" for source in sources):
        if len(sources) > 1:
            raise InputError(what, f"they can be those of one video, but there are {len(sources)} inputs")
        return [replace(sources[0], records=records)]

    def with_record(source: Source) -> Source:
        assert source.path
        try:
            if len(sources) == 1:
                return replace(source, record=record_for(source.path, records, file, what))
            record = index.find(source.path)
            return replace(source, record=record, fault=None if record else missing_record(source.path, file, what))
        except InputError as fault:
            return replace(source, fault=fault)

    return [source if source.fault else with_record(source) for source in sources]


def _record_name(record: ImageRecord) -> PurePosixPath:
    """Folders that a file gives are kept only if they stay inside the output folder."""
    listed = portable(record.name or record.image_id)
    inside = not listed.is_absolute() and not any(part.startswith(".") or ":" in part for part in listed.parent.parts)
    suffix = listed.suffix if record.name and listed.suffix else ".json"
    return (listed.parent if inside else PurePosixPath()) / f"{record.stem}{suffix}"


def _sources_at(path: Path, videos: bool, as_frames: bool) -> Iterator[Source]:
    """With `as_frames`, each folder that holds photos is one video."""

    def source(file: Path, fault: str | None = None) -> Source:
        name = PurePosixPath(own_name(file) if file == path else file.relative_to(path).as_posix())
        return Source(
            name, file, None, InputError(file, fault) if fault else None, "video" if is_video(file) else "photo"
        )

    if not path.is_dir():
        if is_output(path) and path.name not in (DEMO_PHOTO, DEMO_VIDEO):
            yield source(path, "made by crowdmesh, so not taken as an input")
        elif as_frames and not is_video(path):
            raise InputError(
                path, "with fps, give the folder that holds the frames" if path.exists() else "no such folder"
            )
        else:
            yield source(path)
        return
    unreadable: list[OSError] = []
    found, visited, skipped = list[Source](), set(), defaultdict(list)
    for folder, folders, names in os.walk(path, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        photos = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES and not is_output(file)]
        if not as_frames:
            found += map(source, photos)
        elif photos:
            frames = source(Path(folder))
            found.append(replace(frames, name=PurePosixPath(f"{frames.name}.frames"), kind="frames"))
        stems = {photo.stem.casefold() for photo in photos}
        for file in files:
            if reason := _UNREAD_SUFFIXES.get(file.suffix.lower()):
                skipped[reason].append(file)
            elif not is_video(file) or is_output(file) or _is_typescript(file):
                continue
            elif as_frames or not videos:
                skipped["only photos are looked for; name a video to reconstruct it"].append(file)
            elif file.stem.casefold() in stems and _is_brief(file):
                skipped["a Live Photo counts as a photo; name its clip to reconstruct that"].append(file)
            else:
                found.append(source(file))
    for reason, files in skipped.items():
        which = repr(str(files[0])) + f" and {len(files) - 1} more" * (len(files) > 1)
        logging.getLogger("crowdmesh").warning("skipped %s: %s", which, reason)
    found += [source(Path(error.filename), str(error.strerror).lower()) for error in unreadable]
    wanted = "photos or videos" if videos and not as_frames else "photos"
    yield from found or [source(path, f"holds no {wanted}; crowdmesh's own outputs do not count")]


def _is_typescript(file: Path) -> bool:
    """It shares two suffixes with MPEG streams, whose first packets always hold a zero byte."""
    if file.suffix.lower() in (".ts", ".mts") and file.is_file():
        with suppress(OSError), file.open("rb") as content:
            return b"\0" not in content.read(4096)
    return False


def _is_brief(file: Path) -> bool:
    try:
        return bool(open_video(file).times[-1] < _LIVE_PHOTO_SECONDS)
    except InputError:
        return False
