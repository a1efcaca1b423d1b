"""Recognising a source in a later run: by where it lies, or by its content once it has been moved or renamed.

Nothing in an output folder may give a path away. So the path is kept encrypted, with the source's content as the key.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crowdmesh.batch.fingerprints import digest
from crowdmesh.batch.source import Source
from crowdmesh.errors import InputError


@dataclass(frozen=True)
class Origin:
    path: str
    """Of the photo, the video or the keypoint file, from the output folder."""
    stem: str
    """The source's name without its suffix."""
    place: str
    """A digest of the path, and of the entry in a keypoint file."""
    key: str
    """Empty if the source cannot be read."""

    @classmethod
    def of(cls, source: Source, out: Path) -> Self:
        stem, file, entry, key = (source.name.parent / source.name.stem).as_posix(), source.path, None, ""
        if file is None and source.record:
            file, entry = source.record.source, (source.record.image_id, source.record.name)
        if file is None:
            return cls("", stem, digest(source.name.as_posix()), key)
        path = str(Path(os.path.realpath(file.parent), file.name))
        with suppress(ValueError):  # They may be on different drives.
            path = os.path.relpath(path, os.path.realpath(out))
        with suppress(InputError):
            key = "" if source.fault else source.content
        return cls(path, stem, digest(path, entry), key)

    @property
    def content(self) -> str:
        """Tells sources of equal content, without giving the key away."""
        return self.key and digest("content", self.key)

    def encrypted(self) -> str:
        return self._xor(json.dumps([self.path, self.stem]).encode(), self.place).hex() if self.key else ""

    def former_stem(self, encrypted: str, place: str, out: Path) -> str | None:
        """For another origin of the same content: its stem if its file is gone, and so has become this one."""
        try:
            path, stem = json.loads(self._xor(bytes.fromhex(encrypted), place))
        except ValueError:
            return None
        return None if os.path.lexists(out / path) else str(stem)

    def _xor(self, message: bytes, nonce: str) -> bytes:
        stream = hashlib.shake_256(f"{self.key} {nonce}".encode()).digest(len(message))
        return bytes(a ^ b for a, b in zip(message, stream, strict=True))
