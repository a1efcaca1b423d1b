"""What simulated people look like. Skin, hair, face and clothes are painted on the mannequin at rest."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS
from crowdmesh.render.palette import hex_colours
from crowdmesh.scene.records import Rows
from crowdmesh.simulation.scenery import noise


class Part(IntEnum):
    SKIN = 0
    HAIR = 1
    TOP = 2
    TRIM = 3
    TROUSERS = 4
    SHOES = 5
    SOLES = 6


_SKINS = hex_colours("f0c8ae e6b496 dba582 c8906a a8704c 80523a 60402e")
_HAIRS = hex_colours("1c1816 241c18 3a281c 543822 7c5630 b8945c 74401f a8a4a0")
_TOPS = hex_colours(
    "eeeeea 26282e 2c3c64 b8302c 3c70b4 3c7850 e0b030 8c9098 d86c2c 9cbcdc 742c40 d8c8a8 dc8ca4 2c8c94 5c6440"
)
_TROUSERS = hex_colours("2c3c5c 46628c 222428 222428 54565c b4a07c 6c8cb0 4c5238 5c4434 d8d4c8")
_SHOES = hex_colours("1c1c1e 1c1c1e e8e8e4 50341e 70747c 283454")
_THICKNESS = np.array([0, 0.006, 0.007, 0.007, 0.006, 0.004, 0])  # Of each part, in standing heights.
_CREASES = np.array([0.012, 0.1, 0.035, 0.035, 0.055, 0.03, 0], np.float32)
# Soft ellipses on the left half of the face: centre from the bridge of the nose, radii, colour and opacity.
_FEATURES = [
    ((0.018, 0.001), (0.016, 0.010), (70, 40, 36), 0.25),
    ((0.018, 0.0), (0.0095, 0.0036), (232, 226, 220), 0.8),
    ((0.018, 0.0), (0.0046, 0.0044), (30, 22, 20), 1.0),
    ((0.018, 0.0034), (0.011, 0.0016), (30, 22, 20), 0.8),
    ((0.020, 0.0115), (0.013, 0.0026), (44, 30, 24), 0.85),
    ((0.005, -0.026), (0.006, 0.0026), (60, 32, 28), 0.5),
    ((0.0, -0.041), (0.016, 0.0052), (164, 76, 72), 0.7),
    ((0.0, -0.0405), (0.016, 0.0015), (70, 28, 28), 0.8),
]


@dataclass(frozen=True)
class Cuts(Rows):
    """Where each garment ends. Lengths are in standing heights of the mannequin at rest."""

    sleeve: Floats
    hem: Floats
    """Above the hips."""
    trouser_leg: Floats
    """The share of the leg that is covered."""
    opening: Floats
    """Half the width of a jacket's open front."""
    stripes: Floats
    """In a standing height."""
    badge: Floats
    """The radius of a print on the chest."""
    hair: Floats
    """How far below the eyes it reaches at the back."""
    fringe: Floats
    """How far above the eyes it starts."""
    weave: Floats
    """Where in the noise the creases come from."""


def choose_looks(count: int, rng: np.random.Generator) -> tuple[Cuts, Floats]:
    """The cuts of `count` people's clothes, and the colour (count, parts, 3) of each `Part`."""

    def sometimes(chance: float, low: float, high: float, otherwise: Floats | float = 0.0) -> Floats:
        return np.where(rng.random(count) < chance, rng.uniform(low, high, count), otherwise).astype(np.float32)

    cuts = Cuts(
        sleeve=sometimes(0.5, 0.06, 0.12, sometimes(0.2, 0.17, 0.22, 0.265)),
        hem=sometimes(0.5, 0.04, 0.075, sometimes(1, -0.02, 0.03)),
        trouser_leg=sometimes(0.25, 0.3, 0.55, 0.97),
        opening=sometimes(0.3, 0.004, 0.035),
        stripes=sometimes(0.15, 14, 34),
        badge=sometimes(0.25, 0.015, 0.04),
        hair=sometimes(0.35, 0.07, 0.19, sometimes(1, 0.025, 0.045)),
        fringe=sometimes(1, 0.024, 0.044),
        weave=sometimes(1, 0, 256),
    )
    tables = (_SKINS, _HAIRS, _TOPS, _TOPS, _TROUSERS, _SHOES, _SHOES)
    colours = np.stack([rng.choice(table, count) for table in tables], axis=1, dtype=float)
    colours *= rng.uniform(0.88, 1.06, (count, len(Part), 1))
    colours[:, Part.TOP : Part.SHOES] += rng.normal(0, 4, (count, 3, 3))
    return cuts, colours.astype(np.float32)


def thickness(rest: Floats, cuts: Cuts) -> Floats:
    """How far (N, V) hair and clothes stand off the skin at rest points (V, 3), in standing heights."""
    by_person = np.arange(len(cuts))[:, None]
    return _THICKNESS[_parts(rest.T.astype(np.float32), cuts[by_person])]


def surface_colours(rest: Floats, person: Ints, cuts: Cuts, colours: Floats) -> Floats:
    """Unlit colours (P, 3) at rest points (3, P) on people (P,)."""
    x, y, z = rest
    cuts = cuts[person]
    part = _parts(rest, cuts)
    hair = part == Part.HAIR
    across, down = (x + z) * np.where(hair, 1500, 220).astype(np.float32), y * 300 + np.abs(x) * 200
    # OpenCV samples along rows of at most 32,767 points.
    grid = (np.resize(values + cuts.weave, (len(x) // 1024 + 1, 1024)) for values in (across, down))
    creases = 1 + noise(*grid).ravel()[: len(x)] * _CREASES[part]
    painted: Floats = colours.reshape(-1, 3).take(person * len(Part) + part, axis=0) * creases[:, None]

    _, eye_y, eye_z = _landmark("left_eye")
    face = np.flatnonzero((part == Part.SKIN) & (np.abs(y - eye_y) < 0.06) & (z > eye_z - 0.03))
    side, rise, skin = np.abs(x[face]), y[face] - eye_y, painted[face]
    for (centre_x, centre_y), (radius_x, radius_y), colour, opacity in _FEATURES:
        radius = np.hypot((side - centre_x) / radius_x, (rise - centre_y) / radius_y)
        skin += (opacity * (2.2 - 1.7 * radius).clip(0, 1))[:, None] * (np.array(colour) - skin)
    painted[face] = skin
    return painted


def _parts(rest: Floats, cuts: Cuts) -> Ints:
    """The `Part` at rest points (3, ...), which broadcast with the cuts."""
    x, y, z = np.abs(rest[0]), rest[1], rest[2]
    (_, eye_y, eye_z), (_, _, ear_z), (_, neck_y, neck_z) = map(_landmark, ("left_eye", "left_ear", "neck"))
    (shoulder_x, shoulder_y, shoulder_z), (_, hip_y, _), (_, ankle_y, _) = map(
        _landmark, ("left_shoulder", "left_hip", "left_ankle")
    )
    arm = (x > shoulder_x + 0.4 * (shoulder_y - y).clip(0, 0.1)) & (y > hip_y - 0.05)
    past_sleeve = (x - shoulder_x) ** 2 + (y - shoulder_y) ** 2 + (z - shoulder_z) ** 2 > cuts.sleeve**2
    above_collar = (y > neck_y - 0.012 - 0.6 * (z - neck_z) + 9 * x * x) | (y > neck_y + 0.01)
    top = np.where(arm, ~past_sleeve, (y > hip_y + cuts.hem) & ~above_collar)
    chest = (x < cuts.opening) | (np.maximum(x, 1.3 * np.abs(y - shoulder_y + 0.06)) < cuts.badge * (cuts.opening == 0))
    trim = top & ((chest & (z > neck_z)) | (np.sin(2 * np.pi * cuts.stripes * y) > 0.3))
    trousers = ~arm & (y <= hip_y + cuts.hem) & (y > hip_y + cuts.trouser_leg * (ankle_y - hip_y))
    forward = (z - ear_z) / (eye_z - ear_z)
    hairline = np.where(forward > 0.5, cuts.fringe - 4 * x * x, (0.012 + 0.16 * np.minimum(forward + 0.1, 0)))
    long_hair: Bools = (cuts.hair > 0.06) & (forward < 0.35) & (y > neck_y + 0.01)
    hair = ((y > eye_y + np.maximum(hairline, -cuts.hair + 8 * x * x)) | long_hair) & (x < 0.07)
    layers = [y < ankle_y - 0.032, y < ankle_y + 0.008, hair, trim, top, trousers]
    return np.select(layers, [Part.SOLES, Part.SHOES, Part.HAIR, Part.TRIM, Part.TOP, Part.TROUSERS], Part.SKIN)


def _landmark(name: str) -> list[float]:
    """A joint, or else a keypoint, of the mannequin at rest."""
    body = mannequin()
    point = (
        body.joints.template[JOINTS.index(name)] if name in JOINTS else body.keypoints.template[KEYPOINTS.index(name)]
    )
    return [float(value) for value in point]
