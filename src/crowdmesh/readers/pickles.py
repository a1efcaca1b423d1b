"""Pickles of plain data, such as SMPL's and 3DPW's, read without running code that they name."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.readers.documents import reading, require_bytes


def read_pickle(path: str | Path) -> Any:
    """Containers, numbers, text and arrays, from Python 2 or 3. Chumpy and SciPy sparse arrays become NumPy's."""
    path = Path(path)
    faults = (pickle.UnpicklingError, EOFError, TypeError, AttributeError, LookupError, OverflowError, MemoryError)
    with reading(path, "as a pickle of plain data", *faults), path.open("rb") as file:
        return _plain(_Unpickler(file, encoding="latin1").load(), path)


class _StandIn:
    """Keeps the state of an object whose real class is never imported."""

    state: dict[str, Any]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class _Chumpy(_StandIn): ...


class _SparseRows(_StandIn): ...


class _SparseColumns(_StandIn): ...


# NumPy's pickles name `ndarray` only as an argument. Calling it would let a file read any memory as objects.
_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": None,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(_bytes(data), dtype)[0],
    "numpy.core.numeric._frombuffer": lambda data, dtype, shape, order: (
        np.frombuffer(data, dtype).reshape(shape, order=order).copy()
    ),
    "_codecs.encode": lambda text, _: _bytes(text),
    "copyreg._reconstructor": lambda kind, *_: object.__new__(kind),
    "collections.OrderedDict": OrderedDict,
    "builtins.object": object,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.bytes": lambda: b"",
    "chumpy.ch.Ch": _Chumpy,
    **{f"scipy.sparse.csr.csr_{kind}": _SparseRows for kind in ("matrix", "array")},
    **{f"scipy.sparse.csc.csc_{kind}": _SparseColumns for kind in ("matrix", "array")},
}
_PYTHON_2_MODULES = {"copy_reg": "copyreg", "__builtin__": "builtins"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # NumPy and SciPy have since put an underscore before their inner modules' names.
        key = f"{_PYTHON_2_MODULES.get(module, module).replace('._', '.')}.{name}"
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it needs {module}.{name}, which is not allowed to run")
        return _ALLOWED[key]


def _bytes(data: str | bytes) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


def _plain(value: Any, path: Path) -> Any:
    match value:
        case dict():
            return {key: _plain(item, path) for key, item in value.items()}
        case list() | tuple():
            return type(value)(_plain(item, path) for item in value)
        case _Chumpy():
            return np.asarray(value.state["x"])
        case _SparseRows():
            return _dense(value.state, value.state["_shape"], path)
        case _SparseColumns():
            return _dense(value.state, value.state["_shape"][::-1], path).T
    return value


def _dense(state: dict[str, Any], shape: tuple[int, int], path: Path) -> Any:
    require_bytes(8 * int(shape[0]) * int(shape[1]), path)
    dense = np.zeros(shape)
    entry_rows = np.searchsorted(state["indptr"], np.arange(len(state["data"])), side="right") - 1
    np.add.at(dense, (entry_rows, state["indices"]), state["data"])
    return dense
