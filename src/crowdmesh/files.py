"""Writing files so that a kill at any moment leaves the old content or the new."""

import struct
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with the same suffix. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum(contents: Iterable[bytes]) -> str:
    """Eight digits that tell one set of data from another."""
    return f"{zlib.crc32(b''.join(struct.pack('<I', zlib.crc32(content)) for content in contents)):08x}"
