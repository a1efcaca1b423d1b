"""Guesses at the shared unknowns, from which the solver starts."""

import numpy as np

from crowdmesh.arrays import Floats, Ints, dot, unit
from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.geometry.planes import tilt_from_up
from crowdmesh.likelihood import People
from crowdmesh.scene.calibration import (
    LEVELS,
    LOG_CAMERA_HEIGHT,
    LOG_FOCAL,
    LOG_SLOPE_START,
    LOG_STATURE,
    PITCH,
    ROLL,
    SLOPE,
    UNKNOWNS,
)

_GUESSING_PEOPLE, _LEVEL_STARTS, _SLOPED_STARTS = 6, 11, 3
_FEWEST_ON_A_SLOPE, _LONG_LENS_STDS = 4, 1.3
_REPEAT_COST = 10.0
_CHILD_SCALE = 0.75
_LEAST_SLOPE = np.radians(3)
_CONSENSUS_STD = np.radians([8, 3])
_GRID = np.zeros((13 * 3 * 5, UNKNOWNS))
_GRID[:, [PITCH, ROLL, LOG_FOCAL]] = np.mgrid[-2.4:2.4:13j, -1.2:1.2:3j, -1.8:1.8:5j].reshape(3, -1).T


def evenly(count: int, most: int) -> Ints:
    """Up to `most` indices below `count`, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def starts_for(objective: Objective, priors: ScenePriors) -> tuple[Floats, ScenePriors]:
    """The best guess (S, UNKNOWNS) of each family, and its prior. The objective's people go from near to far."""
    anchors, priors = _anchors(objective, priors[~priors.sloped | (len(objective.people) >= _FEWEST_ON_A_SLOPE)])
    if (sloped := np.flatnonzero(priors.sloped)[:1]).size:
        # Stands are often far off, and seen through a long lens by a level camera.
        distant = priors.mean[sloped] + _LONG_LENS_STDS * priors.std[sloped] * np.eye(UNKNOWNS)[LOG_FOCAL]
        anchors, priors = np.concatenate([anchors, distant]), ScenePriors.concatenate([priors, priors[sloped]])
    if not len(objective.people):
        return anchors, priors
    guesses = _grounds(objective.people, anchors, priors)
    anchor, family, _ = np.indices(guesses.shape[:-1]).reshape(3, -1)
    family = family + anchor * guesses.shape[1]
    guesses, priors = guesses.reshape(-1, UNKNOWNS), priors[anchor]
    guesses[:, [LOG_CAMERA_HEIGHT, LOG_STATURE]] += objective.rescaling(guesses, priors)[:, None].clip(-1, 1)
    guesses[:, LOG_CAMERA_HEIGHT] += objective.rescaling(guesses, priors)
    if objective.people.priors.measured.any():
        guesses = np.concatenate([guesses, _under_measured(objective.people, guesses)])
        family, priors = np.tile(family, 2), ScenePriors.concatenate([priors] * 2)

    terraced, rows = _with_platforms(objective.people, guesses, priors)
    guesses, family = np.concatenate([guesses, terraced]), np.concatenate([family, -1 - family[rows]])
    priors = ScenePriors.concatenate([priors, priors[rows].with_platforms()])
    # A broad prior is not held against a guess here: its width has yet to be used.
    cost = objective.cost(guesses, priors) - np.log(priors.std).sum(axis=1)
    order = np.argsort(cost, kind="stable")
    best = order[np.sort(np.unique(family[order], return_index=True)[1])]
    # The guesses of one viewpoint often end in one place, so they must not crowd out the others.
    rank = np.tril(priors.log_weight[best] == priors.log_weight[best, None], -1).sum(axis=1)
    best = best[np.argsort(cost[best] + _REPEAT_COST * rank, kind="stable")]
    # A slope has more unknowns to guess, so its guesses start far behind. They have places of their own.
    kept = np.r_[best[~priors.sloped[best]][:_LEVEL_STARTS], best[priors.sloped[best]][:_SLOPED_STARTS]]
    return guesses[kept], priors[kept]


def _anchors(objective: Objective, priors: ScenePriors) -> tuple[Floats, ScenePriors]:
    """For each viewpoint, the tilt that people's up directions give, and the view that the scene's cues favour."""
    anchors, tilt = priors.mean.copy(), [PITCH, ROLL]
    if len(objective.people):
        lines = objective.people.sightlines
        ups = lines.upward * np.cos(lines.slant)[:, None] + unit(lines.centre) * np.sin(lines.slant)[:, None]
        variance = priors.std[:, tilt] ** 2
        gain = variance / (variance + _CONSENSUS_STD**2)
        anchors[:, tilt] += gain * (np.array(tilt_from_up(np.median(ups, axis=0))) - anchors[:, tilt])
    if not objective.scene_cues:
        return anchors, priors

    # A cue bounds its cost, so it has no slope far from what it favours: that place must be searched for.
    spread, rows = priors.std.copy(), np.arange(len(priors))
    spread[:, tilt] = np.minimum(spread[:, tilt], _CONSENSUS_STD)
    grid = anchors[:, None] + _GRID * spread[:, None]
    residuals = np.concatenate(objective.cue_residuals(grid), axis=-1)
    favoured = grid[rows, (dot(residuals, residuals) + dot(_GRID, _GRID)).argmin(axis=1)]
    return np.concatenate([anchors, favoured]), priors[np.tile(rows, 2)]


def _grounds(people: People, anchors: Floats, priors: ScenePriors) -> Floats:
    """(A, 3, G, UNKNOWNS): for each anchor, grounds under one adult, under two adults and under one child."""
    guessers = evenly(len(people), _GUESSING_PEOPLE)
    log_heights = people.priors.log_height[:, 0] + people.log_stature(anchors)
    soles = (people.adjusted(anchors).sole * np.exp(log_heights)[..., None])[:, guessers]
    # Turned back by the roll, a ground of pitch p has the normal (0, -cos p, -sin p).
    roll = anchors[:, ROLL, None]
    down, ahead = soles[..., 1] * np.cos(roll) - soles[..., 0] * np.sin(roll), soles[..., 2]
    partner = np.roll(np.arange(len(guessers)), len(guessers) // 2)
    rise, run = down[:, partner] - down, ahead - ahead[:, partner]
    own = (anchors[:, PITCH] + anchors[:, SLOPE])[:, None] + np.zeros_like(run)
    through_two = np.where(np.hypot(rise, run) > 1e-6, np.arctan2(rise * np.sign(run), np.abs(run)), own)
    pitch = np.stack([own, through_two, own], axis=1)
    clearance = down[:, None] * np.cos(pitch) + ahead[:, None] * np.sin(pitch)
    clearance[~priors.sloped, 2] *= _CHILD_SCALE

    tilted = np.eye(UNKNOWNS)[np.where(priors.sloped, SLOPE, PITCH), None, None]
    guesses: Floats = anchors[:, None, None] + (pitch - own[:, None])[..., None] * tilted
    mean, most = priors.mean[:, None, None], 3 * priors.std[:, None, None]
    sloped = priors.sloped[:, None, None]
    # Before a slope, the level part lies under the nearest person, or at the usual height.
    nearest = down[:, :1] * np.cos(anchors[:, PITCH, None]) + ahead[:, :1] * np.sin(anchors[:, PITCH, None])
    floor = np.stack([nearest, nearest, np.exp(anchors[:, LOG_CAMERA_HEIGHT, None])], axis=1)
    guesses[..., LOG_CAMERA_HEIGHT] = np.log(np.where(sloped, floor, clearance).clip(0.2))
    # Under a camera whose height is known, it is the people who must be taller or shorter.
    taller = (mean - guesses)[..., LOG_CAMERA_HEIGHT] * (most[..., LOG_CAMERA_HEIGHT] < most[..., LOG_STATURE])
    guesses[..., LOG_STATURE] += taller
    guesses = guesses.clip(mean - most, mean + most)
    slope = guesses[..., SLOPE].clip(_LEAST_SLOPE)
    start = (clearance / np.cos(slope) - np.exp(guesses[..., LOG_CAMERA_HEIGHT])) / np.tan(slope)
    guesses[..., LOG_SLOPE_START] = np.log(start.clip(0.5))
    return guesses.clip(mean - most, mean + most)


def _under_measured(people: People, guesses: Floats) -> Floats:
    """The same grounds and crowds, scaled so that the people of known height stand on them too."""
    people = people[people.priors.measured]
    drop, clearance = people.drops(guesses, people.adjusted(guesses))
    ratio = np.median(drop * np.exp(people.priors.log_height[:, 0]) / clearance, axis=1, keepdims=True)
    scaled: Floats = guesses + np.log(ratio.clip(0.5, 2)) * np.eye(UNKNOWNS)[[LOG_CAMERA_HEIGHT, LOG_STATURE]].sum(
        axis=0
    )
    return scaled


def _with_platforms(people: People, guesses: Floats, priors: ScenePriors) -> tuple[Floats, Ints]:
    """The guesses that leave several people clear of the ground, with platforms under those people, and their rows."""
    camera_height = np.exp(guesses[:, LOG_CAMERA_HEIGHT, None])
    drop, _ = people.drops(guesses, people.adjusted(guesses))
    elevation = -np.sort(drop * np.exp(people.priors.log_height[:, 0]) - camera_height, axis=1)
    raised = (elevation > 0.1 + 0.1 * camera_height).sum(axis=1, keepdims=True)
    levels = np.take_along_axis(elevation, (raised * (0.7, 0.2)).astype(int), axis=1)
    guesses = guesses.copy()
    guesses[:, LEVELS] = np.where(np.diff(levels) > (-1, 0.3), levels, guesses[:, LEVELS])
    rows = np.flatnonzero((raised[:, 0] > 1) & (raised[:, 0] < elevation.shape[1]) & ~priors.sloped)
    return guesses[rows], rows
