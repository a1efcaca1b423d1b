"""What the relation network learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from crowdmesh.scene.records import GroundCues, Observations
from crowdmesh.simulation.crowds import Crowds, random_crowds
from crowdmesh.simulation.evidence import observe_with_evidence
from crowdmesh.simulation.grounds import placed_ground
from crowdmesh.simulation.observing import is_detectable, observe_crowds, occlude
from crowdmesh.simulation.repertoire import Repertoire

_EVIDENCE_SHARE = 0.55


@dataclass(frozen=True)
class Batch:
    truth: Crowds
    """With at most 11 people in a crowd."""
    observations: Observations
    """In the pixels of `PLANE_CAMERA`."""
    ground: GroundCues | None = None
    exact: bool = True
    """False for the annotator's labels. They lack the errors that one view cannot show."""


Source: TypeAlias = Callable[[int, np.random.Generator], Batch]
"""Draws about so many crowds."""


def simulated(repertoire: Repertoire) -> Source:
    """Some crowds are seen as a person network sees them, and the rest as keypoint files give them."""

    def draw(crowds: int, rng: np.random.Generator) -> Batch:
        if not len(truth := random_crowds(crowds, repertoire, rng)):
            return draw(crowds, rng)
        visibility = occlude(truth, rng)
        found = is_detectable(visibility)
        truth, visibility = truth[found], visibility[found]
        split = int(np.searchsorted(truth.crowd, crowds * _EVIDENCE_SHARE + rng.uniform(-1, 0)))
        parts = [observe_with_evidence(truth[:split], visibility[:split], repertoire.model, rng)] if split else []
        if split < len(truth):
            parts.append(observe_crowds(truth[split:], visibility[split:], rng))
        if not parts:
            return draw(crowds, rng)
        return Batch(truth, Observations.concatenate(parts), placed_ground(truth, rng))

    return draw


def mixed(sources: Sequence[Source], weights: Sequence[float]) -> Source:
    """Each batch comes from one source, chosen by weight."""
    shares = np.array(weights) / sum(weights)
    return lambda crowds, rng: sources[rng.choice(len(sources), p=shares)](crowds, rng)
