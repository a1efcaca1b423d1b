"""What the relation network made of a crowd: who resembles whom, and which groups it formed."""

from collections.abc import Sequence

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels, unit
from crowdmesh.geometry.boxes import box_area
from crowdmesh.render.canvas import MUTED, PAPER, Canvas
from crowdmesh.render.floor import coloured
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.palette import colours_of, hex_colours
from crowdmesh.scene.reconstruction import Reconstruction

_MOST_PEOPLE = 24
_GAP, _TITLE, _LABEL = 28, 44, 28
_CELL = 336  # The width of a matrix with its labels. A photo is as wide as two.
_TALLEST_PHOTO = 480
_STOPS = hex_colours("2b2d6e 6f3c97 c2468a f47d5b fdd65c")
_RAMP = np.stack([np.interp(np.linspace(0, 4, 256), range(5), part) for part in _STOPS.T], axis=-1)


def draw_groups(
    reconstruction: Reconstruction, pixels: Pixels | None, embeddings: Floats, hyperedges: Sequence[tuple[Ints, Floats]]
) -> Pixels:
    """The affinity map and each scale's hyperedges, for the largest people from left to right.

    `embeddings` (N, D) are the nodes, whose cosines are the affinity but for nearness. Each item of `hyperedges` is
    one scale: the members (N, k) of the hyperedge that each person seeds, padded with −1, and its collectiveness (N,)
    from 0 to 1.
    """
    largest = np.argsort(-box_area(reconstruction.boxes), kind="stable")[:_MOST_PEOPLE]
    shown = largest[np.argsort(reconstruction.places.position[largest, 0] / reconstruction.places.position[largest, 2])]
    numbers = reconstruction.numbers[shown]
    colours, camera = colours_of(numbers), reconstruction.camera
    photo_width = 2 * _CELL + _GAP
    gain = min(photo_width / camera.width, _TALLEST_PHOTO / camera.height)
    size = max(round(camera.width * gain), 1), max(round(camera.height * gain), 1)
    small = None if pixels is None else _resized(pixels, size)
    overlay, bare = (_resized(draw_overlay(reconstruction, small, numbered), size) for numbered in (True, False))
    chests = camera.resized(*size).project(
        reconstruction.bodies[shown].keypoints()[:, [5, 6, 5, 6, 11, 12]].mean(axis=1)
    )

    nodes = unit(embeddings[shown])
    affinity = nodes @ nodes.T
    least = min(float(affinity.min(initial=1)), 0.99)
    photos = [("People" if len(shown) == len(embeddings) else f"People: the {len(shown)} largest follow", overlay)]
    matrices = [("Affinity", "cosine", least, (affinity - least) / (1 - least))]
    for members, collectiveness in hyperedges:
        belongs = (members[shown, :, None] == shown).any(axis=1)
        title = f"Hyperedges of {members.shape[1]}"
        photos.append((title, _linked(bare, chests, belongs, collectiveness[shown], numbers, colours)))
        matrices.append((title, "collectiveness", 0, np.where(belongs, collectiveness[shown, None], np.nan)))

    photo_rows, matrix_rows = -(-len(photos) // 2), -(-len(matrices) // 4)
    photo_pitch, matrix_pitch = _TITLE + size[1] + 8, _TITLE + _CELL + 52
    page = Canvas.blank(4 * _CELL + 5 * _GAP, photo_rows * photo_pitch + matrix_rows * matrix_pitch + 40)
    for i, (title, photo) in enumerate(photos):
        left, top = _GAP + i % 2 * (photo_width + _GAP), _TITLE + i // 2 * photo_pitch
        page.text((left, top - 18), title, 19)
        page.paste(photo, left, top)
    for i, (title, quantity, low, values) in enumerate(matrices):
        left, top = _GAP + i % 4 * (_CELL + _GAP), _TITLE + photo_rows * photo_pitch + i // 4 * matrix_pitch
        page.text((left, top - 18), title, 19)
        page.paste(_matrix(values, numbers, colours, quantity, low), left, top)
    note = "Each row is the hyperedge that one person seeds, and its filled cells are the members."
    page.text((_GAP, page.size[1] - 20), note, 13, MUTED)
    return page.pixels()


def _resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _linked(photo: Pixels, centres: Floats, belongs: Bools, strength: Floats, numbers: Ints, colours: Pixels) -> Pixels:
    """Lines from each seed to its members and a ring around it, in the colour of its collectiveness."""
    grey = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    height, width = photo.shape[:2]
    canvas = Canvas.blank(width, height, scale=2)
    canvas.paste(_resized((grey * 0.5 + 125).astype(np.uint8), (2 * width, 2 * height)), 0, 0)
    shades = _RAMP[(strength.clip(0, 1) * 255).astype(int)].astype(np.uint8)
    size = 20 if len(centres) <= _MOST_PEOPLE // 2 else 15
    for seed in np.argsort(strength):
        for member in centres[belongs[seed]]:
            # Each line bows to its own right, so that two people's lines to each other both show.
            along, span = np.linspace(0, 1, 17)[:, None], member - centres[seed]
            canvas.line(
                centres[seed] + along * span + 0.5 * along * (1 - along) * span[::-1] * (-1, 1), shades[seed], 2
            )
    for centre, shade, number, colour in zip(centres, shades, numbers, colours, strict=True):
        canvas.disc(centre, 0.5 * size + 4, shade)
        canvas.badge(centre, int(number), colour, size)
    return canvas.pixels()


def _matrix(values: Floats, numbers: Ints, colours: Pixels, quantity: str, low: float) -> Pixels:
    """Cells from 0 to 1, or NaN for none, with people's numbers along two sides and a colour bar from `low` to 1."""
    canvas = Canvas.blank(_CELL, _CELL + 46)
    pitch = (_CELL - _LABEL) // max(len(numbers), 1)
    for (row, column), value in np.ndenumerate(values):
        x, y = _LABEL + column * pitch, _LABEL + row * pitch
        shade = PAPER if np.isnan(value) else _RAMP[int(np.clip(value, 0, 1) * 255)].astype(np.uint8)
        canvas.box((x, y, x + pitch - 2, y + pitch - 2), shade)
    for i, (number, colour) in enumerate(zip(numbers, colours, strict=True)):
        middle = _LABEL + (i + 0.5) * pitch
        for centre in ((_LABEL / 2 - 1, middle), (middle, _LABEL / 2 - 1)):
            canvas.badge(centre, int(number), colour, min(pitch, 20))
    canvas.paste(coloured(np.tile(np.linspace(0, 255, _CELL - _LABEL), (8, 1)), _RAMP), _LABEL, _CELL + 10)
    for x, text, anchor in (
        (_LABEL, f"{low:.2g}", "lm"),
        ((_CELL + _LABEL) / 2, quantity, "mm"),
        (_CELL - 1, "1", "rm"),
    ):
        canvas.text((x, _CELL + 32), text, 13, MUTED, anchor)
    return canvas.pixels()
