"""`overlay.mp4`: the bodies on the footage."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from crowdmesh.arrays import Pixels
from crowdmesh.errors import InputError
from crowdmesh.export.mp4 import write_mp4
from crowdmesh.footage.frames import Footage
from crowdmesh.footage.shapes import shrunk
from crowdmesh.render.video_overlay import draw_overlays, plain_floors
from crowdmesh.scene.video import VideoReconstruction
from crowdmesh.threads import single_threaded_blas

LONGEST_SIDE = 1280


@single_threaded_blas()
def write_overlay_video(video: VideoReconstruction, footage: Footage | None, path: Path) -> None:
    """Without `footage` the bodies stand on a plain floor."""
    with ThreadPoolExecutor(1) as reader:
        backdrops = _read_ahead(_floors(video) if footage is None else _frames(video, footage), reader)
        first = next(backdrops)
        size = first.shape[1], first.shape[0]
        write_mp4(draw_overlays(video, chain([first], backdrops), size), video.times, path)


def _floors(video: VideoReconstruction) -> Iterator[Pixels]:
    camera = video.shots[0].camera
    return plain_floors(video, shrunk((camera.width, camera.height), LONGEST_SIDE))


def _frames(video: VideoReconstruction, footage: Footage) -> Iterator[Pixels]:
    start = video.first_frame - footage.first_frame
    if start < 0 or start + len(video.times) > len(footage.times):
        raise InputError(footage.name, "does not have the frames of this result")
    return (frame.pixels(LONGEST_SIDE) for frame in footage.frames(start, start + len(video.times)))


def _read_ahead(pictures: Iterator[Pixels], reader: ThreadPoolExecutor) -> Iterator[Pixels]:
    coming = reader.submit(next, pictures, None)
    while (picture := coming.result()) is not None:
        coming = reader.submit(next, pictures, None)
        yield picture
