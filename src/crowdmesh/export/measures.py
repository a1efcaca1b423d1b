"""The tables and pictures of `crowdmesh measure`."""

import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Pixels
from crowdmesh.errors import InputError
from crowdmesh.export.outputs import write_files
from crowdmesh.export.pictures import encode_png
from crowdmesh.export.table import encode_columns
from crowdmesh.measures import Measures
from crowdmesh.measures.areas import CELL_METRES
from crowdmesh.measures.lines import DIRECTIONS
from crowdmesh.measures.paths import Columns
from crowdmesh.render.curves import draw_over_time, tiled
from crowdmesh.render.heatmap import draw_heatmap
from crowdmesh.render.overhead import Overhead
from crowdmesh.render.palette import person_colours

_TABLES = ("line_totals", "crossings", "area_totals", "occupancy", "dwell", "heatmap")
_NAMES = (*(f"{name}.csv" for name in _TABLES), "crossings.png", "occupancy.png", "heatmap.png")
_RECEIPT = ".crowdmesh-measures"
_OCCUPANCY_TITLES = {
    "count": "people",
    "density_per_m2": "people per sq m",
    "mean_speed_m_s": "speed, m/s",
    "mean_dwell_s": "dwell so far, s",
}
_MOST_CHARTED = 40
_MOST_NAME_LETTERS = 18


def write_measures(measures: Measures, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the tables and pictures in place of any earlier ones. A file that is not as we wrote it is never lost."""
    files = {f"{name}.csv": encode_columns(table) for name in _TABLES if (table := getattr(measures, name))}
    pictures = {"crossings.png": [*_line_charts(measures)], "occupancy.png": [*_area_charts(measures)]}
    files |= {name: encode_png(tiled(charts)) for name, charts in pictures.items() if charts}
    return _replace_own(Path(folder), files | {"heatmap.png": encode_png(_heatmap(measures))})


def is_measure(file: Path) -> bool:
    return file.name in _NAMES and (file.parent / _RECEIPT).is_file()


def _replace_own(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """The receipt lists digests. It is written first, with the old ones too, so that a kill disowns no file."""
    receipt = folder / _RECEIPT
    known = receipt.read_bytes().splitlines() if receipt.is_file() else []
    present = {name: _entry(name, (folder / name).read_bytes()) for name in _NAMES if (folder / name).is_file()}
    ours = {name: entry for name, entry in present.items() if entry in known}
    for name in files:
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(folder / name, "edited, or not made by this command; move it, or write to another folder")
    write_files(folder, {_RECEIPT: b"\n".join([*ours.values(), *map(_entry, files, files.values())])})
    for name in ours.keys() - files.keys():
        (folder / name).unlink()
    return write_files(folder, files)


def _entry(name: str, content: bytes) -> bytes:
    return f"{sha256(content).hexdigest()}  {name}".encode()


def _line_charts(measures: Measures) -> Iterator[list[Pixels]]:
    shot, crossings = measures.video.shots[measures.shot], measures.crossings
    times = measures.video.times[shot.start : shot.stop]
    for name in [*measures.lines][:_MOST_CHARTED]:
        charts = []
        for direction, colour in zip(DIRECTIONS, person_colours(2), strict=True):
            frames = crossings["frame"][(crossings["line"] == name) & (crossings["direction"] == direction)]
            so_far = np.bincount(frames - shot.start, minlength=len(times)).cumsum()
            charts.append(draw_over_time(f"{_short(name)}: {direction.replace('_', ' ')}", times, so_far, colour))
        yield charts


def _area_charts(measures: Measures) -> Iterator[list[Pixels]]:
    table = measures.occupancy
    for name in [*measures.areas][:_MOST_CHARTED]:
        rows = table["area"] == name
        yield [
            draw_over_time(f"{_short(name)}: {title}", table["time_s"][rows], table[column][rows], colour)
            for (column, title), colour in zip(_OCCUPANCY_TITLES.items(), person_colours(4), strict=True)
        ]


def _heatmap(measures: Measures) -> Pixels:
    shapes = []
    for (name, line), row in zip(measures.lines.items(), rows_of(measures.line_totals), strict=True):
        captions = f"{row['left_to_right']:,} left to right, with the arrow", f"{row['right_to_left']:,} right to left"
        shapes.append((_short(name), line, captions))
    for (name, area), row in zip(measures.areas.items(), rows_of(measures.area_totals), strict=True):
        people = f"{row['people']:,} in all; at most {row['top_count']:,} at once"
        shapes.append((_short(name), area, (people, f"{row['mean_density_per_m2']:.2g} per square metre on average")))
    cells = np.c_[measures.heatmap["x_m"], measures.heatmap["y_m"]]
    overhead = Overhead(measures.video, measures.shot, np.vstack([cells, *(shape for _, shape, _ in shapes)]))
    return draw_heatmap(overhead, cells, measures.heatmap["density_per_m2"] * CELL_METRES**2, CELL_METRES, shapes)


def rows_of(table: Columns) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= _MOST_NAME_LETTERS else f"{name[: _MOST_NAME_LETTERS - 3]}..."
