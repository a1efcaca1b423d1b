"""The town square that a simulated crowd stands in: ground, house fronts and sky, fixed in the world."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.render.floor import Floor, coloured, footprint, grid_lines, sample
from crowdmesh.render.palette import hex_colours

_NOISE_SIZE = 256
_STREET_METRES = 84
_STOREY_METRES = 3.1
_BLUR_LEVELS = 9
_NO_SHADOW = np.float32(0)
_SHADE_TINT = np.array([1.05, 1.0, 0.88])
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


class Square:
    """A square around `places` (N, 3), with its sides along the world's axes. A camera may be anywhere inside it.

    A `filmed` square is paved, and its walls are filtered so that they do not shimmer when the camera moves.
    """

    def __init__(
        self, places: Floats, eye_level: float, focal_px: float, sun: Floats, rng: np.random.Generator,
        filmed: bool = False,
    ) -> None:  # fmt: skip
        ground_rng, self._street_rng, sky_rng = rng.spawn(3)
        margins = rng.uniform(8, 16 if filmed else 35, (2, 2))
        self._low = places[:, :2].min(axis=0, initial=0) - margins[0]
        self._high = places[:, :2].max(axis=0, initial=0) + margins[1]
        self._per_metre = float(np.clip(1.2 * focal_px / np.abs([self._low, self._high]).max(), 3, 20))
        self._eye_level, self._sun, self._filmed = eye_level, sun, filmed
        self._paved = ground_rng.random() < 0.65 or filmed
        self._colour = ground_rng.choice(_PAVINGS if self._paved else _BARE_GROUNDS) * ground_rng.uniform(0.85, 1.1)
        self._slab, self._shift = ground_rng.uniform(0.5, 1.3), ground_rng.uniform(0, _NOISE_SIZE)
        self._shade = ground_rng.uniform(0.35, 0.65)
        self._cloud_shift, self._blue = sky_rng.uniform(0, _NOISE_SIZE), sky_rng.uniform(0.3, 1)

    def paint(self, floor: Floor, shadow: Floats | np.float32 = _NO_SHADOW) -> Scenery:
        low, high = self._low, self._high
        pixels, depth = np.zeros((*floor.depth.shape, 3), np.uint8), floor.depth.copy()
        ground = (floor.x > low[0]) & (floor.x < high[0]) & (floor.y > low[1]) & (floor.y < high[1])
        ground &= floor.rays[2] < 0
        if rows := _rows_around(ground):
            pixels[rows] = self._ground(floor.x[rows], floor.y[rows], np.broadcast_to(shadow, depth.shape)[rows])
        if rows := _rows_around(~ground):
            wall, wall_depth = self._walls(floor, rows)
            cv2.copyTo(wall, (~ground[rows]).view(np.uint8), pixels[rows])
            if self._filmed:
                _soften_foot(pixels[rows], wall, floor, rows, wall_depth)
            depth[rows] = np.where(ground[rows], depth[rows], wall_depth)
        return Scenery(pixels, depth, ground)

    def shaded(self, pixels: Pixels, shadow: Floats) -> Pixels:
        """A copy of what was painted without shadows, with them."""
        shaded, dark = pixels.copy(), np.flatnonzero(shadow > 0.005)
        light = (1 - self._shade * shadow.take(dark))[:, None] ** _SHADE_TINT.astype(np.float32)
        shaded.reshape(-1, 3)[dark] = pixels.reshape(-1, 3).take(dark, axis=0) * light + 0.5
        return shaded

    def _ground(self, x: Floats, y: Floats, shadow: Floats) -> Pixels:
        x, y, shift = x / self._slab, y / self._slab, self._shift
        blur_x, blur_y = footprint(x), footprint(y)
        blur = blur_x + blur_y
        tone = 1 + noise(x * 5 + shift, y * 5) * 0.03 / (1 + blur)
        tone += noise(x * 70, y * 70 + shift) * (0.025 if self._paved else 0.07) / (1 + 10 * blur)
        if self._paved:
            tone += noise(np.floor(x) * 37, np.floor(y) * 53) * 0.03 / (1 + 8 * blur)
            tone -= 0.3 * np.maximum(grid_lines(x, blur_x, 0.025), grid_lines(y, blur_y, 0.025))
        tone *= 1 - self._shade * shadow
        return coloured(tone * 200, self._colour * (np.arange(256)[:, None] / 200) ** _SHADE_TINT)

    def _walls(self, floor: Floor, rows: slice) -> tuple[Pixels, Floats]:
        """The houses and the sky in these rows, as if there were no ground, and their depth."""
        east, north, up = (ray[rows] for ray in floor.rays)
        eye = floor.world_from_camera.translation
        (x, y, eye_level), low, high = eye.tolist(), (self._low - eye[:2]).tolist(), (self._high - eye[:2]).tolist()
        near_x, near_y = np.maximum(east / low[0], east / high[0]), np.maximum(north / low[1], north / high[1])
        depth = 1 / np.maximum(np.maximum(near_x, near_y), 1e-9)
        faces_x = near_x > near_y
        along = np.where(faces_x, north * depth + (y + _STREET_METRES / 2), east * depth + x)
        along *= self._per_metre
        levels, tall, wide, _ = self._street.shape
        down = (tall - 1 - (eye_level + up * depth) * self._per_metre).clip(0, tall - 1)
        if self._filmed:
            down += tall * np.rint(2 * np.log2(footprint(along))).clip(0, levels - 1)
        atlas = self._street.reshape(-1, wide, 4)
        houses = cv2.remap(atlas, _wrapped(along, wide), down, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        facing_sun = np.where(faces_x, east * float(self._sun[0]), north * float(self._sun[1])) < 0
        wall = cv2.cvtColor(houses, cv2.COLOR_RGBA2RGB)
        cv2.copyTo(cv2.convertScaleAbs(wall, alpha=0.82), (~facing_sun).view(np.uint8), wall)
        if (houses[..., 3] < 255).any():
            clear = cv2.cvtColor(255 - houses[..., 3], cv2.COLOR_GRAY2RGB)
            wall = cv2.add(wall, cv2.multiply(self._sky(east, north, up), clear, scale=1 / 255))
        return np.asarray(wall), np.where(houses[..., 3] < 128, np.inf, depth)

    @cached_property
    def _street(self) -> Pixels:
        """(L, H, W, 4): each level is blurred along the street √2 times as far, for walls that are seen aslant."""
        street = _street(self._per_metre, self._eye_level, self._street_rng)
        if not self._filmed:
            return street[None]
        sigmas = 0.5 * np.sqrt(2) ** np.arange(_BLUR_LEVELS)
        return np.stack([cv2.GaussianBlur(street, (0, 0), sigma, sigmaY=0.5) for sigma in sigmas])

    def _sky(self, east: Floats, north: Floats, up: Floats) -> Pixels:
        rise = np.maximum(up, 0)
        reach = 40 / (rise + 0.2)
        clouds = (noise(east * reach + self._cloud_shift, north * reach) - 0.2).clip(0, 2)
        blue = self._blue * np.minimum(0.3 + 1.6 * rise, 1) * (1 - clouds / 2)
        return coloured(blue * 255, np.linspace([240, 242, 244], [104, 158, 226], 256))


def _rows_around(mask: Bools) -> slice | None:
    """The rows in which it is true anywhere, and one more at each end for filters."""
    rows = np.flatnonzero(mask.any(axis=1))
    return slice(max(rows[0] - 1, 0), rows[-1] + 2) if len(rows) else None


def _soften_foot(pixels: Pixels, wall: Pixels, floor: Floor, rows: slice, wall_depth: Floats) -> None:
    """Blend the walls into the first pixels of the ground, so that their foot does not crawl as a staircase would."""
    below = -floor.camera.fy * (float(floor.world_from_camera.translation[2]) / wall_depth + floor.rays[2][rows])
    edge = np.nonzero((below > 0) & (below < 1) & np.isfinite(wall_depth))
    pixels[edge] = wall[edge] + below[edge][:, None] * (pixels[edge].astype(float) - wall[edge])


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
