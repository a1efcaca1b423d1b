"""What people's movement says of the ground and the lens."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, dot
from crowdmesh.calibration.scene_cues import Candidates, SceneCue, bounded
from crowdmesh.calibration.starts import evenly
from crowdmesh.chains import Chains
from crowdmesh.likelihood import People
from crowdmesh.likelihood.tracks import drop_variance

_MOST_ROWS, _WORTH_ROWS = 400, 100
"""Errors that depend on the distance, and a ground that is not flat, limit what any number of rows is worth."""
_FREEDOM = 4
_MOST_LENS_COST = 50.0


@dataclass(frozen=True)
class HeightCue:
    """A `SceneCue`: someone who walks about keeps their height, whatever it is. That fixes the horizon."""

    people: People
    chains: Chains

    @classmethod
    def of(cls, people: People, chains: Chains) -> Self:
        rows = evenly(len(people), _MOST_ROWS)
        return cls(people[rows], Chains(chains.ids[rows], chains.times[rows]))

    def __call__(self, view: Candidates) -> Floats:
        drop = -dot(self.people.sightlines.adjusted(view.focal_px, view.up).sole, view.up[..., None, :])
        chains, bodies = self.chains, self.people.bodies
        weights = 1 / drop_variance(bodies, np.ones(len(bodies)))
        mean = np.moveaxis(chains.mean(np.moveaxis(drop, -1, 0), weights)[chains.index], 0, -1)
        misfit = (drop - mean) / np.sqrt(drop_variance(bodies, mean))
        worth = np.minimum(chains.spacing, 1) * _WORTH_ROWS / (_WORTH_ROWS + len(chains))
        residuals: Floats = np.sign(misfit) * np.sqrt(worth * (_FREEDOM + 1) * np.log1p(misfit**2 / _FREEDOM))
        return residuals


def lens_cue(log_focal: float, log_std: float) -> SceneCue:
    """What a camera's turning says of its focal length."""
    return lambda view: bounded((np.log(view.focal_px)[..., None] - log_focal) / log_std, _MOST_LENS_COST)
