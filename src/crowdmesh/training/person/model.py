"""The person network in PyTorch. `perception.person.build` writes the same one for ONNX Runtime."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from crowdmesh.perception.person.weights import (
    BLOCKS,
    FIRST_TUNED,
    HEADS,
    NORM_EPSILON,
    TAPPED,
    WIDTH,
    Backbone,
    Weights,
    weight_shapes,
)

_PERSON_HEAD_SAY = 0.35
"""The share of its gradient that reaches DINOv2. Its labels are few and noisy, and would drown the keypoints'."""


def initial_weights(rng: np.random.Generator) -> Weights:
    """DINOv2 as it is, under random heads."""
    weights: Weights = {name: np.zeros(shape) for name, shape in weight_shapes().items()}
    for name, values in weights.items():
        if name.endswith((".down", ".weight")):
            values += rng.normal(0, (0.1 if ".out." in name else 1) / len(values) ** 0.5, values.shape)
    return weights


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it. Elsewhere it is emulated, and slower than float32."""
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class _TunedLinear(torch.autograd.Function):
    """x @ (weight + down @ up) + bias. The gradient of the whole weight, a third of the work, is never formed."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, down: Tensor, up: Tensor, bias: Tensor) -> Tensor:
        merged = torch.addmm(weight, down, up)
        context.save_for_backward(x, merged, down, up)
        return torch.addmm(bias, x, merged)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (x, merged, down, up) = gradients, context.saved_tensors
        return gradient @ merged.T, None, x.T @ (gradient @ up.T), (x @ down).T @ gradient, gradient.sum(dim=0)


class Model:
    def __init__(self, backbone: Backbone, weights: dict[str, Tensor], dtype: torch.dtype) -> None:
        self.backbone, self.weights, self.dtype = backbone, weights, dtype
        self.device = weights["marks"].device
        self._layers = {
            name: [self.tensor(part) for part in (layer.weight, layer.bias, layer.gain)]
            for name, layer in backbone.layers.items()
        }

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self.device, self.dtype)

    def __call__(self, patches: np.ndarray, positions: np.ndarray, marks: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """The outputs by patch (N, T, ·) and by person (N, ·), and each person's feature."""
        count, marked = len(patches), self.tensor(marks)
        x = self._linear("patch", self.tensor(patches).flatten(0, 1) - 128).view(count, -1, WIDTH)
        x = torch.cat([self.tensor(self.backbone.class_token).expand(count, 1, -1), x + self.tensor(positions)], dim=1)
        tapped = []
        for block in range(BLOCKS):
            if block == FIRST_TUNED:
                x = x + torch.nn.functional.pad(marked, (0, 0, 1, 0)) @ self.weights["marks"].to(self.dtype)
            x = self._block(f"block{block}", x)
            if block in TAPPED:
                tapped.append(_normalised(x))
        tokens = torch.cat(tapped, dim=-1)
        inside = marked[..., :1] / marked[..., :1].sum(dim=1, keepdim=True)
        pooled = torch.cat([tokens[:, 0], (inside.mT @ tokens[:, 1:])[:, 0]], dim=-1)
        pooled = pooled.float().detach().lerp(pooled.float(), _PERSON_HEAD_SAY)
        feature = gelu(self._head("person.hidden", pooled))
        by_patch = self._head("patch.out", gelu(self._head("patch.hidden", tokens)))
        return by_patch[:, 1:].float(), self._head("person.out", feature), feature

    def _block(self, name: str, x: Tensor) -> Tensor:
        shape, x = x.shape, x.flatten(0, 1)
        roles = self._linear(f"{name}.attend", _normalised(x)).view(*shape[:2], 3, HEADS, -1)
        queries, keys, values = roles.permute(2, 0, 3, 1, 4).contiguous().unbind()
        # Spelled out, since PyTorch's own attention takes five times as long to differentiate on a CPU.
        mixed = ((queries * (HEADS / WIDTH) ** 0.5) @ keys.mT).softmax(dim=-1) @ values
        x = x + self._linear(f"{name}.mix", mixed.transpose(1, 2).reshape(x.shape))
        return (x + self._linear(f"{name}.narrow", gelu(self._linear(f"{name}.widen", _normalised(x))))).view(shape)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        weight, bias, gain = self._layers[name]
        if f"{name}.up" not in self.weights:
            return torch.addmm(bias, x, weight)
        down, up, shift = (self.weights[f"{name}.{part}"].to(self.dtype) for part in ("down", "up", "bias"))
        tuned: Tensor = _TunedLinear.apply(x, weight, down, up * gain, bias + shift * gain)  # type: ignore[no-untyped-call]
        return tuned

    def _head(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}.weight"].to(x.dtype) + self.weights[f"{name}.bias"].to(x.dtype)


def _normalised(x: Tensor) -> Tensor:
    return layer_norm(x, (WIDTH,), eps=NORM_EPSILON)
