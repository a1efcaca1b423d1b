"""Finds the modes of the shared unknowns: many cheap guesses, then Gauss-Newton from the best, all in one batch."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, dot
from crowdmesh.calibration.objective import Objective, Quadratic
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.starts import starts_for
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, LOG_STATURE, Modes

_SEARCH_PEOPLE, _FINAL_PEOPLE = 40, 400
_SEARCH_STEPS, _FINAL_STEPS, _MOST_MODES = 3, 14, 5
_NEGLIGIBLE_LOG_ODDS = 5.0
_SAME_SCENE_STDS = 2.0
_SETTLED = 5e-3
_LARGEST_STEP = np.array([0.25, 0.25, 0.4, 0.6, 0.25, 0.5, 0.1, 0.25, 0.5, 1.0, 2.0])
_FOCAL_REACH, _FOCAL_PROBE = 4.0, 0.05


def find_modes(objective: Objective, priors: ScenePriors) -> tuple[Modes, float]:
    """The posterior, and the logarithm of the marginal likelihood."""
    search = _on_sample(objective, _SEARCH_PEOPLE)
    starts, priors = starts_for(search, priors)
    fit = _descend(search, starts, priors, _SEARCH_STEPS, np.zeros_like(starts))
    kept = _likeliest(fit, priors, 2 * _NEGLIGIBLE_LOG_ODDS)
    sample = _on_sample(objective, _FINAL_PEOPLE)
    fit, priors = fit[kept], priors[kept]
    slope = _volume_slope(search, fit, priors)
    fit = _descend(sample, fit.unknowns, priors, _FINAL_STEPS, slope)
    kept = _likeliest(fit, priors, _NEGLIGIBLE_LOG_ODDS)
    log_evidence = _log_evidence(fit[kept])
    total = float(np.logaddexp.reduce(log_evidence))
    probability = np.exp(log_evidence - total)
    fit, priors = fit[kept], priors[kept]
    modes = Modes(fit.unknowns, np.linalg.inv(fit.curvature), probability, priors.sloped, priors.terraced)
    kinds = np.c_[priors.sloped, priors.terraced, priors.mean[:, LOG_STATURE]]
    return _merged(modes, (kinds == kinds[0]).all(axis=1)), total


def _merged(modes: Modes, same_kind: Bools) -> Modes:
    """Modes near the likeliest are one scene under several viewpoints' priors. Their mean does not jump about."""
    gap = modes.unknowns - modes.unknowns[0]
    near = same_kind & (dot(np.linalg.solve(modes.covariance[0], gap.T).T, gap) < _SAME_SCENE_STDS**2)
    share = modes.probability[near].sum()
    weight = modes.probability[near] / share
    gap = gap[near] - weight @ gap[near]
    covariance = np.tensordot(weight, modes.covariance[near] + gap[..., None] * gap[:, None], 1)
    first = replace(
        modes[:1],
        unknowns=modes.unknowns[:1] - gap[0],
        covariance=covariance[None],
        probability=share[None].clip(max=1),
    )
    return Modes.concatenate([first, modes[~near]])


def _on_sample(objective: Objective, most: int) -> Objective:
    """People from the nearest to the farthest, and anyone of known height, whatever order they came in."""
    centre = objective.people.sightlines.centre
    order = np.lexsort((centre[:, 0], centre[:, 1], dot(centre, centre)))
    chosen = objective.people.priors.measured[order]
    # Those whose feet are seen say most, and may be few.
    worth = np.cumsum(np.sqrt(objective.people.bodies.wholeness[order]))
    chosen[np.searchsorted(worth, np.linspace(worth[0], worth[-1], most)) if len(order) > most else slice(None)] = True
    return replace(objective, people=objective.people[order[chosen]])


def _log_evidence(fit: Quadratic) -> Floats:
    log_evidence: Floats = -fit.cost - 0.5 * np.linalg.slogdet(fit.curvature)[1]
    return log_evidence


def _likeliest(fit: Quadratic, priors: ScenePriors, margin: float) -> Ints:
    """The best few candidates, without those that repeat a better one under the same prior."""
    log_evidence = _log_evidence(fit)
    order: Ints = np.argsort(-log_evidence, kind="stable")
    gap = fit.unknowns[order] - fit.unknowns[order, None]
    apart = dot(gap @ fit.curvature[order], gap)
    repeats = np.triu((apart < 1) & (priors.log_weight[order] == priors.log_weight[order, None]), 1).any(axis=0)
    rows = np.flatnonzero(~repeats & (log_evidence[order] >= log_evidence[order[0]] - margin))
    # One scene under several viewpoints' priors must not crowd out another scene.
    familiar = np.triu(apart < _SAME_SCENE_STDS**2, 1).max(axis=0)
    kept: Ints = order[np.sort(rows[np.argsort(familiar[rows], kind="stable")[:_MOST_MODES]])]
    return kept


def _volume_slope(objective: Objective, fit: Quadratic, priors: ScenePriors) -> Floats:
    """What turns the joint mode into that of the focal length alone, as a slope (S, UNKNOWNS) to add to the cost.

    A long lens fits a horizon with less pitch, which the prior likes, but also with a narrower range of pitches.
    """
    slope = np.zeros_like(fit.unknowns)
    if priors.std[0, LOG_FOCAL] > _FOCAL_PROBE:
        ridge = np.linalg.inv(fit.curvature)[:, LOG_FOCAL]
        probe = objective.quadratic(fit.unknowns + _FOCAL_PROBE * ridge / ridge[:, LOG_FOCAL, None], priors)
        growth = np.linalg.slogdet(probe.curvature)[1] - np.linalg.slogdet(fit.curvature)[1]
        slope[:, LOG_FOCAL] = (0.5 * growth / _FOCAL_PROBE).clip(-1, 2)
    return slope


def _descend(objective: Objective, unknowns: Floats, priors: ScenePriors, steps: int, slope: Floats) -> Quadratic:
    """Gauss-Newton on the cost plus a `slope`. A step that does not lower it is taken back and shortened."""
    fit, stride = objective.quadratic(unknowns, priors), np.ones(len(unknowns))
    reach = _FOCAL_REACH * priors.std[:, LOG_FOCAL]
    for _ in range(steps):
        gradient = fit.gradient + slope
        step = -np.linalg.solve(fit.curvature, gradient[..., None])[..., 0]
        # What is left to gain matters less for a candidate that is far behind.
        if (-stride * dot(step, gradient) < _SETTLED * (1 + 10 * (fit.cost - fit.cost.min()))).all():
            break
        moved = fit.unknowns + step * (stride / np.abs(step / _LARGEST_STEP).max(axis=1).clip(1))[:, None]
        moved[:, LOG_FOCAL] = priors.mean[:, LOG_FOCAL] + (moved - priors.mean)[:, LOG_FOCAL].clip(-reach, reach)
        moved[:, LOG_CAMERA_HEIGHT] += objective.rescaling(moved, priors)
        trial = objective.quadratic(moved, priors)
        better = trial.cost + dot(slope, moved - fit.unknowns) < fit.cost
        fit = Quadratic.concatenate([fit, trial])[np.arange(len(fit)) + len(fit) * better]
        stride = np.where(better, np.minimum(2 * stride, 1), stride / 3)
    return fit
