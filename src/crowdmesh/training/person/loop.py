"""Training the person network on labelled people."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crowdmesh.perception.person.crops import TOKEN_COUNTS
from crowdmesh.perception.person.weights import BLOCKS, Backbone, Weights, save_person_weights
from crowdmesh.scene.records import AGE_BANDS
from crowdmesh.training.checkpoints import History
from crowdmesh.training.descent import Problem, Progress, descend, quietly, shards_on, trainable
from crowdmesh.training.person.losses import LOSS_WEIGHTS, person_losses
from crowdmesh.training.person.model import Model, fast_type, initial_weights
from crowdmesh.training.person.muon import Muon
from crowdmesh.training.person.people import Person
from crowdmesh.training.person.samples import Sampler

TUNING_RATE = 3e-4
"""For a run that starts from trained weights."""
_DECAY = 0.2
"""Towards DINOv2's own weights."""
_LAST_STRENGTH = 0.45
"""Of the augmentation, which fades over the second half of a run."""
_PACE = 0.93
"""Each block learns at this share of the rate of the one above."""
_TOKEN_SHARES = {0.0: (0.7, 0.3, 0, 0), 0.55: (0.3, 0.5, 0.17, 0.03), 1.0: (0.15, 0.25, 0.3, 0.3)}
"""Of steps, for each of `TOKEN_COUNTS`, at points of the run. Small crops teach most things, and cost little."""


@dataclass(frozen=True)
class PersonSettings:
    steps: int = 13_000
    batch: int = 40
    learning_rate: float = 1e-3
    seed: int = 0
    data: str = ""
    """Describes the people, so that a run is not resumed on others."""


def train_person_network(
    sets: Sequence[Sequence[Person]],
    shares: Sequence[float],
    backbone: Backbone,
    settings: PersonSettings,
    folder: Path,
    start: Weights | None,
    device: torch.device,
    progress: Progress = quietly,
) -> History:
    """Each of the `sets` of people gets its share of the samples."""
    people = [person for members in sets for person in members]
    own = [np.array([person.weight for person in members]) for members in sets]
    chances = np.concatenate([weights / weights.sum() * share for weights, share in zip(own, shares, strict=True)])
    ages = np.bincount([person.age + 1 for person in people], chances, len(AGE_BANDS) + 1)[1:] + 1e-4
    sampler = Sampler(people, chances)
    weights = trainable(start or initial_weights(np.random.default_rng(settings.seed)), device)
    model, shards = Model(backbone, weights, fast_type(device)), shards_on(device, settings.batch // 8)

    def losses(step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        done = 1 if start else step / settings.steps
        odds = [np.interp(done, list(_TOKEN_SHARES), column) for column in zip(*_TOKEN_SHARES.values(), strict=True)]
        tokens = np.random.default_rng([settings.seed, step]).choice(TOKEN_COUNTS, p=odds)
        strength = float(np.interp(done, (0.5, 1), (1, _LAST_STRENGTH)))
        samples = sampler.draw(-(-settings.batch // shards), int(tokens), rng, strength)
        positions = np.stack([backbone.positions(*grid) for grid in samples.grid.tolist()])
        by_patch, by_person, _ = model(samples.patches, positions, samples.marks)
        return person_losses(by_patch, by_person, samples, ages / ages.sum())

    description = json.dumps(asdict(settings))
    problem = Problem(
        weights=weights,
        optimisers=_optimisers(weights, settings.learning_rate, model.dtype),
        losses=losses,
        loss_weights=LOSS_WEIGHTS,
        shards=shards,
        save=lambda arrays, path: save_person_weights(arrays, {"settings": description}, path),
        description=description,
    )
    return descend(problem, settings.steps, settings.seed, folder, progress)


def _optimisers(weights: dict[str, Tensor], rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Muon for the inner matrices, which it trains in fewer steps, and Adam for the rest."""
    inner = [name for name in weights if name.endswith((".up", ".down", "hidden.weight"))]
    depths = {name: BLOCKS - 1 - int(name.split(".")[0][5:]) for name in inner if name.startswith("block")}
    matrices = [
        {"params": [weights[name]], "peak": rate * _PACE ** depths.get(name, 5), "decay": _DECAY * name.endswith(".up")}
        for name in inner
    ]
    rest = {"params": [values for name, values in weights.items() if name not in inner], "peak": rate / 2}
    return [Muon(matrices, dtype), torch.optim.AdamW([rest], betas=(0.9, 0.98), weight_decay=0, fused=True)]
