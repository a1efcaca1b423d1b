"""Everyday poses that motion capture lacks, made from the directions of a left limb: x outwards, y up, z ahead."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.articulation import MIRROR, Articulation
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.simulation.poses import ACTIVITIES, Activity, Limbs, Poses, angles_from_directions, turn_about

# Upper arm and forearm, relative to the chest.
_ARMS = {
    "hanging": [(0.13, -1, -0.04), (0.08, -1, 0.22)],
    "pocket": [(0.3, -1, -0.25), (-0.2, -1, 0.55)],
    "folded": [(0.1, -1, 0.35), (-1, 0.15, 0.35)],
    "holding": [(0.13, -1, 0.05), (-0.4, 0.2, 1)],
    "at_face": [(0.2, -0.7, 0.7), (-0.4, 1, 0)],
    "behind": [(0.15, -1, -0.45), (-0.7, -0.7, -0.05)],
    "clasped": [(0.07, -1, 0.15), (-0.55, -0.75, 0.4)],
    "on_hip": [(0.7, -0.8, -0.35), (-0.55, -0.75, 0.4)],
    "talking": [(0.25, -1, 0.15), (0.2, 0, 1)],
    "waving": [(0.9, 0, 0.35), (0.1, 1, 0.15)],
    "raised": [(0.4, 1, 0.2), (0.1, 1, 0.05)],
    "embracing": [(1, -0.45, -0.25), (1, -0.25, 0.3)],
    "on_strap": [(0.15, -1, 0.1), (-0.25, 0.85, 0.55)],
    "on_lap": [(0.15, -1, 0.25), (-0.25, -0.35, 1)],
    "on_table": [(0.25, -0.8, 0.55), (-0.45, 0.15, 1)],
    "reaching": [(0.2, -0.55, 0.8), (0.05, -0.1, 1)],
    "propping": [(0.3, -1, -0.5), (0.25, -1, -0.35)],
}
_AFOOT = dict.fromkeys(_ARMS, 1.0) | {"hanging": 12, "pocket": 3, "holding": 4, "folded": 2, "clasped": 2}
_ARMS |= {"spread": [(1, 0.1, 0.1), (1, 0.25, 0.3)], "pushing": [(0.2, -0.1, 1), (0.1, 0.1, 1)]}
_SEATED = {"on_lap": 7, "on_table": 5, "holding": 3, "clasped": 3, "hanging": 2} | dict.fromkeys(
    ["folded", "at_face", "talking", "reaching", "propping", "embracing", "waving"], 1.0
)
# Thigh, shin and sole, relative to the ground.
_LEGS = {
    "straight": [(0.02, -1, 0.02), (0, -1, -0.07), (0.2, 0, 1)],
    "apart": [(0.14, -1, 0.03), (0.1, -1, -0.07), (0.3, 0, 1)],
    "eased": [(0.06, -1, 0.2), (0.04, -1, -0.14), (0.4, 0, 1)],
    "flexed": [(0.15, -1, 0.45), (0.08, -1, -0.35), (0.15, 0, 1)],
    "step_up": [(0.08, -0.6, 0.8), (0, -1, -0.15), (0.1, 0, 1)],
    "chair": [(0.15, -0.1, 1), (-0.03, -1, -0.05), (0.15, 0, 1)],
    "stretched": [(0.15, -0.2, 1), (-0.05, -1, 0.7), (0.2, 0.3, 1)],
    "crossed": [(-0.3, 0.2, 1), (-0.2, -1, 0.4), (0, -0.1, 1)],
    "stool": [(0.25, -0.55, 1), (0, -1, -0.3), (0.15, -0.2, 1)],
    "low_seat": [(0.28, 0.25, 1), (-0.05, -1, 0.15), (0.2, 0, 1)],
    "laid": [(0.15, 0, 1), (0.12, -0.1, 1), (0.2, 1, 0.5)],
    "drawn_up": [(0.2, 0.8, 0.7), (0, -0.85, 0.6), (0.1, 0, 1)],
    "tailor": [(0.8, 0.15, 0.65), (-1, -0.2, -0.05), (-0.6, -0.1, 0.8)],
    "squat": [(0.35, 0, 1), (-0.1, -0.75, -0.65), (0.3, -0.3, 1)],
    "kneeling": [(0.08, -1, 0.2), (0, 0.15, -1), (0, -1, -0.5)],
    "on_heel": [(0.15, -0.5, 1), (-0.05, 0.05, -1), (0, -1, -0.7)],
    "astride": [(0.55, -0.7, 0.65), (0.05, -1, -0.3), (0.3, 0, 1)],
    "on_pegs": [(0.35, -0.3, 1), (0, -1, -0.5), (0.15, -0.1, 1)],
    "pointed": [(0, -1, 0), (0, -1, -0.03), (0.05, -1, 0.4)],
    "tucked": [(0.15, 0.4, 1), (0, -1, -0.5), (0, -1, 0.4)],
    "piked": [(0.05, 0, 1), (0.05, -0.05, 1), (0, 0.4, 1)],
    "straddled": [(1, -0.4, 0.3), (1, -0.45, 0.25), (1, -0.2, 0.6)],
    "trailing": [(0.1, -0.7, -0.7), (0.05, -0.4, -1), (0, -0.7, -1)],
    "folded_back": [(0.1, -1, -0.2), (0, 0, -1), (0, -0.6, -1)],
}


@dataclass(frozen=True)
class _Recipe:
    legs: list[tuple[str, str]]
    arms: dict[str, float]
    lean_degrees: tuple[float, float]
    """Mean and spread of the chest's forward lean."""
    looseness: float


def _both(*names: str) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


_ACROBATIC_LEGS = [
    *_both("pointed", "pointed", "apart", "flexed", "tucked", "piked", "straddled", "folded_back"),
    *[("piked", "trailing"), ("pointed", "piked"), ("step_up", "trailing"), ("step_up", "folded_back")],
]
_RECIPES: dict[Activity, _Recipe] = {
    "stand": _Recipe(
        [*_both("straight", "apart"), *[("straight", "eased")] * 2, *_both("straight")], _AFOOT, (1, 4), 0.04
    ),
    "walk": _Recipe(_both("straight"), _AFOOT | {"hanging": 40}, (3, 3), 0.03),
    "run": _Recipe(_both("straight"), {"talking": 1, "holding": 1}, (10, 5), 0.06),
    "jump": _Recipe([*_both("flexed", "apart"), ("straight", "step_up")], {"raised": 2, "waving": 1}, (3, 8), 0.15),
    "sit": _Recipe(
        [*_both("chair", "chair", "stretched", "stool", "low_seat"), ("chair", "crossed")], _SEATED, (6, 14), 0.13
    ),
    "sit_floor": _Recipe([*_both("laid", "drawn_up", "tailor"), ("laid", "drawn_up")], _SEATED, (6, 16), 0.1),
    "crouch": _Recipe(
        [*_both("squat", "squat", "kneeling", "on_heel"), ("kneeling", "chair"), ("on_heel", "squat")],
        _SEATED,
        (22, 13),
        0.1,
    ),
    "cycle": _Recipe(_both("stool"), {"reaching": 1}, (25, 12), 0.05),
    "ride": _Recipe(_both("astride", "on_pegs"), {"reaching": 3, "holding": 2, "on_lap": 1}, (12, 14), 0.08),
    "lie": _Recipe([*_both("straight", "flexed"), ("straight", "step_up")], _AFOOT, (0, 10), 0.14),
    "handstand": _Recipe(_ACROBATIC_LEGS, {"raised": 1}, (0, 10), 0.16),
    "tumble": _Recipe(_ACROBATIC_LEGS, _AFOOT | {"raised": 14, "spread": 14, "pushing": 10}, (8, 28), 0.22),
    "other": _Recipe(
        [*_both("flexed", "apart", "flexed"), ("straight", "step_up")], _AFOOT | {"reaching": 8}, (22, 18), 0.1
    ),
}
_RUN_LENGTH = 16
"""So many rows in a row take the same arms and legs."""


def recipe_poses(activity: Activity, count: int, joints: Articulation, rng: np.random.Generator) -> Poses:
    recipe = _RECIPES[activity]
    run = np.arange(count) // _RUN_LENGTH
    leg_table = np.array([[_LEGS[name] for name in pair] for pair in recipe.legs])
    legs = leg_table[rng.integers(len(leg_table), size=count)[run]]
    legs = np.where(rng.random((count, 1, 1, 1)) < 0.5, legs, legs[:, ::-1])
    shares = np.array(list(recipe.arms.values()), dtype=float)
    picks = rng.choice(len(shares), size=(count, 2), p=shares / shares.sum())[run]
    picks[:, 1] = np.where(rng.random(count) < 0.65, picks[:, 0], picks[:, 1])
    arms = np.array([_ARMS[name] for name in recipe.arms])[picks]
    _swing(activity, legs, arms, rng)

    lean = np.radians(rng.normal(*recipe.lean_degrees, size=count))
    slouch = np.radians(rng.uniform(5, 25, size=count)) * (activity in ("sit", "sit_floor", "cycle"))
    pelvis = turn_about("x", lean * 0.6 - slouch) @ _wobble(count, (0.03, 0.05, 0.03), rng)
    chest = turn_about("x", lean * 1.25 + slouch * 0.6) @ _wobble(count, (0.04, 0.12, 0.03 + recipe.looseness / 2), rng)
    head = turn_about("x", lean * 0.5 + 0.05) @ _wobble(count, (0.16, 0.35, 0.08), rng)
    legs, arms = _loosened(legs, recipe.looseness, rng), _loosened(arms, 0.09, rng) @ chest[:, None].mT
    across = np.broadcast_to([1.0, 0, 0], (count, 2, 3))
    arm_hinge = np.cross(arms[:, :, 0], (chest @ np.array([0, 0.3, 1]))[:, None])
    angles = angles_from_directions(
        joints, pelvis, chest, head,
        Limbs(legs[:, :, 0], legs[:, :, 1], across), legs[:, :, 2], Limbs(arms[:, :, 0], arms[:, :, 1], arm_hinge),
    )  # fmt: skip
    if activity == "lie":
        rolled = rng.choice([0, 0, np.pi, np.pi / 2, -np.pi / 2], size=count)
        pelvis = turn_about("x", rng.uniform(-1.57, -1.35, size=count)) @ turn_about("y", rolled) @ pelvis
    elif activity == "handstand":
        pelvis = _wobble(count, (0.25, 0, 0.25), rng) @ turn_about("x", np.full(count, np.pi)) @ pelvis
    elif activity == "tumble":
        pelvis = turn_about("x", rng.uniform(-np.pi, np.pi, count)) @ _wobble(count, (0, 0.6, 0.6), rng) @ pelvis
    lift = rng.uniform(0.1, 0.45, size=count) * (
        rng.random(count) < 0.7 if activity == "tumble" else activity == "jump"
    )
    return Poses(pelvis, angles, lift, np.full(count, ACTIVITIES.index(activity)))


def _swing(activity: Activity, legs: Floats, arms: Floats, rng: np.random.Generator) -> None:
    """Set the limbs of a stride or a pedal stroke, in place."""
    phase = rng.uniform(0, 2 * np.pi, size=(len(legs), 1)) + np.array([0, np.pi])
    if activity == "cycle":
        thigh = 0.85 + 0.38 * np.sin(phase)
        shin = -0.35 - 0.3 * np.cos(phase)
    elif activity in ("walk", "run"):
        stride = rng.uniform(0.6, 1.1, size=(len(legs), 1)) * (1.5 if activity == "run" else 1)
        thigh = stride * (0.13 + 0.36 * np.sin(phase))
        shin = thigh - 0.1 - stride * 1.05 * ((1 + np.cos(phase + 0.45)) / 2) ** 3
        legs[:, :, 2, 1] = np.tan((shin + 0.2).clip(-1.2, 0.3)) * (np.sin(phase - 0.9) < 0)
        arms[..., 2] -= (0.28 * stride * np.sin(phase))[..., None] * -arms[..., 1].clip(-1, 0)
    else:
        return
    for bone, swing in enumerate((thigh, shin)):
        legs[:, :, bone, 1], legs[:, :, bone, 2] = -np.cos(swing), np.sin(swing)


def _wobble(count: int, spread: tuple[float, float, float], rng: np.random.Generator) -> Floats:
    turns: Floats = rotation_matrix(rng.normal(size=(count, 3)) * spread)
    return turns


def _loosened(limbs: Floats, spread: float, rng: np.random.Generator) -> Floats:
    """Left limbs (M, 2, B, 3) as a left and a right one, with noise that the two partly share."""
    noise = 0.8 * rng.normal(size=limbs[:, :1].shape) + 0.6 * rng.normal(size=limbs.shape)
    sided: Floats = (limbs + spread * noise) * np.stack([np.ones(3), MIRROR])[:, None]
    return sided
