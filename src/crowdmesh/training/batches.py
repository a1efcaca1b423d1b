"""What the network learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.scene.records import GroundCues, Observations
from crowdmesh.simulation.crowds import Crowds, random_crowds
from crowdmesh.simulation.grounds import placed_ground
from crowdmesh.simulation.imitation import Imitator
from crowdmesh.simulation.observing import is_detectable, observe_crowds, sight
from crowdmesh.simulation.repertoire import Repertoire

_IMITATED_SHARE = 0.55


@dataclass(frozen=True)
class Batch:
    truth: Crowds
    """With at most 11 people in a crowd."""
    observations: Observations
    """In the pixels of `PLANE_CAMERA`."""
    crops: Pixels | None = None
    """(N, H, W, 3), for the image path."""
    appearance: Floats | None = None
    """(N, A): the crops' features in their place, where the ResNet does not learn."""
    ground: GroundCues | None = None


Source: TypeAlias = Callable[[int, np.random.Generator], Batch]
"""Draws about so many crowds."""


def simulated(repertoire: Repertoire, imitator: Imitator | None = None) -> Source:
    """With an imitator, most crowds are seen as our keypoint model sees them; the rest as other sources do."""

    def draw(crowds: int, rng: np.random.Generator) -> Batch:
        if not len(truth := random_crowds(crowds, repertoire, rng)):
            return draw(crowds, rng)
        sightings = sight(truth, rng)
        found = is_detectable(sightings)
        truth, sightings = truth[found], sightings[found]
        split = int(np.searchsorted(truth.crowd, crowds * _IMITATED_SHARE)) if imitator else 0
        parts = [imitator.observe(truth[:split], sightings[:split], rng)] if imitator and split else []
        if split < len(truth):
            parts.append(observe_crowds(truth[split:], sightings[split:], rng))
        if not parts:
            return draw(crowds, rng)
        return Batch(truth, Observations.concatenate(parts), ground=placed_ground(truth, rng))

    return draw


def mixed(sources: Sequence[Source], weights: Sequence[float]) -> Source:
    """Each batch comes from one source, chosen by weight."""
    shares = np.array(weights) / sum(weights)
    return lambda crowds, rng: sources[rng.choice(len(sources), p=shares)](crowds, rng)
