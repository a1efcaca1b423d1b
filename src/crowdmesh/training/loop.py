"""Training the relation network on batches of crowds."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crowdmesh.body.model import BodyModel
from crowdmesh.relation.architecture import Architecture, Network, is_silent, save_network
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.views import view_people
from crowdmesh.simulation.observing import PLANE_CAMERA, crowd_mates
from crowdmesh.training.batches import Batch, Source
from crowdmesh.training.checkpoints import History
from crowdmesh.training.descent import Problem, Progress, choose_device, descend, quietly, shards_on, trainable
from crowdmesh.training.losses import LOSS_WEIGHTS, supervised_losses

_DROPOUT = 0.3
"""Of an image feature. Unlike simulated crowds, pictures come round again and can be learned by heart."""


@dataclass(frozen=True)
class Settings:
    architecture: Architecture = field(default_factory=Architecture)
    steps: int = 30_000
    crowds: int = 64
    """In each step of each process."""
    learning_rate: float = 1.5e-3
    seed: int = 0
    data: str = ""
    """Describes the source, so that a run is not resumed on another."""


def initial_weights(architecture: Architecture, rng: np.random.Generator) -> dict[str, np.ndarray]:
    weights = {}
    for layer, (inputs, outputs) in architecture.layers().items():
        gain = 0.05 if layer == "output" else 0.3 if layer.endswith(".out") else float(not is_silent(layer))
        weights[f"{layer}.weight"] = rng.normal(0, gain / inputs**0.5, (inputs, outputs))
        weights[f"{layer}.bias"] = np.zeros(outputs)
    return weights


def batch_losses(network: Network, batch: Batch, model: BodyModel, rng: np.random.Generator) -> dict[str, Tensor]:
    device = network.weights["input.bias"].device
    views = view_people(batch.observations, PLANE_CAMERA, batch.truth.frame)
    if views.image_feature.any():
        views = replace(views, image_feature=views.image_feature * (rng.random(views.image_feature.shape) > _DROPOUT))
    neighbours = Neighbours(*(torch.as_tensor(part, device=device) for part in crowd_mates(batch.truth.crowd)))
    prediction = predict(network, views, neighbours, batch.truth.seated, batch.ground)
    return supervised_losses(prediction, views, neighbours, batch.truth, model, batch.exact)


def train(
    source: Source,
    model: BodyModel,
    settings: Settings,
    folder: Path,
    start: Network | None = None,
    device: str = "auto",
    progress: Progress = quietly,
) -> History:
    """From random weights, but for the layers of `start` that fit."""
    first, place = initial_weights(settings.architecture, np.random.default_rng(settings.seed)), choose_device(device)
    for name, values in (start.weights if start else {}).items():
        if name in first and first[name].shape == values.shape:
            first[name] = values
    description, shards = json.dumps(asdict(settings)), shards_on(place, settings.crowds // 16)
    notes = (start.notes if start else {}) | {"settings": description}
    network = Network(settings.architecture, trainable(first, place), notes)
    group = {"params": list(network.weights.values()), "peak": settings.learning_rate}
    problem = Problem(
        weights=network.weights,
        optimisers=[torch.optim.AdamW([group], betas=(0.9, 0.98), weight_decay=0.03, fused=True)],
        losses=lambda _, rng: batch_losses(network, source(settings.crowds // shards, rng), model, rng),
        loss_weights=LOSS_WEIGHTS,
        shards=shards,
        save=lambda weights, path: save_network(replace(network, weights=weights), path),
        description=description,
    )
    return descend(problem, settings.steps, settings.seed, folder, progress)
