"""A training run's whole state in one safetensors file, which loads without pickle."""

import json
from pathlib import Path
from typing import TypeAlias

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.relation.architecture import is_silent

CHECKPOINT_FORMAT = 2
History: TypeAlias = list[dict[str, float]]
"""Rows of `step` and the mean of each loss since the row before."""


def save_checkpoint(
    path: Path, settings: str, weights: dict[str, Tensor], optimiser: torch.optim.Optimizer, history: History
) -> None:
    tensors = {f"weights/{name}": values for name, values in weights.items()}
    for name, values in weights.items():
        tensors |= {f"{part}/{name}": state for part, state in optimiser.state[values].items()}
    metadata = {"checkpoint_format": str(CHECKPOINT_FORMAT), "settings": settings, "history": json.dumps(history)}
    with replacing(path) as partial:
        partial.write_bytes(save({name: values.detach().cpu() for name, values in tensors.items()}, metadata))


def load_checkpoint(
    path: Path, settings: str, weights: dict[str, Tensor], optimiser: torch.optim.Optimizer
) -> tuple[int, History]:
    """Restore the weights and the optimiser in place, if `path` exists. Returns the steps done and their history."""
    if not path.exists():
        return 0, []
    try:
        with safe_open(path, "pt") as stored, torch.no_grad():
            metadata = stored.metadata() or {}
            if (version := int(metadata["checkpoint_format"])) > CHECKPOINT_FORMAT:
                raise ValueError("it needs a newer crowdmesh")
            wanted = json.loads(settings)
            for name, value in json.loads(metadata["settings"]).items():
                if wanted.get(name) != value:
                    raise ValueError(f"its run had {name} = {value}; repeat that, or train into another folder")
            for name, values in weights.items():
                if version == 1 and is_silent(name):
                    values.zero_()
                elif stored.get_slice(f"weights/{name}").get_shape() != list(values.shape):
                    raise ValueError(f"its layer {name} has another size")
            for key in stored.keys():  # noqa: SIM118
                part, name = key.split("/")
                if part == "weights":
                    weights[name].copy_(stored.get_tensor(key))
                else:
                    optimiser.state[weights[name]][part] = stored.get_tensor(key).to(weights[name].device, copy=True)
            history: History = json.loads(metadata["history"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(path, f"cannot be resumed: {error}") from error
    return int(history[-1]["step"]), history
