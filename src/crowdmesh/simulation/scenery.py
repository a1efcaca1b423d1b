"""The town square that a simulated crowd stands in: ground, house fronts and sky, each a function of the ray alone."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.render.floor import Floor, coloured, footprint, grid_lines, sample
from crowdmesh.render.palette import hex_colours

_NOISE_SIZE = 256
_STREET_METRES = 84
_STOREY_METRES = 3.1
_PAVINGS = hex_colours("b0aaa0 beb098 969698 b8a090 c8c4bc")
_BARE_GROUNDS = hex_colours("688446 707074 c4b08a 808c54")
_WALLS = hex_colours("e2d6be ba7c64 d6ba8c c4c6c8 e8e4dc a0acb0 cea084")


@dataclass(frozen=True)
class Scenery:
    pixels: Pixels
    depth: Floats
    ground: Bools

    def enlarged(self, factor: int) -> "Scenery":
        if factor == 1:
            return self
        size = factor * self.depth.shape[1], factor * self.depth.shape[0]
        # Inverse depth is linear across a plane.
        with np.errstate(divide="ignore"):
            depth = 1 / cv2.resize(1 / self.depth, size)
        ground = self.ground.repeat(factor, axis=1).repeat(factor, axis=0)
        return Scenery(np.asarray(cv2.resize(self.pixels, size)), np.asarray(depth), ground)


def paint_scenery(floor: Floor, shadow: Floats, positions: Floats, sun: Floats, rng: np.random.Generator) -> Scenery:
    """A square around the camera and `positions` (N, 3), with its sides along the world's axes."""
    ground_rng, street_rng, sky_rng = rng.spawn(3)
    margins = rng.uniform(8, 35, (2, 2))
    low = positions[:, :2].min(axis=0, initial=0) - margins[0]
    high = positions[:, :2].max(axis=0, initial=0) + margins[1]
    pixels = _ground(floor, shadow, ground_rng)
    ground = (floor.x > low[0]) & (floor.x < high[0]) & (floor.y > low[1]) & (floor.y < high[1]) & (floor.rays[2] < 0)
    depth = floor.depth.copy()
    beyond = np.flatnonzero(~ground.all(axis=1))
    if not len(beyond):
        return Scenery(pixels, depth, ground)

    rows = np.s_[beyond[0] : beyond[-1] + 1]
    east, north, up = (ray[rows] for ray in floor.rays)
    near_x = np.maximum(east / float(low[0]), east / float(high[0]))
    near_y = np.maximum(north / float(low[1]), north / float(high[1]))
    wall_depth = 1 / np.maximum(np.maximum(near_x, near_y), 1e-9)
    faces_x = near_x > near_y
    eye_level = float(floor.world_from_camera.translation[2])
    per_metre = float(np.clip(1.2 * floor.camera.fx / np.abs([low, high]).max(), 3, 20))
    street = _street(per_metre, eye_level, street_rng)
    along = np.where(faces_x, north, east) * wall_depth + faces_x * np.float32(_STREET_METRES / 2)
    down = (len(street) - 1 - (eye_level + up * wall_depth) * per_metre).clip(0, len(street) - 1)
    houses = cv2.remap(
        street, _wrapped(along * per_metre, street.shape[1]), down, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )
    facing_sun = np.where(faces_x, east * float(sun[0]), north * float(sun[1])) < 0
    wall = cv2.cvtColor(houses, cv2.COLOR_RGBA2RGB)
    cv2.copyTo(cv2.convertScaleAbs(wall, alpha=0.82), (~facing_sun).view(np.uint8), wall)
    open_sky = houses[..., 3] < 128
    if (houses[..., 3] < 255).any():
        clear = cv2.cvtColor(255 - houses[..., 3], cv2.COLOR_GRAY2RGB)
        wall = cv2.add(wall, cv2.multiply(_sky(east, north, up, sky_rng), clear, scale=1 / 255))
    cv2.copyTo(wall, (~ground[rows]).view(np.uint8), pixels[rows])
    depth[rows] = np.where(ground[rows], depth[rows], np.where(open_sky, np.inf, wall_depth))
    return Scenery(pixels, depth, ground)


def noise(x: Floats, y: Floats) -> Floats:
    """A smooth random field of unit variance at float32 coordinates (H, W). Its features are 1 to 30 units wide."""
    return sample(_noise_tile(), _wrapped(x, _NOISE_SIZE), _wrapped(y, _NOISE_SIZE))


@cache
def _noise_tile() -> Floats:
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(_NOISE_SIZE), np.fft.fftfreq(_NOISE_SIZE)))
    white = np.random.default_rng(0).normal(size=(_NOISE_SIZE, _NOISE_SIZE))
    field = np.fft.irfft2(np.fft.rfft2(white) / (frequency + 0.015) ** 1.4)
    return np.pad((field - field.mean()) / field.std(), (0, 1), mode="wrap").astype(np.float32)


def _wrapped(values: Floats, size: int) -> Floats:
    wrapped: Floats = values / size
    wrapped -= np.floor(wrapped)
    wrapped *= size
    return wrapped


def _ground(floor: Floor, shadow: Floats, rng: np.random.Generator) -> Pixels:
    paved = rng.random() < 0.65
    colour = rng.choice(_PAVINGS if paved else _BARE_GROUNDS) * rng.uniform(0.85, 1.1)
    slab, shift = rng.uniform(0.5, 1.3), rng.uniform(0, _NOISE_SIZE)
    x, y = floor.x / slab, floor.y / slab
    blur_x, blur_y = footprint(x), footprint(y)
    blur = blur_x + blur_y
    tone = 1 + noise(x * 5 + shift, y * 5) * 0.03 / (1 + blur)
    tone += noise(x * 70, y * 70 + shift) * (0.025 if paved else 0.07) / (1 + 10 * blur)
    if paved:
        tone += noise(np.floor(x) * 37, np.floor(y) * 53) * 0.03 / (1 + 8 * blur)
        tone -= 0.3 * np.maximum(grid_lines(x, blur_x, 0.025), grid_lines(y, blur_y, 0.025))
    tone *= 1 - rng.uniform(0.35, 0.65) * shadow
    levels = np.arange(256)[:, None] / 200
    return coloured(tone * 200, colour * levels ** np.array([1.05, 1.0, 0.88]))


def _sky(east: Floats, north: Floats, up: Floats, rng: np.random.Generator) -> Pixels:
    rise = np.maximum(up, 0)
    reach = 40 / (rise + 0.2)
    clouds = (noise(east * reach + rng.uniform(0, _NOISE_SIZE), north * reach) - 0.2).clip(0, 2)
    blue = rng.uniform(0.3, 1) * np.minimum(0.3 + 1.6 * rise, 1) * (1 - clouds / 2)
    return coloured(blue * 255, np.linspace([240, 242, 244], [104, 158, 226], 256))


def _street(per_metre: float, eye_level: float, rng: np.random.Generator) -> Pixels:
    """A row of house fronts as RGBA, with the ground at the bottom and transparent sky."""
    fewest = 1 + int(np.clip(eye_level / _STOREY_METRES, 0, 12))
    street = np.zeros((int((fewest + 4) * _STOREY_METRES * per_metre), int(_STREET_METRES * per_metre), 4), np.uint8)

    def block(left: float, bottom: float, width: float, height: float, colour: Floats) -> None:
        corner = round(left * per_metre), len(street) - round(bottom * per_metre)
        opposite = round((left + width) * per_metre) - 1, len(street) - round((bottom + height) * per_metre)
        cv2.rectangle(street, corner, opposite, (*colour.tolist(), 255), -1)

    left = 0.0
    while left < _STREET_METRES:
        bays, bay, storeys = int(rng.integers(3, 7)), rng.uniform(2.2, 3.2), fewest + int(rng.integers(0, 4))
        wall, pane = rng.choice(_WALLS) * rng.uniform(0.88, 1.04), bay * rng.uniform(0.36, 0.62)
        width, height = bays * bay, storeys * _STOREY_METRES + 0.8
        block(left, 0, width, height, wall)
        block(left, 0, width, 0.6, wall * 0.72)
        block(left, _STOREY_METRES, width, 0.2, wall * 0.85)
        block(left, height - 0.55, width, 0.55, wall * 0.7)
        block(left, height - 0.35, width, 0.35, wall * 1.05)
        door = rng.integers(bays)
        for (storey, column), gleam in np.ndenumerate(rng.uniform(0.7, 1.4, (storeys, bays))):
            sill = 0.0 if (storey, column) == (0, door) else 1.0
            x, y, tall = left + (column + 0.5) * bay - pane / 2, storey * _STOREY_METRES + sill, 2.6 - sill
            block(x - 0.12, y - 0.12, pane + 0.24, tall + 0.24, wall * 0.4 + 140)
            block(x, y, pane, tall, np.array([74, 90, 106]) * gleam)
            block(x + pane / 2 - 0.04, y, 0.08, tall, wall * 0.4 + 110)
        left += width
    return street
