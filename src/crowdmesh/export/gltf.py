"""The container of binary glTF 2.0: lists of JSON objects that refer to one another by index, and one buffer."""

import struct
from collections import defaultdict
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

_COMPONENT_TYPES = {"uint8": 5121, "uint16": 5123, "float32": 5126}
_ELEMENT_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_TARGETS = {"vertices": {"target": 34962}, "indices": {"target": 34963}, "matrices": {}}
_ALIGNMENT = 4


class Document:
    def __init__(self) -> None:
        self._lists: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._buffer = bytearray()

    def count(self, kind: str) -> int:
        """The index that the next object of this kind will get."""
        return len(self._lists[kind])

    def add(self, kind: str, **fields: Any) -> int:
        self._lists[kind].append(fields)
        return self.count(kind) - 1

    def add_array(self, array: NDArray[Any], use: Literal["vertices", "indices", "matrices"], **fields: Any) -> int:
        """Store an array and return the index of its accessor."""
        view = self.add("bufferViews", buffer=0, byteOffset=len(self._buffer), byteLength=array.nbytes, **_TARGETS[use])
        self._buffer += array.tobytes() + bytes(-array.nbytes % _ALIGNMENT)
        return self.add(
            "accessors",
            bufferView=view,
            componentType=_COMPONENT_TYPES[array.dtype.name],
            type=_ELEMENT_TYPES[array.shape[1:]],
            count=len(array),
            **fields,
        )

    def add_positions(self, points: NDArray[Any]) -> int:
        points = points.astype(np.float32)
        return self.add_array(points, "vertices", min=points.min(axis=0).tolist(), max=points.max(axis=0).tolist())

    def encode(self, roots: list[int]) -> bytes:
        """The file, with the nodes `roots` as its scene."""
        content = {
            **self._lists,
            "scenes": [{"nodes": roots}],
            "buffers": [{"byteLength": len(self._buffer)}] if self._buffer else [],
        }
        header = {"asset": {"version": "2.0", "generator": "crowdmesh"}, "scene": 0}
        text = msgspec.json.encode(header | {kind: entries for kind, entries in content.items() if entries})
        text += b" " * (-len(text) % _ALIGNMENT)
        chunks: list[bytes | bytearray] = [struct.pack("<I4s", len(text), b"JSON"), text]
        if self._buffer:
            chunks += [struct.pack("<I4s", len(self._buffer), b"BIN"), self._buffer]
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])
