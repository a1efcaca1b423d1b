"""The training loop: AdamW, seeded, resumable, on the CPU, one GPU or several through torchrun."""

import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from crowdmesh.arrays import like
from crowdmesh.body.model import BodyModel
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.relation.architecture import Architecture, Network, is_silent, save_network
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.views import view_people
from crowdmesh.simulation.observing import PLANE_CAMERA, crowd_mates
from crowdmesh.training.appearance import PREFIX, encode, is_frozen
from crowdmesh.training.batches import Batch, Source
from crowdmesh.training.checkpoints import History, load_checkpoint, save_checkpoint
from crowdmesh.training.losses import LOSS_WEIGHTS, supervised_losses

WEIGHTS_FILE, CHECKPOINT_FILE = "weights.safetensors", "checkpoint.safetensors"
_LOG_STEPS = 50
_CHECKPOINT_SECONDS = 60
_DROPOUT = 0.5
"""Of an image feature. Unlike simulated crowds, pictures come round again and can be learned by heart."""
_BACKBONE_PACE = 0.05
"""Its share of the learning rate: it comes trained."""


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
    frozen_stages: int = 0
    """Of the ResNet, if there is one."""


def initial_weights(architecture: Architecture, rng: np.random.Generator) -> dict[str, np.ndarray]:
    weights = {}
    for layer, (inputs, outputs) in architecture.layers().items():
        gain = 0.05 if layer == "output" else 0.3 if layer.endswith(".out") else float(not is_silent(layer))
        weights[f"{layer}.weight"] = rng.normal(0, gain / inputs**0.5, (inputs, outputs))
        weights[f"{layer}.bias"] = np.zeros(outputs)
    return weights


def trainable(weights: dict[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    return {
        name: torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
        for name, values in weights.items()
    }


def batch_losses(network: Network, batch: Batch, model: BodyModel, rng: np.random.Generator) -> dict[str, Tensor]:
    device = network.weights["input.bias"].device
    views = view_people(batch.observations, PLANE_CAMERA, batch.truth.frame)
    neighbours = Neighbours(*(torch.as_tensor(part, device=device) for part in crowd_mates(batch.truth.crowd)))
    appearance = batch.appearance if batch.crops is None else encode(network, batch.crops)
    if appearance is not None:
        kept = like((rng.random(appearance.shape) > _DROPOUT) / (1 - _DROPOUT), network.weights["input.bias"])
        appearance = kept * (like(appearance, kept) if batch.crops is None else appearance)
    prediction = predict(network, views, neighbours, appearance, batch.truth.seated, batch.ground)
    return supervised_losses(prediction, views, neighbours, batch.truth, model)


def train(
    source: Source,
    model: BodyModel,
    settings: Settings,
    folder: Path,
    start: Network | None = None,
    device: str = "auto",
    on_step: Callable[[int, History], None] = lambda step, history: None,
    progress: Callable[[range], Iterable[int]] = iter,
    on_save: Callable[[History], None] = lambda history: None,
) -> History:
    """Train into `folder`, going on from its checkpoint if it has one. A resumed run equals an unbroken one."""
    with processes(device) as (rank, place):
        first = start.weights if start else initial_weights(settings.architecture, np.random.default_rng(settings.seed))
        description = json.dumps(asdict(settings))
        notes = (start.notes if start else {}) | {"settings": description}
        network = Network(settings.architecture, trainable(first, place), notes)
        optimiser = _optimiser(network.weights, settings.frozen_stages)
        parameters = [values for values in network.weights.values() if values.requires_grad]
        done, history = load_checkpoint(folder / CHECKPOINT_FILE, description, network.weights, optimiser)
        recent: list[dict[str, float]] = []
        saved_at = time.monotonic()

        for step in progress(range(done + 1, settings.steps + 1)):
            rng = np.random.default_rng([settings.seed, rank, step])
            losses = batch_losses(network, source(settings.crowds, rng), model, rng)
            losses["total"] = torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()
            optimiser.zero_grad()
            torch.autograd.backward(losses["total"])
            _average_gradients(parameters)
            if not torch.nn.utils.clip_grad_norm_(parameters, 3.0, foreach=True).isfinite():
                raise CrowdmeshError(f"training diverged at step {step}; try a lower learning rate")
            for group in optimiser.param_groups:
                group["lr"] = settings.learning_rate * _schedule(step, settings.steps) * group["pace"]
            optimiser.step()

            recent.append({name: loss.item() for name, loss in losses.items()})
            if step % _LOG_STEPS == 0 or step == settings.steps:
                history.append(
                    {"step": step} | {name: float(np.mean([row[name] for row in recent])) for name in losses}
                )
                recent.clear()
                if rank == 0 and (step == settings.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS):
                    weights = {name: values.detach().cpu().numpy() for name, values in network.weights.items()}
                    save_network(Network(settings.architecture, weights, notes), folder / WEIGHTS_FILE)
                    save_checkpoint(folder / CHECKPOINT_FILE, description, network.weights, optimiser, history)
                    on_save(history)
                    saved_at = time.monotonic()
            if rank == 0:
                on_step(step, history)
        if distributed.is_initialized():
            distributed.barrier()
    return history


def _optimiser(weights: dict[str, Tensor], frozen_stages: int) -> torch.optim.Optimizer:
    paces: dict[float, list[Tensor]] = {}
    for name, values in weights.items():
        if values.requires_grad_(not is_frozen(name, frozen_stages)).requires_grad:
            paces.setdefault(_BACKBONE_PACE if name.startswith(PREFIX) else 1.0, []).append(values)
    groups = [{"params": parameters, "pace": pace} for pace, parameters in paces.items()]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.03, fused=True)


def _schedule(step: int, steps: int) -> float:
    """A short rise, a plateau, and a straight fall over the last 70%."""
    return min(step / math.ceil(min(200, steps / 10)), 1.0, (steps + 1 - step) / (0.7 * steps))


def choose_device(device: str) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device == "auto":
        device = "cuda" if gpus else "cpu"
    name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device
    if name not in ("cpu", *gpus):
        raise InputError(device, f"PyTorch has no such device here, only {', '.join(['cpu', *gpus])}")
    return torch.device(name)


@contextmanager
def processes(device: str) -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device, joined to the others if torchrun started it."""
    place = choose_device(device)
    if distributed.is_initialized() or not distributed.is_torchelastic_launched():
        yield distributed.get_rank() if distributed.is_initialized() else 0, place
        return
    if place.type == "cuda":
        torch.cuda.set_device(place)
    distributed.init_process_group("nccl" if place.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), place
    finally:
        distributed.destroy_process_group()


def _average_gradients(parameters: list[Tensor]) -> None:
    if distributed.is_initialized():
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        joined = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(joined)
        for gradient, mean in zip(gradients, torch.split(joined, [g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))
