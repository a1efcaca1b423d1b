"""`index.html`: a card for each result of a batch. Its links are relative, so it needs no server."""

import html
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from crowdmesh.export.outputs import OUTPUT_FILES
from crowdmesh.export.pages import encode_page
from crowdmesh.scene.storage import read_scene, valid_text


def result_name(out: Path, folder: Path) -> str:
    """What tells a result from the others of its batch."""
    return valid_text(folder.relative_to(out).as_posix())


def encode_index(out: Path, folders: Sequence[Path], tables: Sequence[Path]) -> bytes:
    """The page for `out`, with the results in `folders` and links to the `tables` of the whole batch."""
    title = f"{len(folders)} {'photo' if len(folders) == 1 else 'photos'}"
    cards = "\n".join(_card(out, folder) for folder in folders)
    heading = f'<span class="brand">crowdmesh</span><h1>{title}</h1>{_links(out, tables)}'
    return encode_page(title, f'<div class="index">{heading}<ul>\n{cards}\n</ul></div>', "img-src 'self' file: data:")


def _card(out: Path, folder: Path) -> str:
    present = {output: folder / name for output, name in OUTPUT_FILES.items() if (folder / name).is_file()}
    face = f"<h2>{html.escape(result_name(out, folder))}</h2>"
    if picture := present.pop("overlay", None) or present.get("plan"):
        face = f'<img loading="lazy" alt="" src="{_url(out, picture)}">{face}'
    if page := present.pop("viewer", None) or picture:
        face = f'<a href="{_url(out, page)}">{face}</a>'
    if "scene" in present:
        count = len(read_scene(present["scene"]).bodies)
        face += f'<p class="hint">{count} {"person" if count == 1 else "people"}</p>'
    return f"<li>{face}<p>{_links(out, list(present.values()))}</p></li>"


def _links(out: Path, paths: Sequence[Path]) -> str:
    return " ".join(f'<a href="{_url(out, path)}">{path.name}</a>' for path in paths)


def _url(out: Path, path: Path) -> str:
    return quote(os.fsencode(path.relative_to(out).as_posix()))
