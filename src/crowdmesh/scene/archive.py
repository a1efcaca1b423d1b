"""Records of arrays in a zip of NumPy files, which is written and read one record at a time. Nothing is pickled."""

from dataclasses import fields
from io import BytesIO
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from crowdmesh.scene.records import Rows

Record = TypeVar("Record", bound=Rows)


def write_member(archive: ZipFile, name: str, content: bytes) -> None:
    """With no date, so that the same content gives the same file."""
    archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)


def write_array(archive: ZipFile, name: str, array: Any) -> None:
    content = BytesIO()
    np.save(content, array, allow_pickle=False)
    write_member(archive, f"{name}.npy", content.getvalue())


def read_array(archive: ZipFile, name: str) -> Any:
    return np.load(BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def write_rows(archive: ZipFile, name: str, rows: Rows) -> None:
    """Real numbers are kept in single precision."""
    for column, values in vars(rows).items():
        if isinstance(values, Rows):
            write_rows(archive, f"{name}/{column}", values)
        else:
            write_array(archive, f"{name}/{column}", values.astype(np.float32) if values.dtype.kind == "f" else values)


def read_rows(archive: ZipFile, name: str, kind: type[Record]) -> Record:
    def column(name: str, kind: Any) -> Any:
        if isinstance(kind, type) and issubclass(kind, Rows):
            return read_rows(archive, name, kind)
        values = read_array(archive, name)
        return values.astype(float) if values.dtype.kind == "f" else values

    return kind(**{each.name: column(f"{name}/{each.name}", each.type) for each in fields(kind)})
