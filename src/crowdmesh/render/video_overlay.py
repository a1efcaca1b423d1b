"""The bodies on a video's frames, with their numbers and short trails."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, pairwise

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.canvas import PAPER, Canvas, Colour, Point, badge_size, place_badges
from crowdmesh.render.floor import coloured, footprint, grid_lines, see_floor
from crowdmesh.render.palette import colours_of
from crowdmesh.render.shading import composite
from crowdmesh.render.sprites import Sprite, sprites
from crowdmesh.scene.video import VideoReconstruction

_INFERRED_OPACITY = 0.4
_TRAIL_POINTS, _TRAIL_STEP_SECONDS = 10, 0.2
_BADGES_PER_SIDE, _SMALLEST_BADGE = 56, 16
_BADGE_SHIFTS = np.array([(0, 0), (0, -1), (0, -2)])
_FLOOR_TABLE = np.array(PAPER) - np.arange(256)[:, None] * (0.78, 0.72, 0.6)
_SUBPIXEL_BITS = 4


def draw_overlays(video: VideoReconstruction, backdrops: Iterable[Pixels], size: tuple[int, int]) -> Iterator[Pixels]:
    """Each frame, drawn on a copy of its backdrop, whose width and height are `size`."""
    pictures, trails = iter(backdrops), _Trails()
    for frames, motion in zip(pairwise([*video.chunk_starts.tolist(), len(video.times)]), video.chunks, strict=True):
        camera = video.shot_at(frames[0]).camera.resized(*size)
        motion = motion[np.lexsort((-np.linalg.norm(motion.bodies.pelvis, axis=1), motion.frames))]
        colours, places = colours_of(motion.ids), video.to_world(motion.frames, motion.places.position)
        layers = sprites(motion.bodies, colours, np.where(motion.inferred, _INFERRED_OPACITY, 1), camera)
        for frame in range(*frames):
            pixels, rows = next(pictures).copy(), slice(*np.searchsorted(motion.frames, [frame, frame + 1]))
            trails.extend(float(video.times[frame]), motion.ids[rows], places[rows])
            trails.draw(pixels, colours[rows], camera, video.world_from_camera[frame])
            _draw_people(pixels, motion.ids[rows], colours[rows], layers)
            yield pixels


def plain_floors(video: VideoReconstruction, size: tuple[int, int]) -> Iterator[Pixels]:
    """For each frame, the ground with a metre grid."""
    for shot in video.shots:
        poses = shot.plan_from_world.as_matrix() @ video.world_from_camera[shot.start : shot.stop]
        if shot.calibration.ground is None:
            yield from [Canvas.blank(*size, PAPER).pixels()] * len(poses)
        elif shot.camera_motion == "fixed":
            yield from [_floor(shot.camera.resized(*size), poses[0])] * len(poses)
        else:
            half = shot.camera.resized(*(side // 2 + 2 for side in size))
            yield from (np.asarray(cv2.resize(_floor(half, pose), size), np.uint8) for pose in poses)


def _floor(camera: Camera, plan_from_camera: Floats) -> Pixels:
    floor = see_floor(camera, RigidTransform.from_matrix(plan_from_camera))
    lines = [grid_lines(value, blur, 1.3 * blur) for value in (floor.x, floor.y) for blur in [footprint(value)]]
    near = 1 / (1 + floor.depth / (40 * abs(float(plan_from_camera[2, 3])) + 1))
    return coloured(near * (28 + 44 * np.maximum(*lines)), _FLOOR_TABLE)


def _draw_people(pixels: Pixels, ids: Ints, colours: Pixels, layers: Iterator[Sprite | None]) -> None:
    """The next of `layers` for each of `ids`, who come from far to near; and then their numbers."""
    canvas, badge = _Stamped(pixels), max(max(pixels.shape) // _BADGES_PER_SIDE, _SMALLEST_BADGE)
    above = np.full((len(ids), 2), np.nan)
    for row, sprite in enumerate(islice(layers, len(ids))):
        if sprite:
            composite(pixels, sprite.layer, sprite.left, sprite.top)
            above[row] = sprite.crown[0], sprite.top - 0.6 * badge
    # Whoever came first keeps their place, so that numbers do not jump about.
    order, margin = np.argsort(ids), np.array([badge, badge / 2])
    order = order[np.isfinite(above[order, 0])]
    choices = above[order].clip(margin, canvas.size - margin)[:, None] + badge * _BADGE_SHIFTS
    place_badges(canvas, badge, choices, colours[order], np.zeros((0, 2)), ids[order])


class _Trails:
    """Where the people of the latest frame have been, in the world frame."""

    def __init__(self) -> None:
        self._paths: dict[int, deque[Floats]] = {}
        self._step = -1

    def extend(self, time: float, ids: Ints, places: Floats) -> None:
        """The last point of a path follows the person. A few times a second, it is left behind."""
        before, self._step, paths = self._step, int(time / _TRAIL_STEP_SECONDS), {}
        for person, place in zip(ids.tolist(), places, strict=True):
            path = paths[person] = self._paths.get(person) or deque([place] * _TRAIL_POINTS, _TRAIL_POINTS)
            if self._step == before:
                path.pop()
            path.append(place)
        self._paths = paths

    def draw(self, pixels: Pixels, colours: Pixels, camera: Camera, world_from_camera: Floats) -> None:
        paths = np.reshape(list(self._paths.values()), (-1, _TRAIL_POINTS, 3))
        paths = (paths - world_from_camera[:3, 3]) @ world_from_camera[:3, :3]
        lines = ((camera.project(paths) - 0.5).clip(-3e4, 3e4) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for line, ahead, colour in zip(lines, paths[..., 2] > 0, colours.tolist(), strict=True):
            cv2.polylines(pixels, [line[ahead]], False, colour, 2, cv2.LINE_AA, _SUBPIXEL_BITS)


class _Stamped(Canvas):
    """A canvas for badges alone. It stamps them on an array, and letters each only once."""

    def __init__(self, pixels: Pixels) -> None:
        self._pixels = pixels

    @property
    def size(self) -> tuple[int, int]:
        return self._pixels.shape[1], self._pixels.shape[0]

    def badge(self, centre: Point, number: int, colour: Colour, size: int = 20) -> None:
        stamp = _stamp(number, tuple(colour), size)
        sides = np.array(stamp.shape[1::-1])
        composite(self._pixels, stamp, *np.rint(centre - sides / 2).clip(0, self.size - sides).astype(int).tolist())


@lru_cache(4096)
def _stamp(number: int, colour: Colour, size: int) -> Pixels:
    canvas = Canvas(Image.new("RGBA", badge_size(number, size)))
    canvas.badge(np.divide(canvas.size, 2), number, colour, size)
    return canvas.pixels()
