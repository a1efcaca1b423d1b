"""A video's `plan.png`."""

from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.export.pictures import encode_png
from crowdmesh.files import replacing
from crowdmesh.geometry.boxes import box_around
from crowdmesh.measures.paths import PathTotals, peopled_shots, steps
from crowdmesh.render.canvas import MUTED, Canvas
from crowdmesh.render.overhead import PAGE_WIDTH, Overhead
from crowdmesh.render.paths import PathsPlan
from crowdmesh.render.plan import LEFT
from crowdmesh.scene.video import VideoReconstruction

_MOST_SHOTS = 16


def write_plan(video: VideoReconstruction, path: Path) -> None:
    """A page for each shot with people, one under the other. Of very many shots, the longest."""
    shots = sorted(peopled_shots(video) or [0], key=lambda index: video.shots[index].start - video.shots[index].stop)
    pages = [_page(video, index) for index in sorted(shots[:_MOST_SHOTS])]
    if left_out := len(shots[_MOST_SHOTS:]):
        footer = Canvas.blank(PAGE_WIDTH, 48)
        footer.text((LEFT, 24), f"Shorter shots that are not drawn: {left_out}. tracks.csv has them all.", 16, MUTED)
        pages.append(footer.pixels())
    with replacing(path) as partial:
        partial.write_bytes(encode_png(np.vstack(pages)))


def _page(video: VideoReconstruction, index: int) -> Pixels:
    """One pass over the paths finds the scale, and a second draws them."""
    shot, totals = video.shots[index], PathTotals(video)
    extent: Floats = np.zeros((0, 2))
    for rows in steps(video, shot):
        totals.add(rows)
        extent = box_around(np.vstack([extent, rows.position[:, :2]])).reshape(2, 2)
    everyone = totals.table()
    people = {name: column[everyone["shot"] == index] for name, column in everyone.items()}
    plan = PathsPlan(Overhead(video, index, extent), people)
    for rows in steps(video, shot):
        plan.add(rows.ids, rows.previous[:, :2], rows.position[:, :2], rows.travelled, rows.inferred)
    return plan.page(totals.start[people["id"], :2], totals.end[people["id"], :2])
