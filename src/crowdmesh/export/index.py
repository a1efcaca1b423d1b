"""`index.html`: a card for each result of a batch. Its links are relative, so it needs no server."""

import html
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from crowdmesh.export.outputs import OUTPUT_FILES
from crowdmesh.export.pages import encode_page
from crowdmesh.export.viewer import FOOTAGE_FILE
from crowdmesh.scene.storage import read_scene, valid_text
from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

_VIDEO_FILES = (VIDEO_FILE, "overlay.mp4", "tracks.csv", "trajectories.txt")


def result_name(out: Path, folder: Path) -> str:
    """What tells a result from the others of its batch."""
    return valid_text(folder.relative_to(out).as_posix())


def encode_index(out: Path, folders: Sequence[Path], tables: Sequence[Path]) -> bytes:
    """The page for `out`, with the results in `folders` and links to the `tables` of the whole batch."""
    videos = sum(map(_is_video, folders))
    counts = {"photo": len(folders) - videos, "video": videos}
    title = " and ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in counts.items() if count) or "0 photos"
    cards = "\n".join(_card(out, folder) for folder in folders)
    heading = f'<span class="brand">crowdmesh</span><h1>{title}</h1>{_links(out, tables)}'
    body = f'<div class="index">{heading}<ul>\n{cards}\n</ul></div>'
    return encode_page(title, body, "index.css", "img-src 'self' file: data:")


def _is_video(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (*_VIDEO_FILES, FOOTAGE_FILE))


def _card(out: Path, folder: Path) -> str:
    names = OUTPUT_FILES | {name: name for name in _VIDEO_FILES}
    present = {output: folder / name for output, name in names.items() if (folder / name).is_file()}
    face = f"<h2>{html.escape(result_name(out, folder))}</h2>"
    if picture := present.pop("overlay", None) or present.get("plan"):
        face = f'<img loading="lazy" alt="" src="{_url(out, picture)}">{face}'
    if viewer := present.pop("viewer", None):
        # This tells the viewer how many folders above it the index is, so that it can link back.
        face = f'<a href="{_url(out, viewer)}#index={len(folder.relative_to(out).parts)}">{face}</a>'
    elif picture:
        face = f'<a href="{_url(out, picture)}">{face}</a>'
    if "scene" in present or VIDEO_FILE in present:
        count = len(read_scene(present["scene"]).bodies if "scene" in present else read_video(folder).tracks)
        face += f'<p class="hint">{count} {"person" if count == 1 else "people"}</p>'
    return f"<li>{face}<p>{_links(out, list(present.values()))}</p></li>"


def _links(out: Path, paths: Sequence[Path]) -> str:
    return " ".join(f'<a href="{_url(out, path)}">{path.name}</a>' for path in paths)


def _url(out: Path, path: Path) -> str:
    return quote(os.fsencode(path.relative_to(out).as_posix()))
