"""DETR's ResNet-50 as ONNX operators, in floats or in bytes, with batch norm folded into the convolutions.

A change in the last bit of one step redraws the rounding noise of every later layer. So the constants come only from
arithmetic that is the same on every CPU: single IEEE operations, and sums of integers.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import TensorProto

from crowdmesh.arrays import Floats, Ints
from crowdmesh.perception.graph import Graph, Operand, quantized

Weights = Mapping[str, Floats]

_PREFIX = "model.backbone.conv_encoder.model."
_BLOCKS = (3, 4, 6, 3)
_MEAN = np.array([0.485, 0.456, 0.406]) * 255
_STD = np.array([0.229, 0.224, 0.225]) * 255
_POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
_FIXED_POINT = 2**12


@dataclass(frozen=True)
class Tensor:
    """A result in the graph. In bytes, it stands for (byte − zero) × step × its channel's scale."""

    result: str
    layer: str
    step: float = 1
    zero: int = 0

    @property
    def operands(self) -> tuple[str, np.float32, np.uint8]:
        return self.result, np.float32(self.step), np.uint8(self.zero)


@dataclass(frozen=True)
class FloatLayers:
    graph: Graph
    results: dict[str, str] = field(default_factory=dict)
    """Each layer's result, for calibration."""

    def enter(self, layer: str, planes: str) -> Tensor:
        return self._result(layer, self.graph("Cast", planes, to=TensorProto.FLOAT))

    def convolve(self, layer: str, x: Tensor, weight: Floats, bias: Floats, relu: bool, **geometry: Any) -> Tensor:
        result = self.graph("Conv", x.result, weight, bias, **geometry)
        return self._result(layer, self.graph("Relu", result) if relu else result)

    def add_relu(self, layer: str, a: Tensor, b: Tensor) -> Tensor:
        return self._result(layer, self.graph("Relu", self.graph("Add", a.result, b.result)))

    def leave(self, x: Tensor) -> str:
        return x.result

    def _result(self, layer: str, result: str) -> Tensor:
        self.results[layer] = result
        return Tensor(result, layer)


@dataclass(frozen=True)
class ByteLayers:
    """ReLU costs nothing here: a range that starts at zero clips the same way."""

    graph: Graph
    ranges: Mapping[str, Floats]
    """`<layer>.range`, the least and most of value / scale; `<layer>.mean` and `<layer>.scale`, by channel.

    Only a layer that nothing but convolutions read can have scales.
    """

    def enter(self, layer: str, planes: str) -> Tensor:
        return Tensor(planes, layer)

    def convolve(self, layer: str, x: Tensor, weight: Floats, bias: Floats, relu: bool, **geometry: Any) -> Tensor:
        scale_in, scale_out = self._scale(x.layer), self._scale(layer)
        weight = weight * (scale_in / scale_out[:, None])[..., None, None]
        integers, steps = quantized(weight)
        errors = _fixed(weight / steps[:, None, None, None] - integers)
        carries = _carries(errors)
        integers, errors = (integers + carries).astype(np.int8), errors - carries * _FIXED_POINT
        mean_error = errors.sum(axis=(2, 3)) @ _fixed(self._measured(x.layer, "mean") / scale_in / x.step)
        bias = bias / scale_out / (steps * x.step) + mean_error / _FIXED_POINT**2
        integer_bias = np.rint(bias).clip(-(2**30), 2**30).astype(np.int32)
        operands: list[Operand] = [*x.operands, integers, steps, np.zeros(len(steps), np.int8)]
        return self._result(layer, "QLinearConv", operands, integer_bias, **geometry)

    def add_relu(self, layer: str, a: Tensor, b: Tensor) -> Tensor:
        return self._result(layer, "QLinearAdd", [*a.operands, *b.operands], domain="com.microsoft")

    def leave(self, x: Tensor) -> str:
        return self.graph("DequantizeLinear", *x.operands)

    def _measured(self, layer: str, quantity: str) -> Floats:
        return self.ranges[f"{layer}.{quantity}"].astype(float)

    def _scale(self, layer: str) -> Floats:
        return self._measured(layer, "scale") if f"{layer}.scale" in self.ranges else np.ones(1)

    def _result(self, layer: str, operator: str, operands: list[Operand], *bias: Operand, **attributes: Any) -> Tensor:
        low, high = self._measured(layer, "range").tolist()
        step = (high - low) / 255
        zero = round(-low / step)
        result = self.graph(operator, *operands, np.float32(step), np.uint8(zero), *bias, **attributes)
        return Tensor(result, layer, step, zero)


def features(layers: FloatLayers | ByteLayers, weights: Weights, pixels: str) -> str:
    """The map (1, 2048, H / 32, W / 32) from RGB bytes (1, H, W, 3)."""
    graph = layers.graph

    def convolve(x: Tensor, layer: str, norm: str, stride: int = 1, relu: bool = True) -> Tensor:
        weight, bias = _folded(weights, layer, norm)
        return layers.convolve(layer, x, weight, bias, relu, strides=[stride] * 2, pads=[weight.shape[-1] // 2] * 4)

    # The first convolution takes over the normalisation of the pixels, so its padding is the mean colour.
    weight, bias = _folded(weights, "conv1", "bn1")
    weight = weight / _STD[:, None, None]
    bias = bias - [math.fsum(kernel.flat) for kernel in weight * _MEAN[:, None, None]]
    planes = graph("Transpose", _padded(graph, pixels, weight.shape[-1] // 2), perm=[0, 3, 1, 2])
    x = layers.convolve("conv1", layers.enter("input", planes), weight, bias, relu=True, strides=[2, 2])
    x = replace(x, result=graph("MaxPool", x.result, **_POOL))
    for stage, count in enumerate(_BLOCKS, 1):
        for index in range(count):
            block, stride = f"layer{stage}.{index}", 2 if index == 0 and stage > 1 else 1
            y = convolve(x, f"{block}.conv1", f"{block}.bn1")
            y = convolve(y, f"{block}.conv2", f"{block}.bn2", stride)
            y = convolve(y, f"{block}.conv3", f"{block}.bn3", relu=False)
            if index == 0:
                x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride, relu=False)
            x = layers.add_relu(block, x, y)
    return layers.leave(x)


def _padded(graph: Graph, pixels: str, width: int) -> str:
    for axis in (1, 2):
        shape = graph("Where", np.arange(4) == axis, np.array(width), graph("Shape", pixels))
        border = graph("Expand", np.rint(_MEAN).astype(np.uint8), shape)
        pixels = graph("Concat", border, pixels, border, axis=axis)
    return pixels


def _fixed(values: Floats) -> Ints:
    return np.rint(values * _FIXED_POINT).astype(np.int64)


def _carries(errors: Ints) -> Ints:
    """The weights to round the other way (±1), so that each kernel's errors cancel.

    Neighbouring pixels are alike, so their sum matters most (SQuant, Guo et al. 2022).
    """
    rows = errors.reshape(*errors.shape[:2], -1)
    excess = np.rint(rows.sum(axis=-1, keepdims=True) / _FIXED_POINT).astype(np.int64)
    ranks = (-np.sign(excess) * rows).argsort(kind="stable").argsort(kind="stable")
    carries: Ints = np.sign(excess) * (ranks < abs(excess))
    return carries.reshape(errors.shape)


def _folded(weights: Weights, convolution: str, norm: str) -> tuple[Floats, Floats]:
    gain, shift, mean, variance = (
        weights[f"{_PREFIX}{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / np.sqrt(variance + 1e-5)
    return weights[f"{_PREFIX}{convolution}.weight"] * gain[:, None, None, None], shift - mean * gain
