"""DETR's ResNet-50 as ONNX operators, in floats or in bytes, with batch norm folded into the convolutions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.perception.detect.graph import Graph, Operand, quantized

Weights = Mapping[str, Floats]

_PREFIX = "model.backbone.conv_encoder.model."
_BLOCKS = (3, 4, 6, 3)
_MEAN = np.array([0.485, 0.456, 0.406]) * 255
_STD = np.array([0.229, 0.224, 0.225]) * 255
_POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}


@dataclass(frozen=True)
class Activity:
    """What a tensor holds on typical pictures, by channel."""

    low: Floats
    high: Floats
    mean: Floats


@dataclass(frozen=True)
class Tensor:
    """A result in the graph. In bytes, it stands for (byte − zero) × step."""

    result: str
    layer: str = ""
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

    def enter(self, layer: str, result: str) -> Tensor:
        self.results[layer] = result
        return Tensor(result, layer)

    def convolve(self, layer: str, x: Tensor, weight: Floats, bias: Floats, stride: int, relu: bool) -> Tensor:
        result = self.graph("Conv", x.result, weight, bias, **_geometry(weight, stride))
        return self.enter(layer, self.graph("Relu", result) if relu else result)

    def add_relu(self, layer: str, a: Tensor, b: Tensor) -> Tensor:
        return self.enter(layer, self.graph("Relu", self.graph("Add", a.result, b.result)))

    def leave(self, x: Tensor) -> str:
        return x.result


@dataclass(frozen=True)
class ByteLayers:
    """ReLU costs nothing here: a range that starts at zero clips the same way."""

    graph: Graph
    activity: Mapping[str, Activity]

    def enter(self, layer: str, result: str) -> Tensor:
        return self._result(layer, "QuantizeLinear", [result])

    def convolve(self, layer: str, x: Tensor, weight: Floats, bias: Floats, stride: int, relu: bool) -> Tensor:
        integers, steps = quantized(weight)
        rounding = weight - integers * steps[:, None, None, None]
        bias = bias + rounding.sum(axis=(2, 3)) @ self.activity[x.layer].mean
        integer_bias = np.rint(bias / (steps * x.step)).clip(-(2**30), 2**30).astype(np.int32)
        operands: list[Operand] = [*x.operands, integers, steps, np.zeros(len(steps), np.int8)]
        return self._result(layer, "QLinearConv", operands, integer_bias, **_geometry(weight, stride))

    def add_relu(self, layer: str, a: Tensor, b: Tensor) -> Tensor:
        return self._result(layer, "QLinearAdd", [*a.operands, *b.operands], domain="com.microsoft")

    def leave(self, x: Tensor) -> str:
        return self.graph("DequantizeLinear", *x.operands)

    def _result(self, layer: str, operator: str, operands: list[Operand], *bias: Operand, **attributes: Any) -> Tensor:
        low, high = min(self.activity[layer].low.min(), 0), self.activity[layer].high.max()
        step = float(high - low) / 255
        zero = round(-low / step)
        result = self.graph(operator, *operands, np.float32(step), np.uint8(zero), *bias, **attributes)
        return Tensor(result, layer, step, zero)


def features(layers: FloatLayers | ByteLayers, weights: Weights, pixels: str) -> str:
    """The map (1, 256, H / 32, W / 32) that the transformer reads, from RGB bytes (1, H, W, 3)."""
    graph = layers.graph

    def convolve(x: Tensor, layer: str, norm: str, stride: int = 1, relu: bool = True) -> Tensor:
        return layers.convolve(layer, x, *_folded(weights, layer, norm), stride, relu)

    planes = graph("Cast", graph("Transpose", pixels, perm=[0, 3, 1, 2]), to=1)
    normal = graph("Mul", graph("Sub", planes, _MEAN[:, None, None]), 1 / _STD[:, None, None])
    x = convolve(layers.enter("input", normal), "conv1", "bn1", stride=2)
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
    return graph(
        "Conv", layers.leave(x), weights["model.input_projection.weight"], weights["model.input_projection.bias"]
    )


def _geometry(weight: Floats, stride: int) -> dict[str, list[int]]:
    return {"strides": [stride] * 2, "pads": [weight.shape[-1] // 2] * 4}


def _folded(weights: Weights, convolution: str, norm: str) -> tuple[Floats, Floats]:
    gain, shift, mean, variance = (
        weights[f"{_PREFIX}{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = gain / np.sqrt(variance + 1e-5)
    return weights[f"{_PREFIX}{convolution}.weight"] * gain[:, None, None, None], shift - mean * gain
