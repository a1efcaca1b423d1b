"""`crowdmesh measure`"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdmesh.cli.console import say, show_table
from crowdmesh.cli.options import option
from crowdmesh.errors import InputError

_LINE_HEADINGS = {
    "line": "Line",
    "left_to_right": "Left to right",
    "right_to_left": "Right to left",
    "people": "People",
    "per_minute": "A minute",
    "mean_speed_m_s": "Speed, m/s",
}
_AREA_HEADINGS = {
    "area": "Area",
    "size_m2": "Size, m²",
    "people": "People",
    "top_count": "Most at once",
    "mean_density_per_m2": "Mean per m²",
    "mean_speed_m_s": "Speed, m/s",
    "mean_dwell_s": "Dwell, s",
}


def measure(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A video's result folder, or its video.npz.")],
    line: Annotated[
        list[str] | None, option(None, "X0,Y0,X1,Y1|FILE", "A line to count crossings of; may be repeated.")
    ] = None,
    area: Annotated[
        list[str] | None, option(None, "FILE|X0,Y0,X1,Y1", "A CSV file of corners x,y, or a rectangle; likewise.")
    ] = None,
    out: Annotated[Path | None, option(None, "OUT", "The folder; by default RESULT/measures.", "--out", "-o")] = None,
    shot: Annotated[int | None, option(None, "N", "The shot to measure, if the video has cuts.")] = None,
    margin: Annotated[
        float, typer.Option(metavar="METRES", help="Crossings to and fro cancel while someone stays this near a line.")
    ] = 0.3,
) -> None:
    """Count people across lines and in areas of a video, and draw a heat map.

    Lines and areas are in metres in the world frame, as plan.png shows it.
    """
    from crowdmesh import measures
    from crowdmesh.export.measures import write_measures
    from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

    if result.is_dir() and not (result / VIDEO_FILE).exists():
        inner = min(result.glob(f"*/{VIDEO_FILE}"), default=None)
        hint = f"give one video's folder, such as {inner.parent}" if inner else "measures need a video's result"
        raise InputError(result, f"has no {VIDEO_FILE}; {hint}")
    video = read_video(result)
    found = measures.measure(video, line, area, shot, margin)
    name = "measures" if len(video.shots) == 1 else f"measures-shot-{found.shot}"
    out = out or (result if result.is_dir() else result.parent) / name
    files = write_measures(found, out)

    chosen, people = video.shots[found.shot], sum(track.shot == found.shot for track in video.tracks.values())
    span = f"from {video.times[chosen.start]:.1f} to {video.times[chosen.stop - 1]:.1f} s"
    say(f"{result}: {people:,} {'person' if people == 1 else 'people'} {span}")
    if found.lines:
        _show(found.line_totals, _LINE_HEADINGS)
        say("Left and right are as seen from a line's first point, looking at its second.")
    if found.areas:
        _show(found.area_totals, _AREA_HEADINGS)
    say(f"-> {out}: {', '.join(file.name for file in files)}")


def _show(table: Mapping[str, Any], headings: Mapping[str, str]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:,.1f}" if value >= 100 else f"{value:.3g}"
        return str(value)

    show_table([*headings.values()], zip(*([*map(cell, table[name].tolist())] for name in headings), strict=True))
