"""Training crops: people turned, cut, covered and boxed as a detector would box them, and boxes that hold nobody."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels
from crowdmesh.body.skeleton import body_size, keypoint_pair
from crowdmesh.geometry.boxes import box_area, box_around, box_intersection
from crowdmesh.perception.person.crops import PATCH_PX, Crop
from crowdmesh.perception.person.heads import CELLS, MIRRORED_POINTS, POINTS
from crowdmesh.photo import open_photo
from crowdmesh.scene.records import Rows
from crowdmesh.training.person.people import HIDDEN, ROUGH, UNKNOWN, UNLABELLED, VISIBLE, Person

_CACHE_BYTES = 4 * 2**30
_LONGEST_SIDE = 2048
_LIMB_ENDS = np.array([keypoint_pair(part) for part in ("wrist", "elbow", "ankle", "knee")]).T.reshape(4, 2)
_RING = np.stack([np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)], axis=1)
_MATERIALS = np.array([(75, 66, 56), (60, 60, 58), (80, 118, 105), (190, 186, 176), (140, 134, 122), (160, 128, 62)])
"""Two bronzes, verdigris, marble, stone and gilt."""
_UPRIGHT = np.radians(25)
"""What someone rests on is not asked of a crop that is turned further."""


@dataclass(frozen=True)
class Samples(Rows):
    """Lengths are in patches, from the middle of the crop. NaN and −1 mean that a label is unknown."""

    grid: Ints
    """(N, 2): columns and rows."""
    patches: Pixels
    centres: Floats
    marks: Floats
    points: Floats
    placed: Bools
    visible: Floats
    depths: Floats
    size: Floats
    """(N,): the square root of the body's area, as COCO's keypoint similarity takes it."""
    silhouette: Floats
    is_person: Floats
    age: Ints
    build: Floats
    rest: Ints
    up: Floats
    """(N, 2): which way was up in the photo."""


@dataclass
class _Canvas:
    """One crop while it is made. Its points are in the turned photo's pixels."""

    crop: Crop
    pixels: Any
    silhouette: Any
    covered: Any

    def to_pixels(self, transform: Floats) -> Floats:
        """An affine map (2, 3) into the turned photo, carried on to the crop's pixels."""
        shifted: Floats = transform - np.c_[np.zeros((2, 2)), self.crop.region[:2]]
        return shifted * (PATCH_PX / self.crop.patch)[:, None]

    def mask(self, polygons: Sequence[Floats], transform: Floats) -> Any:
        mask, to_pixels = np.zeros(self.crop.size[::-1], np.uint8), self.to_pixels(transform)
        for polygon in polygons:
            cv2.fillPoly(mask, [((_mapped(to_pixels, polygon) - 0.5) * 4).astype(np.int32)], 255, cv2.LINE_AA, 2)
        return mask

    def paste(self, pixels: Pixels, mask: Pixels) -> None:
        share = mask * np.float32(1 / 255)
        self.pixels = cv2.blendLinear(pixels, self.pixels, share, 1 - share)
        self.covered = cv2.max(self.covered, mask)

    def cast_statue(self, rng: np.random.Generator) -> None:
        """Keep the person's shading, but make them all of one material."""
        light = np.log(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY) + np.float32(12))
        relief = light - cv2.GaussianBlur(light, (0, 0), rng.uniform(3, 10))
        material = _MATERIALS[rng.integers(len(_MATERIALS))] * rng.uniform(0.75, 1.25) + rng.normal(0, 4, 3)
        cast = np.exp(np.tanh(relief) * rng.uniform(40, 110) / material.mean())[..., None] * material
        share = self.silhouette * np.float32(1 / 255)
        self.pixels = cv2.blendLinear(cast.clip(0, 255).astype(np.uint8), self.pixels, share, 1 - share)

    def at(self, picture: Pixels, points: Floats) -> Pixels:
        x, y = ((points - self.crop.region[:2]) * PATCH_PX / self.crop.patch).T.astype(int)
        values: Pixels = picture[y.clip(0, len(picture) - 1), x.clip(0, picture.shape[1] - 1)]
        return values


class Sampler:
    def __init__(self, people: Sequence[Person], weights: Floats) -> None:
        self._people, self._weights = people, weights
        self._sizes = np.array([person.size for person in people])
        self._outlined = [person for person in people if person.polygons and person.size > 80]
        typical = 3 * np.mean([min(person.photo_pixels, _LONGEST_SIDE**2) for person in people])
        self._photo: Callable[[Path], tuple[Pixels, float]] = lru_cache(int(_CACHE_BYTES / typical))(_read)

    def draw(self, count: int, tokens: int, rng: np.random.Generator, strength: float = 1.0) -> Samples:
        """Many tokens go mostly to people with the pixels to fill them. `strength` is how often to turn and cover."""
        chances = self._weights * np.minimum(self._sizes / (PATCH_PX * tokens**0.5), 1)
        picks = rng.choice(len(chances), count, p=chances / chances.sum())
        rows = [self._sample(self._people[pick], tokens, rng, strength) for pick in picks]
        return Samples(*map(np.array, zip(*rows, strict=True)))

    def _sample(self, person: Person, tokens: int, rng: np.random.Generator, strength: float) -> tuple[Any, ...]:
        angle, mirrored = _random_angle(rng) if rng.random() < strength else 0.0, rng.random() < 0.5
        turn, order = _turn(angle, mirrored), MIRRORED_POINTS if mirrored else np.arange(POINTS)
        points, flags = _mapped(turn, person.points)[order], person.flags[order]
        placed, outline = (flags > UNLABELLED) & (flags < UNKNOWN), _mapped(turn, _outline(person))
        whole = box_around(_mapped(turn, person.box.reshape(2, 2)) if angle % (np.pi / 2) == 0 else outline)
        box, is_person, cut = whole, person.is_person, None
        if is_person and rng.random() < 0.04 and (limb := _limb_box(points, flags, person.size, rng)) is not None:
            box, is_person = limb, False
            cut = _cut_beside(box, rng) if rng.random() < 0.5 else None
        elif is_person and rng.random() < 0.09 and (head := _head_box(points, placed, whole, rng)) is not None:
            box, cut = head, np.array([-1, 0, 1, 1]) * 4 * person.size + head[[0, 3, 2, 3]]
        elif is_person and rng.random() < 0.2 * strength:
            box, cut = _cut_short(whole, outline, points, flags == VISIBLE, rng)

        other, taken = None, np.zeros((0, 2))
        if is_person and self._outlined and rng.random() < 0.22 * strength:
            other = self._beside(whole, angle, rng)
        rivals = [(each, turn) for each in person.companions if each is not person and _overlap(each, person) > 0.1]
        if (rivals or other) and rng.random() < 0.55:
            marked = [other, *rivals] if other else rivals
            taken = np.vstack([_seen_points(*each) for each in marked])
            if is_person and cut is None and rng.random() < 0.5:  # A detector often gives two entwined people one box.
                both = box_around(np.vstack([box.reshape(2, 2), _seen_points(*marked[0])]))
                box = box + (both - box).clip(-0.4 * person.size, 0.4 * person.size) * rng.uniform(0.4, 1)
        elif is_person and not rivals and not other and (flags == VISIBLE).any() and rng.random() < 0.03:
            taken, is_person = points[flags == VISIBLE], False
        taken = taken + rng.normal(0, 0.015 * person.size, taken.shape)
        box = _jittered(box, rng)

        crop = Crop.around(box, tokens)
        canvas = _Canvas(crop, None, None, np.zeros(crop.size[::-1], np.uint8))
        canvas.pixels, canvas.silhouette = self._warped(person, turn, canvas), canvas.mask(person.polygons, turn)
        if is_person and person.polygons and min(person.size, 2 * tokens) > 140 and rng.random() < 0.05:
            canvas.cast_statue(rng)
            is_person = False
        if other:
            self._paste_person(canvas, *other, points[flags == VISIBLE], rng)
        if rng.random() < 0.25 * strength:
            centre, radii = rng.uniform(box[:2], box[2:]), rng.uniform(0.06, 0.25, 2) * box_area(box) ** 0.5
            self._paste_thing(canvas, centre + _RING * radii * rng.uniform(0.7, 1.3, (len(_RING), 1)), rng)
        if cut is not None:
            self._cover(canvas, cut, whole, rng)

        local = crop.from_photo(points)
        shown = (abs(local) < (crop.columns / 2, crop.rows / 2)).all(axis=1) & (canvas.at(canvas.covered, points) < 128)
        visible = np.where((flags >= ROUGH) & (shown | ~placed), np.nan, (flags == VISIBLE) & shown)
        cells = cv2.resize(
            cv2.subtract(canvas.silhouette, canvas.covered),
            (crop.columns * CELLS, crop.rows * CELLS),
            interpolation=cv2.INTER_AREA,
        )
        patch_px, upright = crop.patch.prod() ** 0.5, abs(angle) < _UPRIGHT
        return (
            (crop.columns, crop.rows),
            crop.patches(_degraded(canvas.pixels, rng)),
            crop.centres,
            crop.marks(box, taken),
            local,
            placed & is_person,
            visible if is_person else np.full(POINTS, np.nan),
            person.depths[order] / patch_px if is_person else np.full(POINTS, np.nan),
            body_size(box) / patch_px,
            crop.patches(np.asarray(cells), CELLS) / np.float32(255 if person.polygons and is_person else np.nan),
            float(is_person),
            person.age if is_person else -1,
            person.build if is_person else np.nan,
            person.rest if is_person and upright else -1,
            -turn[:, 1],
        )

    def _warped(self, person: Person, transform: Floats, canvas: _Canvas) -> Pixels:
        """The person's photo under an affine map, without aliasing."""
        pixels, scale = self._photo(person.photo)
        forward, size = canvas.to_pixels(transform) / (scale, scale, 1), canvas.crop.size
        step = abs(np.linalg.det(forward[:, :2])) ** -0.5
        finer = min(round(step + 0.2), 4) or 1
        forward *= finer
        forward[:, 2] += forward[:, :2].sum(axis=1) / 2 - 0.5
        kind = cv2.INTER_CUBIC if step < 0.7 else cv2.INTER_LINEAR
        warped = cv2.warpAffine(pixels, forward, (size[0] * finer, size[1] * finer), flags=kind)
        return np.asarray(cv2.resize(warped, size, interpolation=cv2.INTER_AREA))

    def _beside(self, box: Floats, angle: float, rng: np.random.Generator) -> tuple[Person, Floats]:
        """Someone else, and the map that sets them across the box."""
        other = self._outlined[rng.integers(len(self._outlined))]
        sides = box[2:] - box[:2]
        transform = _turn(angle + rng.normal(0, 0.15), rng.random() < 0.5) * sides.max() / other.size
        transform *= rng.uniform(0.8, 1.25)
        aside = rng.choice([-1, 1]) * rng.uniform(0.15, 0.7) * sides[0], rng.normal(0.05, 0.12) * sides[1]
        transform[:, 2] = (box[:2] + box[2:]) / 2 + aside - _mapped(transform, (other.box[:2] + other.box[2:]) / 2)
        return other, transform

    def _paste_person(
        self, canvas: _Canvas, other: Person, transform: Floats, seen: Floats, rng: np.random.Generator
    ) -> None:
        """In front, unless that would hide most of the keypoints `seen`; or behind."""
        mask = canvas.mask(other.polygons, transform)
        hides_most = np.sum(canvas.at(mask, seen) > 128) > 0.6 * len(seen)
        if canvas.silhouette.any() and (hides_most or rng.random() < 0.4):
            mask = cv2.subtract(mask, canvas.silhouette)
        elif hides_most:
            return
        canvas.paste(self._warped(other, transform, canvas), mask)

    def _paste_thing(self, canvas: _Canvas, polygon: Floats, rng: np.random.Generator) -> None:
        """A piece from the side of some photo, where its people seldom are."""
        pixels, _ = self._photo(self._people[int(rng.integers(len(self._people)))].photo)
        height, width = (max(1, int(side * rng.uniform(0.1, 0.35))) for side in pixels.shape[:2])
        top, left = rng.integers(len(pixels) - height + 1), rng.choice([0, pixels.shape[1] - width])
        piece = cv2.resize(pixels[top : top + height, left : left + width], canvas.crop.size)
        canvas.paste(np.asarray(piece), canvas.mask([polygon], np.eye(2, 3)))

    def _cover(self, canvas: _Canvas, cut: Floats, whole: Floats, rng: np.random.Generator) -> None:
        """Hide the box `cut` by the photo's edge, by a thing, or by people in front."""
        corners, kind = cut[[[0, 1], [2, 1], [2, 3], [0, 3]]], rng.random()
        below = cut[1] > whole[1] and cut[0] < whole[0] and cut[2] > whole[2]
        if kind < 0.4 and below and self._outlined:
            for side in (-1, 1):
                other, transform = self._beside(whole, 0, rng)
                top = _mapped(transform, other.polygons[0])
                wanted = (whole[0] + whole[2]) / 2 + side * rng.uniform(0.1, 0.4) * (whole[2] - whole[0])
                transform[:, 2] += (wanted, cut[1] - rng.uniform(0, 0.1) * (whole[3] - whole[1])) - top[
                    top[:, 1].argmin()
                ]
                canvas.paste(self._warped(other, transform, canvas), canvas.mask(other.polygons, transform))
        elif kind < 0.62:
            self._paste_thing(canvas, corners, rng)
        else:
            canvas.paste(np.zeros_like(canvas.pixels), canvas.mask([corners], np.eye(2, 3)))


def _read(path: Path) -> tuple[Pixels, float]:
    photo = open_photo(path)
    pixels = photo.overview(_LONGEST_SIDE)
    return pixels, pixels.shape[1] / photo.width


def _random_angle(rng: np.random.Generator) -> float:
    angles = [0, rng.normal(0, 0.3), rng.uniform(-np.pi, np.pi), rng.choice([-1, 1, 2]) * np.pi / 2]
    return float(rng.choice(angles, p=[0.42, 0.44, 0.08, 0.06]))


def _turn(angle: float, mirrored: bool) -> Floats:
    cos, sin, flip = np.cos(angle), np.sin(angle), -1 if mirrored else 1
    return np.array([[flip * cos, -sin, 0], [flip * sin, cos, 0]])


def _mapped(transform: Floats, points: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def _seen_points(person: Person, transform: Floats) -> Floats:
    return _mapped(transform, person.points[person.flags == VISIBLE])


def _overlap(other: Person, person: Person) -> float:
    return float(box_intersection(other.box, person.box) / box_area(person.box))


def _outline(person: Person) -> Floats:
    """Points whose box is about the person's under any turn."""
    low, high = person.box.reshape(2, 2)
    seen = person.points[(person.flags > UNLABELLED) & (person.flags < UNKNOWN)]
    flesh = (seen[:, None] + _RING[::2] * 0.05 * person.size).reshape(-1, 2)
    rest = person.polygons or [(low + high + _RING * (high - low)) / 2]
    return np.vstack([flesh.clip(low, high), *rest])


def _jittered(box: Floats, rng: np.random.Generator) -> Floats:
    box = np.r_[box[:2], np.maximum(box[2:], box[:2] + 2)]
    sides = np.tile(box[2:] - box[:2], 2)
    error = rng.normal(size=4).clip(-2, 2) * rng.choice([0.025, 0.07, 0.12], p=[0.5, 0.35, 0.15])
    jittered: Floats = box + sides * error
    return jittered


def _cut_short(
    box: Floats, outline: Floats, points: Floats, visible: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats | None]:
    """The box of what is left when one side of a person is cut off, and the box of what hides the rest."""
    side = rng.choice(4, p=[0.09, 0.06, 0.09, 0.76])
    extent = box[2:] - box[:2]
    kept = box.copy()
    kept[side] = box[side - 2] + (box[side] - box[side - 2]) * rng.uniform(0.17 if side == 3 else 0.45, 0.85)
    left = visible & ((points >= kept[:2]) & (points <= kept[2:])).all(axis=1)
    within = ((outline >= kept[:2]) & (outline <= kept[2:])).all(axis=1)
    if left.sum() < 3 or within.sum() < 3:
        return box, None
    across = [1 - side % 2, 3 - side % 2]
    kept[across] = box_around(outline[within])[across]
    cover = box + np.r_[-extent, extent]
    cover[side - 2] = kept[side]
    return kept, cover


def _head_box(points: Floats, placed: Bools, whole: Floats, rng: np.random.Generator) -> Floats | None:
    """Around the head and perhaps the shoulders of someone upright: all that shows in a sea of heads."""
    if placed[:5].sum() < 2 or not placed[5:7].all():
        return None
    face, shoulders = points[:5][placed[:5]].mean(axis=0), points[5:7].mean(axis=0)
    neck = shoulders[1] - face[1]
    if neck < max(7, 1.5 * abs(shoulders[0] - face[0])):
        return None
    box = np.tile(face, 2) + neck * rng.uniform((-0.9, -0.75, 0.4, 0.5), (-0.4, -0.55, 0.9, 1.5))
    box = box.clip(np.tile(whole[:2], 2), np.tile(whole[2:], 2))
    return box if (box[2:] - box[:2]).min() > neck / 2 else None


def _limb_box(points: Floats, flags: Ints, size: float, rng: np.random.Generator) -> Floats | None:
    """Around a hand or a foot and some of its limb, if that is clear of the head."""
    end, middle = _LIMB_ENDS[rng.integers(len(_LIMB_ENDS))]
    if flags[end] != VISIBLE or flags[middle] not in (HIDDEN, VISIBLE):
        return None
    limb = points[end] - points[middle]
    reach = max(float(np.linalg.norm(limb)) * 0.3, 0.05 * size)
    box = box_around(points[end] + np.outer([0.5, -rng.uniform(0, 1.2)], limb)) + reach * np.array([-1, -1, 1, 1])
    head = points[:7][(flags[:7] > UNLABELLED) & (flags[:7] < UNKNOWN)]
    return None if reach < 6 or ((head > box[:2]) & (head < box[2:])).all(axis=1).any() else box


def _cut_beside(box: Floats, rng: np.random.Generator) -> Floats:
    side, extent = rng.integers(4), box[2:] - box[:2]
    cover: Floats = box + np.r_[-extent, extent]
    cover[side - 2] = box[side]
    return cover


def _degraded(pixels: Any, rng: np.random.Generator) -> Pixels:
    """Other light and colours, and sometimes the few pixels of someone far off."""
    if rng.random() < 0.15:
        size = pixels.shape[1::-1]
        shrink = min(1, np.exp(rng.uniform(np.log(20), np.log(80))) / np.prod(size) ** 0.5)
        small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        small = cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])[1], 1)
        pixels = cv2.resize(np.asarray(small), size, interpolation=cv2.INTER_CUBIC)
    saturation = 0 if rng.random() < 0.05 else rng.uniform(0.6, 1.3)
    colours = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(-0.03, 0.2) + rng.normal(0, 0.05, 3))
    return np.asarray(cv2.transform(pixels, colours))
