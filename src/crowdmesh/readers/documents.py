"""What every reader does: open a file within the limits, and name the file and the field when it is wrong."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_PEOPLE, MAX_SIDE_FILE_BYTES

T = TypeVar("T")

_LARGEST_NUMBER = 1e9


@contextmanager
def reading(path: Path, form: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong in parsing `path` as `form` into an `InputError`. `faults` are the parser's own errors."""
    faults = (ValueError, RecursionError, *faults)
    try:
        require_bytes(path.stat().st_size, path)
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(path, error.strerror or f"not valid {form}: {error}") from error
    except faults as error:
        raise InputError(path, f"not valid {form}: {' '.join(str(error).split())}") from error


def require_bytes(count: int, source: object) -> None:
    if count > MAX_SIDE_FILE_BYTES:
        raise InputError(source, f"holds {count:,} bytes; the limit is {MAX_SIDE_FILE_BYTES:,}")


def require_people(count: int, source: object) -> None:
    if count > MAX_PEOPLE:
        raise InputError(source, f"has {count:,} people in one image; the limit is {MAX_PEOPLE:,}")


def read_text(path: Path) -> str:
    """In the encodings that `read_json` takes: UTF-8, and Windows' UTF-16."""
    with reading(path, "text"):
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        if not (data := path.read_bytes()):
            raise InputError(path, "not valid JSON: the file is empty")
        return json.loads(data)


def typed(document: object, kind: type[T], source: object) -> T:
    """A parsed document as the structure `kind`. Unknown keys are ignored."""
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(source, str(error).replace("$.", "").replace("$[", "[")) from error


def usable(values: Floats) -> Any:
    """Which numbers are finite, and small enough to square and sum."""
    return np.abs(values) <= _LARGEST_NUMBER


def numbers(value: Any, field: str, source: object) -> Floats:
    """`value` as an array of finite numbers."""
    try:
        array = np.asarray(value, dtype=float)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(source, f"{field} must hold only numbers, in rows of equal length") from error
    if not usable(array).all():
        at = tuple(np.argwhere(~usable(array))[0])
        raise InputError(source, f"{field}{''.join(f'[{i}]' for i in at)} is {array[at]}, not a usable number")
    return array


def shaped(value: Any, field: str, shape: tuple[int | str, ...], source: object) -> Floats:
    """`value` as finite numbers of this shape, where a letter stands for any length."""
    array = numbers(value, field, source)
    fixed = [want == got for want, got in zip(shape, array.shape, strict=False) if isinstance(want, int)]
    if array.ndim != len(shape) or not all(fixed):
        raise InputError(source, f"{field} has the shape {array.shape}, not ({', '.join(map(str, shape))})")
    return array


def require_metres(heights: Floats, field: str, source: object) -> None:
    """Refuse people whose typical height is no height in metres."""
    typical = np.median(heights) if len(heights) else 1.0
    if not 0.2 < typical < 5:
        guess = " (millimetres?)" if 500 < typical < 5000 else " (centimetres?)" if 50 < typical <= 500 else ""
        raise InputError(source, f"{field} must be in metres, but people are about {typical:.4g} tall{guess}")
