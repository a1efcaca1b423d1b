"""The channels of a glTF animation, with no more keys than their motion needs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.export.gltf import Document

_LONGEST_GAP = 128
_SHORT = np.iinfo(np.int16).max
_WORTH_OWN_TIMES = 2 / 3
"""A rotation's key takes 8 bytes, and a time that it does not share 4 more."""


class Timeline:
    def __init__(self, document: Document, times: Floats) -> None:
        """`times` (F,) are those of the video's frames. The animation starts at the first."""
        self._document, self.times = document, times - times[0]
        self._samplers: list[dict[str, Any]] = []
        self._channels: list[dict[str, Any]] = []

    def animator(self, start: int, stop: int) -> Callable[[int, str, Floats, float], None]:
        """A function that moves a node's `translation` or `rotation` through a value for each of these frames.

        Its last argument is how far a component may stray. The node itself must hold the first value.
        """
        times = self.times[start:stop]
        all_keys = cache(lambda: self._document.add_bounded(times))

        def animate(node: int, path: str, values: Floats, tolerance: float) -> None:
            if abs(values - values[0]).max() <= tolerance:
                return
            if (kept := needed_keys(times, values, tolerance)).mean() < _WORTH_OWN_TIMES:
                keys, values = self._document.add_bounded(times[kept]), values[kept]
            else:
                keys = all_keys()
            if path == "rotation":
                output = self._document.add_array(np.rint(values * _SHORT).astype(np.int16), normalized=True)
            else:
                output = self._document.add_array(values.astype(np.float32))
            self._add(node, path, input=keys, output=output)

        return animate

    def show(self, node: int, start: int, stop: int) -> None:
        """Shrink a node to nothing outside these frames. It changes midway between frames, safe from rounding."""
        sizes = {0.0: float(not start), float(self.times[-1]): float(stop == len(self.times))}
        for frame, size in ((start, 1.0), (stop, 0.0)):
            if 0 < frame < len(self.times):
                sizes[float(self.times[frame - 1 : frame + 1].mean())] = size
        keys, scales = np.array(sorted(sizes.items())).T
        output = self._document.add_array(np.outer(scales, np.ones(3)).astype(np.float32))
        self._add(node, "scale", input=self._document.add_bounded(keys), output=output, interpolation="STEP")

    def finish(self, name: str) -> None:
        if self._channels:
            self._document.add("animations", name=name, samplers=self._samplers, channels=self._channels)

    def _add(self, node: int, path: str, **sampler: Any) -> None:
        self._channels.append({"sampler": len(self._samplers), "target": {"node": node, "path": path}})
        self._samplers.append(sampler)


def needed_keys(times: Floats, values: Floats, tolerance: float) -> Bools:
    """Keys (T,) between which straight lines stay within `tolerance` of `values` (T, D).

    Stretches of 2, 4, 8 ... frames lose their inner keys if their two ends are enough.
    """
    count, gap = len(times), 2
    padded = np.minimum(np.arange(count + -count % _LONGEST_GAP + 1), count - 1)
    times, columns = times[padded], np.ascontiguousarray(values.T)[:, padded]
    kept, merged = np.ones(len(padded), bool), np.ones(len(padded) - 1, bool)
    while gap <= _LONGEST_GAP and len(stretches := np.flatnonzero(merged := merged[::2] & merged[1::2])):
        first = stretches * gap
        inner, last = first + np.arange(1, gap)[:, None], first + gap
        share = (times[inner] - times[first]) / np.maximum(times[last] - times[first], 1e-12)
        start, between, end = (columns.take(frames, axis=1) for frames in (first[None], inner, last[None]))
        merged[stretches] = abs(start + share * (end - start) - between).max(axis=(0, 1)) <= tolerance
        kept[gap // 2 :: gap] = ~merged
        gap *= 2
    return np.append(kept[: count - 1], True)
