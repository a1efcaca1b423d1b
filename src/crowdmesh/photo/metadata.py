"""What a file's EXIF and XMP say. Damage to them costs only what they would have said."""

import math
import re
import struct
from dataclasses import dataclass, field
from typing import Any, Self

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.Image import Exif

_PROJECTION = re.compile(rb"""GPano:ProjectionType\s*(?:=\s*["']|>)\s*(\w+)""")
_FLAT_PROJECTIONS = ("rectilinear", "perspective", "flat")
_APPLE_PANORAMA = 6


@dataclass(frozen=True)
class Metadata:
    tags: dict[int, Any] = field(default_factory=dict)
    xmp: bytes = b""
    thumbnail: bytes = b""
    """A JPEG, or nothing."""

    @classmethod
    def parse(cls, exif: Exif | bytes, xmp: bytes | str = b"", thumbnail: bytes = b"") -> Self:
        try:
            tags = _tags(exif)
        except (SyntaxError, LookupError, TypeError, ValueError, OSError, struct.error):
            tags = {}
        return cls(tags, xmp.encode() if isinstance(xmp, str) else xmp, thumbnail)

    def number(self, tag: int) -> float:
        """The tag's value if it is a positive number, or else 0."""
        try:
            value = float(self.tags.get(tag, 0))
        except (TypeError, ValueError, ZeroDivisionError):
            return 0.0
        return value if 0 < value < math.inf else 0.0

    def text(self, tag: int) -> str:
        return str(self.tags.get(tag, "")).strip("\0 ")

    @property
    def panorama(self) -> str | None:
        """The projection of a stitched panorama. None for a photo through one lens."""
        if named := _PROJECTION.search(self.xmp):
            projection = named[1].decode().lower()
            return None if projection in _FLAT_PROJECTIONS else projection
        swept = self.text(Tag.Make) == "Apple" and self.number(Tag.CustomRendered) == _APPLE_PANORAMA
        return "swept" if swept else None


def _tags(source: Exif | bytes) -> dict[int, Any]:
    exif = source if isinstance(source, Exif) else Exif()
    if isinstance(source, bytes):
        exif.load(source)
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    return {**exif.get_ifd(IFD.Interop), **tags} if IFD.Interop in tags else tags
