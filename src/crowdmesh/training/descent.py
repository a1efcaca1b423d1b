"""Gradient descent for either network: seeded, resumable, on the CPU, one GPU or several through torchrun."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, distributed

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export.pictures import encode_png
from crowdmesh.files import replacing
from crowdmesh.render.curves import draw_curves
from crowdmesh.threads import core_count
from crowdmesh.training.checkpoints import History, load_checkpoint, save_checkpoint

WEIGHTS_FILE, CHECKPOINT_FILE, CURVES_FILE = "weights.safetensors", "checkpoint.safetensors", "curves.png"
_LOG_STEPS = 50
_CHECKPOINT_SECONDS = 60
_LARGEST_GRADIENT = 3.0

Progress: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Passes items on, and may show how far they have got under a title."""


def quietly(items: Sequence[Any], title: str) -> Iterable[Any]:
    return items


@dataclass(frozen=True)
class Problem:
    weights: dict[str, Tensor]
    optimisers: Sequence[torch.optim.Optimizer]
    """Each of their groups has a `peak` learning rate."""
    losses: Callable[[int, np.random.Generator], dict[str, Tensor]]
    """Of one shard of the batch of a step."""
    loss_weights: dict[str, float]
    shards: int
    """A step's batch comes in so many parts. On a CPU each takes one core, which wastes less than sharing all."""
    save: Callable[[dict[str, np.ndarray], Path], None]
    description: str
    """The settings as JSON. A run is resumed only with the same."""


def descend(problem: Problem, steps: int, seed: int, folder: Path, progress: Progress = quietly) -> History:
    """Train into `folder`, going on from its checkpoint if it has one. A resumed run equals an unbroken one."""
    weights, rank = problem.weights, distributed.get_rank() if distributed.is_initialized() else 0
    done, history = load_checkpoint(folder / CHECKPOINT_FILE, problem.description, weights, problem.optimisers)
    parameters, saved_at = list(weights.values()), time.monotonic()
    recent: list[dict[str, float]] = []

    def shard(key: tuple[int, int]) -> tuple[dict[str, float], Sequence[Tensor]]:
        losses = problem.losses(key[0], np.random.default_rng([seed, rank, *key]))
        losses["total"] = torch.stack([problem.loss_weights[name] * loss for name, loss in losses.items()]).sum()
        gradients = torch.autograd.grad(losses["total"] / problem.shards, parameters, materialize_grads=True)
        return {name: loss.item() for name, loss in losses.items()}, gradients

    with _one_thread_each(problem.shards) as pool:
        for step in progress(range(done + 1, steps + 1), "Training"):
            losses, gradients = zip(*pool.map(shard, [(step, part) for part in range(problem.shards)]), strict=True)
            for parameter, (first, *others) in zip(parameters, zip(*gradients, strict=True), strict=True):
                parameter.grad = sum(others, first).contiguous()
            _average_gradients(parameters)
            if not torch.nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT, foreach=True).isfinite():
                raise CrowdmeshError(f"training diverged at step {step}; try a lower learning rate")
            for optimiser in problem.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = group["peak"] * _schedule(step, steps)
                optimiser.step()

            recent += losses
            if step % _LOG_STEPS == 0 or step == steps:
                history.append(
                    {"step": step} | {key: float(np.mean([row[key] for row in recent])) for key in recent[0]}
                )
                recent.clear()
                if rank == 0 and (step == steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS):
                    problem.save(
                        {name: each.detach().cpu().numpy() for name, each in weights.items()}, folder / WEIGHTS_FILE
                    )
                    save_checkpoint(folder / CHECKPOINT_FILE, problem.description, weights, problem.optimisers, history)
                    _write_curves(folder / CURVES_FILE, history)
                    saved_at = time.monotonic()
    if distributed.is_initialized():
        distributed.barrier()
    return history


def shards_on(device: torch.device, most: int) -> int:
    """Into how many parts to cut a batch."""
    return max(1, min(core_count(), most)) if device.type == "cpu" else 1


def trainable(weights: dict[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    return {
        name: torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
        for name, values in weights.items()
    }


def choose_device(device: str) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device == "auto":
        device = "cuda" if gpus else "cpu"
    name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device
    if name not in ("cpu", *gpus):
        raise InputError(device, f"PyTorch has no such device here, only {', '.join(['cpu', *gpus])}")
    return torch.device(name)


@contextmanager
def processes(device: torch.device) -> Iterator[None]:
    """Join this process to the others, if torchrun started it."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def _one_thread_each(workers: int) -> Iterator[ThreadPoolExecutor]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(workers) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def _schedule(step: int, steps: int) -> float:
    """A short rise, a plateau, and a straight fall over the last 70%."""
    return min(step / math.ceil(min(200, steps / 10)), 1.0, (steps + 1 - step) / (0.7 * steps))


def _average_gradients(parameters: list[Tensor]) -> None:
    if distributed.is_initialized():
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        joined = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(joined)
        for gradient, mean in zip(gradients, torch.split(joined, [g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view_as(gradient))


def _write_curves(path: Path, history: History) -> None:
    names = ["total", *(name for name in history[-1] if name not in ("step", "total"))]
    curves = {name: [row[name] for row in history] for name in names}
    with replacing(path) as partial:
        partial.write_bytes(encode_png(draw_curves([row["step"] for row in history], curves)))
