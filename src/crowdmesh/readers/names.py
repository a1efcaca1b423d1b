"""Comparing names that were written by different programs, on different systems."""

import re
import unicodedata
from os import PathLike
from pathlib import PurePosixPath


def plain(name: object) -> str:
    """The same word whatever its case, its separators and the width of its letters."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name))).lower()


def portable(name: str | PathLike[str]) -> PurePosixPath:
    """The same path whether it has Windows' slashes or macOS's decomposed accents."""
    return PurePosixPath(unicodedata.normalize("NFC", str(name)).replace("\\", "/"))


def shared_folders(a: PurePosixPath, b: PurePosixPath) -> int:
    """How many of the folders around two files have the same names, counting outwards."""
    same = [x == y for x, y in zip(a.parts[-2::-1], b.parts[-2::-1], strict=False)]
    return [*same, False].index(False)
