"""Finding the photos of a collection, and their keypoints."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from crowdmesh.batch.source import Source
from crowdmesh.batch.store import is_output
from crowdmesh.errors import InputError
from crowdmesh.formats import PHOTO_SUFFIXES
from crowdmesh.pipeline.inputs import missing_record, record_for
from crowdmesh.pipeline.outputs import DEMO_PHOTO
from crowdmesh.pipeline.settings import Settings
from crowdmesh.readers.boxes import read_boxes
from crowdmesh.readers.keypoints import ImageRecord, RecordIndex, read_keypoints
from crowdmesh.readers.names import portable

_UNREAD_SUFFIXES = {
    f".{suffix}": kind
    for kind, suffixes in {
        "RAW": "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f",
        "video": "3gp avi m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv",
        "picture": "exr hdr insp j2k jp2 jxl jxr mpo pbm pgm pnm ppm psd tga xcf",
    }.items()
    for suffix in suffixes.split()
}


def sources_for(paths: Sequence[Path], settings: Settings) -> list[Source]:
    """With the keypoints or the boxes that the settings name."""
    what, file = ("keypoints", settings.keypoints) if settings.boxes is None else ("boxes", settings.boxes)
    if not isinstance(file, str | os.PathLike | None):
        raise InputError(what, "an array is for one photo; give a file that names the photos")
    if not paths and what == "boxes":
        raise InputError(what, "give the photos too")
    return find_sources(paths, None if file is None else Path(file), what)


def find_sources(paths: Sequence[Path], people: Path | None, what: str = "keypoints") -> list[Source]:
    """The given photos and those under the given folders, each once; with no paths, the images of `people`.

    That is a file of keypoints or of boxes, as `what` says.
    """
    photos: dict[Path, Source] = {}
    for path in paths:
        for source in _photos_at(path):
            assert source.photo
            photos.setdefault(Path(os.path.realpath(source.photo.parent), source.photo.name), source)
    if people is None:
        return list(photos.values())

    records = read_boxes(people) if what == "boxes" else read_keypoints(people)
    if not paths:
        if not records:
            raise InputError(people, "lists no image")
        return [Source(_record_name(record), record=record) for record in records]
    index = RecordIndex(records)

    def with_record(source: Source) -> Source:
        assert source.photo
        try:
            if len(photos) == 1:
                return replace(source, record=record_for(source.photo, records, people, what))
            record = index.find(source.photo)
            return replace(source, record=record, fault=None if record else missing_record(source.photo, people, what))
        except InputError as fault:
            return replace(source, fault=fault)

    return [source if source.fault else with_record(source) for source in photos.values()]


def _record_name(record: ImageRecord) -> PurePosixPath:
    """Folders that a file gives are kept only if they stay inside the output folder."""
    listed = portable(record.name or record.image_id)
    inside = not listed.is_absolute() and not any(part.startswith(".") or ":" in part for part in listed.parent.parts)
    suffix = listed.suffix if record.name and listed.suffix else ".json"
    return (listed.parent if inside else PurePosixPath()) / f"{record.stem}{suffix}"


def _photos_at(path: Path) -> Iterator[Source]:
    def source(file: Path, fault: str | None = None) -> Source:
        name = file.name if file == path else file.relative_to(path).as_posix()
        return Source(PurePosixPath(name), file, fault=InputError(file, fault) if fault else None)

    if not path.is_dir():
        yield source(
            path, "made by crowdmesh, so not taken as a photo" if is_output(path) and path.name != DEMO_PHOTO else None
        )
        return
    unreadable: list[OSError] = []
    found, visited, skipped = [], set(), defaultdict(list)
    for folder, folders, names in os.walk(path, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        found += [source(file) for file in files if file.suffix.lower() in PHOTO_SUFFIXES and not is_output(file)]
        for file in files:
            if kind := _UNREAD_SUFFIXES.get(file.suffix.lower()):
                skipped[kind].append(file)
    for kind, files in skipped.items():
        which = repr(str(files[0])) + f" and {len(files) - 1} more" * (len(files) > 1)
        logging.getLogger("crowdmesh").warning(
            "skipped %s: such %s files are not read; export them as JPEG", which, kind
        )
    found += [source(Path(error.filename), str(error.strerror).lower()) for error in unreadable]
    yield from found or [source(path, "holds no photos")]
