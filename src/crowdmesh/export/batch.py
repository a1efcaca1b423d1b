"""The files that gather the results of many photos and videos, and finding the page that shows a result."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from crowdmesh.errors import InputError
from crowdmesh.export.index import encode_index, result_name
from crowdmesh.export.outputs import OUTPUT_FILES, check_outputs, write_files, write_outputs
from crowdmesh.export.pages import SIGNATURE
from crowdmesh.export.table import FIRST_COLUMNS, LATER_COLUMNS, as_text, encode_table
from crowdmesh.scene.storage import read_scene
from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

INDEX_FILE = "index.html"
_SCENE, _VIEWER, _TABLE, _COCO = (OUTPUT_FILES[output] for output in ("scene", "viewer", "csv", "coco"))
_BATCH_COLUMNS = (*FIRST_COLUMNS, "folder", *LATER_COLUMNS)
_SIGNATURES = {INDEX_FILE: SIGNATURE, _TABLE: encode_table([(*FIRST_COLUMNS, "folder")]).strip(), _COCO: b'[{"folder":'}
_RESULT_MARKS = {_SCENE: b'"world_from_camera"', VIDEO_FILE: b"chunks/0/", _VIEWER: SIGNATURE}
_START_BYTES = 4096


def write_batch(out: Path, folders: Sequence[Path], outputs: Iterable[str]) -> list[Path]:
    """Gather the results in `folders`, which are under `out`, and return the paths written.

    The outputs `csv`, `coco` and `viewer` give one `people.csv`, one `coco.json` and `index.html`. A file of someone
    else's under one of those names is left alone: the rest are written, and then it is reported.
    """
    wanted = {OUTPUT_FILES[output] for output in check_outputs(outputs)}
    joins = {_TABLE: _joined_tables, _COCO: _joined_results}
    files = {name: join(out, folders) for name, join in joins.items() if name in wanted}
    if _VIEWER in wanted:
        tables = [out / name for name in joins if (name in files or (out / name).exists()) and _may_replace(out / name)]
        files[INDEX_FILE] = encode_index(out, folders, tables)
    taken = [name for name in files if not _may_replace(out / name)]
    written = write_files(out, {name: content for name, content in files.items() if name not in taken})
    if taken:
        raise InputError(out / taken[0], "not written, because a file that crowdmesh did not make is there")
    return written


def page_for(path: Path) -> Path:
    """The page to open for a stored result, its folder or a batch's. Missing viewers are made, with no picture."""
    if path.is_file() and path.suffix == ".html":
        return path
    if path.is_file() and path.name not in (_SCENE, VIDEO_FILE):
        raise InputError(path, f"neither a {_SCENE}, a {VIDEO_FILE}, a page nor a folder of results")
    out = path.parent if path.is_file() else path
    folders = sorted({file.parent for name in _RESULT_MARKS for file in path.rglob(name) if is_result(file)})
    if path.is_file() or out in folders:
        return _viewer_in(out)
    if not folders:
        raise InputError(path, "holds no result of crowdmesh" if path.exists() else "no such file or folder")
    for folder in folders:
        _viewer_in(folder)
    return write_batch(out, folders, ["viewer"])[0]


def _viewer_in(folder: Path) -> Path:
    if not (folder / _VIEWER).exists():
        if (folder / VIDEO_FILE).exists():
            from crowdmesh.export.video_viewer import write_video_viewer  # It loads FFmpeg.

            write_video_viewer(read_video(folder), None, folder / _VIEWER)
        else:
            write_outputs(read_scene(folder / _SCENE), None, folder, ["viewer"])
    return folder / _VIEWER


def is_result(file: Path) -> bool:
    return _RESULT_MARKS[file.name] in start_of(file)


def _may_replace(path: Path) -> bool:
    if not path.exists():
        return True
    start = start_of(path)
    return _SIGNATURES[path.name] in start or start == b"[]"


def start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _joined_tables(out: Path, folders: Sequence[Path]) -> bytes:
    rows: list[Sequence[str]] = [_BATCH_COLUMNS]
    for folder in folders:
        name = as_text(result_name(out, folder))
        try:
            with (folder / _TABLE).open(encoding="utf-8-sig", newline="") as file:
                for row in csv.DictReader(file):
                    cells = dict.fromkeys(LATER_COLUMNS, "") | row | {"folder": name}
                    rows.append([cells[column] for column in _BATCH_COLUMNS])
        except (OSError, KeyError, ValueError, csv.Error) as error:
            raise InputError(folder / _TABLE, "missing, or changed since crowdmesh wrote it") from error
    return encode_table(rows)


def _joined_results(out: Path, folders: Sequence[Path]) -> bytes:
    results = []
    for folder in folders:
        try:
            own = msgspec.json.decode((folder / _COCO).read_bytes(), type=list[dict[str, Any]])
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(folder / _COCO, "missing, or changed since crowdmesh wrote it") from error
        results += [{"folder": result_name(out, folder), **result} for result in own]
    return msgspec.json.encode(results)
