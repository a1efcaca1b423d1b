"""From high dynamic range and wide gamut to ordinary video colours, by ITU-R BT.2100, BT.2408 and BT.2087."""

from functools import cache

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Pixels

# Code points of ITU-T H.273.
_PQ, _HLG = 16, 18
_BT2020_PRIMARIES = 9
_BT709_MATRIX, _UNSPECIFIED_MATRIX, _BT601_MATRIX = 1, 2, 6

_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
_KNEE = 0.5
"""Of white. Darker tones are kept as they are, and all brighter ones share the rest of the range."""
_GAMMA, _HLG_GAMMA = 2.4, 1.2
_BT709_FROM_BT2020 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_BT2020_LUMINANCE = np.array([[0.2627, 0.678, 0.0593]])
_SIGNAL = np.linspace(0, 1, 256)
_STRIP_ROWS = 32  # Their floats stay in the cache.


def matrix_of(stated: int, width: int, height: int) -> int:
    """Like players, take an untagged video as BT.709 if it is larger than standard definition."""
    if stated != _UNSPECIFIED_MATRIX:
        return stated
    return _BT709_MATRIX if max(width, height) >= 1280 or min(width, height) > 576 else _BT601_MATRIX


def ordinary_grey(grey: Pixels, transfer: int) -> Pixels:
    return np.asarray(cv2.LUT(grey, _greys(transfer)), np.uint8) if transfer in (_PQ, _HLG) else grey


def ordinary_rgb(rgb: Pixels, transfer: int, primaries: int) -> Pixels:
    if primaries != _BT2020_PRIMARIES:
        return ordinary_grey(rgb, transfer)
    result, linear, signals = np.empty(rgb.shape, np.uint8), _linear(transfer), _signals(transfer)
    for top in range(0, len(rgb), _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS)
        light = cv2.LUT(rgb[rows], linear)
        if transfer == _HLG:
            gain = _hlg_gain(np.asarray(cv2.transform(light, _BT2020_LUMINANCE), np.float32))
            light = cv2.multiply(light, cv2.cvtColor(gain, cv2.COLOR_GRAY2RGB))
        light = cv2.threshold(cv2.transform(light, _BT709_FROM_BT2020), 0, 0, cv2.THRESH_TOZERO)[1]
        cv2.LUT(cv2.convertScaleAbs(np.sqrt(light / (light + 1)), alpha=255), signals, result[rows])
    return result


@cache
def _linear(transfer: int) -> Floats:
    """(256,): the light of each signal, where white is 1. HLG's is the scene's, and needs `_hlg_gain`."""
    if transfer == _PQ:
        power = _SIGNAL ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        light = 10_000 / _WHITE_NITS * ratio ** (1 / 0.1593017578125)
    elif transfer == _HLG:
        bright = (np.exp((_SIGNAL - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(_SIGNAL <= 0.5, _SIGNAL**2 / 3, bright)
    else:
        light = _SIGNAL**_GAMMA
    return np.asarray(light, np.float32)


def _hlg_gain(luminance: Floats) -> Floats:
    return _HLG_PEAK_NITS / _WHITE_NITS * luminance ** (_HLG_GAMMA - 1)


@cache
def _greys(transfer: int) -> Pixels:
    light = _linear(transfer)
    return _encoded(light * _hlg_gain(light) if transfer == _HLG else light, transfer)


@cache
def _signals(transfer: int) -> Pixels:
    """(256,): by the root of light / (light + 1), which spreads all light, however bright, over a table."""
    return _encoded(_SIGNAL**2 / (1 - _SIGNAL**2).clip(1e-6), transfer)


def _encoded(light: Floats, transfer: int) -> Pixels:
    if transfer in (_PQ, _HLG):
        excess = (light - _KNEE).clip(0)
        light = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    return np.asarray(np.rint(255 * light.clip(0, 1) ** (1 / _GAMMA)), np.uint8)
