"""The container of binary glTF 2.0: lists of JSON objects that refer to one another by index, and one buffer."""

import io
import shutil
import struct
from collections import defaultdict
from typing import IO, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdmesh.errors import InputError

Use = Literal["vertices", "indices", "other"]

_COMPONENT_TYPES = {"uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
_ELEMENT_TYPES = {(): "SCALAR", (2,): "VEC2", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_TARGETS = {"vertices": {"target": 34962}, "indices": {"target": 34963}, "other": {}}
_ALIGNMENT = 4
_MOST_BYTES = 2**32 - 1


class Document:
    def __init__(self, buffer: IO[bytes] | None = None) -> None:
        """The arrays wait in `buffer`, an empty file, or else in memory."""
        self._lists: defaultdict[str, list[Any]] = defaultdict(list)
        self._buffer = io.BytesIO() if buffer is None else buffer

    def count(self, kind: str) -> int:
        """The index that the next object of this kind will get."""
        return len(self._lists[kind])

    def add(self, kind: str, **fields: Any) -> int:
        self._lists[kind].append(fields)
        return self.count(kind) - 1

    def use_extension(self, name: str) -> None:
        self._lists["extensionsUsed"].append(name)

    def add_bytes(self, content: bytes, use: Use = "other") -> int:
        """Store bytes and return the index of their view."""
        start = self._buffer.tell()
        self._buffer.write(content + bytes(-len(content) % _ALIGNMENT))
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(content), **_TARGETS[use])

    def add_array(self, array: NDArray[Any], use: Use = "other", **fields: Any) -> int:
        """Store an array and return the index of its accessor."""
        return self.add(
            "accessors",
            bufferView=self.add_bytes(array.tobytes(), use),
            componentType=_COMPONENT_TYPES[array.dtype.name],
            type=_ELEMENT_TYPES[array.shape[1:]],
            count=len(array),
            **fields,
        )

    def add_bounded(self, array: NDArray[Any], use: Use = "other") -> int:
        """Store positions or times, whose bounds glTF wants stated."""
        array = array.astype(np.float32)
        columns = array.reshape(len(array), -1)
        return self.add_array(array, use, min=columns.min(axis=0).tolist(), max=columns.max(axis=0).tolist())

    def write(self, roots: list[int], file: IO[bytes]) -> None:
        """The file, with the nodes `roots` as its scene."""
        size = self._buffer.tell()
        content = {**self._lists, "scenes": [{"nodes": roots}], "buffers": [{"byteLength": size}] if size else []}
        header = {"asset": {"version": "2.0", "generator": "crowdmesh"}, "scene": 0}
        text = msgspec.json.encode(header | {kind: entries for kind, entries in content.items() if entries})
        text += b" " * (-len(text) % _ALIGNMENT)
        if (total := 20 + len(text) + (8 + size if size else 0)) > _MOST_BYTES:
            raise InputError("outputs", "a GLB holds at most 4 GB: leave glb out, or take less with --start and --end")
        file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text)
        if size:
            file.write(struct.pack("<I4s", size, b"BIN"))
            self._buffer.seek(0)
            shutil.copyfileobj(self._buffer, file)

    def encode(self, roots: list[int]) -> bytes:
        self.write(roots, file := io.BytesIO())
        return file.getvalue()
