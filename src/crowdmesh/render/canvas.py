"""Lines, shapes and lettering, and the house style of the charts."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Self, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crowdmesh.arrays import Floats, Ints, Pixels

Colour: TypeAlias = Sequence[int] | Pixels
Point: TypeAlias = Floats | Sequence[float]
Points: TypeAlias = Floats | Sequence[Point]

WHITE = (255, 255, 255)
PAPER = (246, 247, 250)
RULE = (222, 226, 233)
MUTED = (112, 121, 137)
INK = (30, 37, 52)


class Canvas:
    """A picture to draw on. Shapes are smooth when `scale` is above 1; lettering always is."""

    def __init__(self, image: Image.Image, scale: int = 1) -> None:
        self._image, self._scale = image, scale
        self._draw = ImageDraw.Draw(image, "RGBA")

    @classmethod
    def blank(cls, width: int, height: int, colour: Colour = WHITE, scale: int = 1) -> Self:
        return cls(Image.new("RGB", (width * scale, height * scale), _rgba(colour)[:3]), scale)

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        return cls(Image.fromarray(pixels))

    @property
    def size(self) -> tuple[int, int]:
        return self._image.width // self._scale, self._image.height // self._scale

    def pixels(self) -> Pixels:
        return np.array(self._image.reduce(self._scale))

    def paste(self, pixels: Pixels, left: int, top: int) -> None:
        self._image.paste(Image.fromarray(pixels), (left, top))

    def line(self, points: Points, colour: Colour, width: float = 1, opacity: float = 1) -> None:
        self._draw.line(self._scaled(points), _rgba(colour, opacity), max(round(width * self._scale), 1))

    def polygon(self, points: Points, colour: Colour, opacity: float = 1) -> None:
        self._draw.polygon(self._scaled(points), _rgba(colour, opacity))

    def box(self, box: Point, colour: Colour, opacity: float = 1) -> None:
        self._draw.rectangle(self._scaled([box]), _rgba(colour, opacity))

    def frame(self, box: Point, colour: Colour) -> None:
        self._draw.rectangle(self._scaled([box]), outline=_rgba(colour), width=self._scale)

    def disc(self, centre: Point, radius: float, colour: Colour, opacity: float = 1) -> None:
        self._draw.circle(self._scaled([centre]), radius * self._scale, _rgba(colour, opacity))

    def text(self, at: Point, text: str, size: int = 14, colour: Colour = INK, anchor: str = "lm") -> None:
        """`anchor` is Pillow's: l, m or r across, then t, m or b down."""
        x, y = self._scaled([at])
        self._draw.text((round(x), round(y)), text, _rgba(colour), _font(size * self._scale), anchor)

    def badge(self, centre: Point, number: int, colour: Colour, size: int = 20) -> None:
        """A person's number on a pill of their colour."""
        width, height = (3 * self._scale * side for side in badge_size(number, size))
        sprite = Image.new("RGBA", (width, height), _rgba(WHITE, 0))
        draw = ImageDraw.Draw(sprite)
        draw.rounded_rectangle((0, 0, width - 1, height - 1), height // 2, _rgba(colour), WHITE, height // 14)
        font = _font(round(height * 0.62))
        draw.text((width / 2, height * 0.51), str(number), INK, font, "mm", stroke_width=height / 90)
        sprite = sprite.reduce(3)
        x, y = self._scaled([centre])
        self._image.paste(sprite, (round(x - sprite.width / 2), round(y - sprite.height / 2)), sprite)

    def _scaled(self, points: Points) -> list[float]:
        # Pillow rounds to 32-bit integers.
        scaled: list[float] = (np.array(points).ravel() * self._scale).clip(-1e6, 1e6).tolist()
        return scaled


def badge_size(number: int, size: int) -> tuple[int, int]:
    return round(size * (0.68 + 0.32 * len(str(number)))), size


def place_badges(
    canvas: Canvas, size: int, choices: Floats, colours: Pixels, keep_clear: Floats, numbers: Ints
) -> None:
    """Number people in order, each at the first of their `choices` (N, K, 2) that is on the canvas and still free.

    No badge covers another, or any of the points `keep_clear` (M, 2).
    """
    bounds = canvas.size
    taken = np.zeros(bounds, bool)
    taken[tuple(keep_clear.clip(0, np.subtract(bounds, 1)).astype(int).T)] = True
    for number, colour, centres in zip(numbers.tolist(), colours, choices, strict=False):
        half = np.array(badge_size(number, size)) / 2 - 1
        for centre in centres:
            x0, y0, x1, y1 = np.concatenate([centre - half, centre + half]).astype(int)
            if min(x0, y0) >= 0 and x1 <= bounds[0] and y1 <= bounds[1] and not taken[x0:x1, y0:y1].any():
                taken[x0:x1, y0:y1] = True
                canvas.badge(centre, number, colour, size)
                break


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 ... (or 0.5, 0.2 ...) that is no less than `least`."""
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)


def ticks(low: float, high: float, step: float) -> Floats:
    """The multiples of `step` from `low` to `high`."""
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _rgba(colour: Colour, opacity: float = 1) -> tuple[int, ...]:
    return (*(int(channel) for channel in colour), round(255 * opacity))
