"""Muon (Jordan et al. 2024), with all matrices of one shape in one batch. PyTorch's takes them one by one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.92
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
_ITERATIONS = 5
_ADAM_RMS = 0.2
"""Updates are scaled to about the size of Adam's, so that one learning rate suits both."""


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "decay": 0.0})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        by_shape = defaultdict(list)
        for group in self.param_groups:
            for matrix in group["params"]:
                matrix.mul_(1 - group["lr"] * group["decay"])
                state = self.state[matrix]
                momentum = state.setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 1 - _MOMENTUM)
                ahead, tall = matrix.grad.lerp(momentum, _MOMENTUM), matrix.shape[0] > matrix.shape[1]
                wide, ahead = (matrix.T, ahead.T) if tall else (matrix, ahead)
                by_shape[wide.shape].append((wide, ahead, group["lr"]))
        for shape, members in by_shape.items():
            updates = self._orthogonalised(torch.stack([ahead for _, ahead, _ in members]))
            for (wide, _, rate), update in zip(members, updates, strict=True):
                wide.add_(update, alpha=-rate * _ADAM_RMS * shape[1] ** 0.5)

    def _orthogonalised(self, x: Tensor) -> Tensor:
        first, second, third = _NEWTON_SCHULZ
        x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self._dtype)
        for _ in range(_ITERATIONS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=second, alpha=third), x, beta=first)
        return x
