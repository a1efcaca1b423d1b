"""A training run's whole state in one safetensors file, which loads without pickle."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.optim import Optimizer

from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.relation.architecture import upgraded

CHECKPOINT_FORMAT = 3
History: TypeAlias = list[dict[str, float]]
"""Rows of `step` and the mean of each loss since the row before."""


def save_checkpoint(
    path: Path, settings: str, weights: dict[str, Tensor], optimisers: Sequence[Optimizer], history: History
) -> None:
    tensors = {f"weights/{name}": values for name, values in weights.items()}
    for name, values in weights.items():
        tensors |= {f"{part}/{name}": state for part, state in _state(optimisers, values).items()}
    metadata = {"checkpoint_format": str(CHECKPOINT_FORMAT), "settings": settings, "history": json.dumps(history)}
    with replacing(path) as partial:
        partial.write_bytes(save({name: values.detach().cpu() for name, values in tensors.items()}, metadata))


def load_checkpoint(
    path: Path, settings: str, weights: dict[str, Tensor], optimisers: Sequence[Optimizer]
) -> tuple[int, History]:
    """Restore the weights and the optimiser in place, if `path` exists. Returns the steps done and their history."""
    if not path.exists():
        return 0, []
    try:
        parts = defaultdict[str, dict[str, np.ndarray]](dict)
        with safe_open(path, "numpy") as stored:
            metadata = stored.metadata() or {}
            for key in stored.keys():  # noqa: SIM118
                part, name = key.split("/")
                parts[part][name] = stored.get_tensor(key)
        if (version := int(metadata["checkpoint_format"])) > CHECKPOINT_FORMAT:
            raise ValueError("it needs a newer crowdmesh")
        if any(name.startswith("backbone.") for name in parts["weights"]):
            raise ValueError("its run trained a ResNet; give the weights beside it as --init, with --images")
        wanted = json.loads(settings)
        for name, value in json.loads(metadata["settings"]).items():
            if wanted.get(name, value) != value:
                raise ValueError(f"its run had {name} = {value}; repeat that, or train into another folder")
        shapes = {name: tuple(values.shape) for name, values in weights.items()}
        for name, values in upgraded(parts.pop("weights"), version, shapes).items():
            if values.shape != shapes[name]:
                raise ValueError(f"its layer {name} has another size")
            weights[name].detach().copy_(torch.tensor(values))
        for part, arrays in parts.items():
            fitting = arrays if part == "step" else upgraded(arrays, version, shapes)
            for name in arrays:
                _state(optimisers, weights[name])[part] = torch.tensor(fitting[name], device=weights[name].device)
        history: History = json.loads(metadata["history"].replace('"doubt"', '"uncertainty"'))
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(path, f"cannot be resumed: {error}") from error
    return int(history[-1]["step"]), history


def _state(optimisers: Sequence[Optimizer], weight: Tensor) -> dict[str, Tensor]:
    """What the optimiser that moves `weight` remembers of it."""
    owners = (each for each in optimisers for group in each.param_groups if any(p is weight for p in group["params"]))
    state: dict[str, Tensor] = next(owners).state[weight]
    return state
