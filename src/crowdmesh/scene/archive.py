"""Records of arrays in a zip of NumPy files, which is written and read one record at a time. Nothing is pickled."""

from dataclasses import fields
from io import BytesIO
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from crowdmesh.scene.records import IN_MEMORY, Rows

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
    for column in fields(rows):
        values, path = getattr(rows, column.name), f"{name}/{column.name}"
        if isinstance(values, Rows):
            write_rows(archive, path, values)
        elif IN_MEMORY not in column.metadata:
            write_array(archive, path, values.astype(np.float32) if values.dtype.kind == "f" else values)


def read_rows(archive: ZipFile, name: str, kind: type[Record]) -> Record:
    columns: list[Any] = []
    for column in fields(kind):
        if isinstance(column.type, type) and issubclass(column.type, Rows):
            columns.append(read_rows(archive, f"{name}/{column.name}", column.type))
        elif IN_MEMORY in column.metadata:
            columns.append(np.zeros((len(columns[0]), *column.metadata[IN_MEMORY]), np.float16))
        else:
            values = read_array(archive, f"{name}/{column.name}")
            columns.append(values.astype(float) if values.dtype.kind == "f" else values)
    return kind(*columns)
