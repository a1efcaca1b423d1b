"""Another estimator's bodies, as NPZ or JSON."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from crowdmesh.arrays import Floats, Ints, unit
from crowdmesh.body.skeleton import COCO_KEYPOINTS, SIDES
from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.geometry.camera import perspective
from crowdmesh.readers.documents import (
    numbers,
    read_json,
    reading,
    require_bytes,
    require_metres,
    require_people,
    shaped,
    typed,
)
from crowdmesh.readers.names import plain
from crowdmesh.readers.observations import checked_triples
from crowdmesh.scene.foreign import JOINT_ORDERS, LIMB_JOINTS, ForeignBodies, height_from_limbs

_KEYS = ("joints", "joint_order", "joint_names", "translation", "vertices", "faces", "keypoints")
_AXES = "x points right, y down and z forward"
_NEAREST_PELVIS_PER_HEIGHT = 0.25
_BONES_PER_HEIGHT = {
    ("shoulder", "elbow"): (0.09, 0.28),
    ("elbow", "wrist"): (0.07, 0.24),
    ("shoulder", "hip"): (0.18, 0.48),
    ("hip", "knee"): (0.12, 0.38),
    ("knee", "ankle"): (0.11, 0.36),
}
"""Wide enough for an infant, and for any skeleton's idea of where a hip is."""


def read_bodies(path: str | Path, joint_order: str | None = None) -> ForeignBodies:
    """The bodies of one photo. `joint_order`, a key of `JOINT_ORDERS`, overrides the file's."""
    path = Path(path)
    fields = _read_npz(path) if _is_npz(path) else typed(read_json(path), dict[str, Any], path)
    if joint_order:
        fields |= {"joint_order": joint_order, "joint_names": None}
    return bodies_from_fields(fields, path)


def write_bodies(bodies: ForeignBodies, path: str | Path, extra: Mapping[str, Any] | None = None) -> None:
    """Write what `read_bodies` reads. `extra` holds further arrays, such as the ground."""
    path = Path(path)
    arrays: dict[str, Any] = {
        key: np.asarray(value) for key, value in {**(extra or {}), **vars(bodies)}.items() if value is not None
    }
    is_npz = _is_npz(path)
    with replacing(path) as partial, partial.open("wb") as file:
        if is_npz:
            np.savez(file, **arrays)
        else:
            file.write(json.dumps(arrays, default=np.ndarray.tolist).encode())


def bodies_from_fields(fields: Mapping[str, Any], source: object) -> ForeignBodies:
    """Checked bodies from arrays or lists under the keys of a body file."""
    fields = {key: fields[key] for key in _KEYS if fields.get(key) is not None}
    if "joints" not in fields:
        raise InputError(source, "joints is missing")
    joints = numbers(fields["joints"], "joints", source)
    if not joints.size:
        names = _joint_names({"joint_order": "coco"} | fields, None, source)
        return ForeignBodies(np.zeros((0, len(names), 3)), names)
    joints = shaped(joints, "joints", ("N", "J", 3), source)
    count = len(joints)
    require_people(count, source)
    names = _joint_names(fields, joints.shape[1], source)
    shift = shaped(fields.get("translation", np.zeros((count, 3))), "translation", (count, 3), source)[:, None]
    vertices = shaped(fields["vertices"], "vertices", (count, "V", 3), source) + shift if "vertices" in fields else None
    bodies = ForeignBodies(
        joints + shift,
        names,
        vertices,
        _faces(fields["faces"], vertices.shape[1], source) if "faces" in fields and vertices is not None else None,
        _keypoints(fields["keypoints"], count, names, source) if "keypoints" in fields else None,
    )
    _check_frame(bodies, source)
    _check_joint_order(bodies, source)
    _check_axes(bodies, source)
    return bodies


def _is_npz(path: Path) -> bool:
    if path.suffix.lower() not in (".npz", ".json"):
        raise InputError(path, "a body file ends in .npz or .json")
    return path.suffix.lower() == ".npz"


def _read_npz(path: Path) -> dict[str, Any]:
    with reading(path, "NPZ", zipfile.BadZipFile, zlib.error, EOFError, MemoryError), path.open("rb") as file:
        require_bytes(sum(member.file_size for member in zipfile.ZipFile(file).infolist()), path)
        archive = NpzFile(file, allow_pickle=False)
        return {key: archive[key] for key in _KEYS if key in archive}


def _joint_names(fields: Mapping[str, Any], count: int | None, source: object) -> tuple[str, ...]:
    if "joint_names" in fields:
        given = fields["joint_names"]
        names = typed(
            given.tolist() if isinstance(given, np.ndarray) else given, tuple[str, ...], f"{source}, joint_names"
        )
        if unclear := [name for name in LIMB_JOINTS if names.count(name) != 1]:
            raise InputError(source, f"joint_names must have each of these once: {', '.join(unclear)}")
    elif "joint_order" in fields:
        order = plain(fields["joint_order"])
        if order not in JOINT_ORDERS:
            raise InputError(source, f"joint_order {order!r} is not one of {', '.join(JOINT_ORDERS)}")
        names = JOINT_ORDERS["smpl45" if (order, count) == ("smpl", 45) else order]
    else:
        fitting = [order for order, names in JOINT_ORDERS.items() if len(names) == count]
        if len(fitting) != 1:
            choices = f"joint_order ({' or '.join(fitting)})" if fitting else "joint_names"
            raise InputError(source, f"the order of {count} joints is not known; give {choices}")
        names = JOINT_ORDERS[fitting[0]]
    if count not in (None, len(names)):
        raise InputError(source, f"joints has {count} per person, but their order names {len(names)}")
    return names


def _faces(value: Any, vertex_count: int, source: object) -> Ints:
    faces = shaped(value, "faces", ("F", 3), source)
    if ((faces % 1 != 0) | (faces < 0) | (faces >= vertex_count)).any():
        raise InputError(source, f"faces must hold whole numbers from 0 to {vertex_count - 1}")
    return faces.astype(int)


def _keypoints(value: Any, count: int, names: tuple[str, ...], source: object) -> Floats:
    """Keypoints come in the joints' order, or in COCO's beside any other number of joints."""
    given = numbers(value, "keypoints", source)
    if given.ndim == 3 and given.shape[2] == 2:
        given = np.dstack([given, np.ones(given.shape[:2])])
    order = COCO_KEYPOINTS if given.shape[1:2] == (len(COCO_KEYPOINTS),) != (len(names),) else names
    given = shaped(given, "keypoints", (count, len(order), 3), source)
    given = checked_triples(given, lambda row, cause: InputError(source, f"keypoints[{row}] {cause}"))
    return np.stack([given[:, order.index(name)] if name in order else np.zeros((count, 3)) for name in names], axis=1)


def _check_frame(bodies: ForeignBodies, source: object) -> None:
    heights, pelvis = height_from_limbs(bodies.named(*LIMB_JOINTS)), bodies.pelvis
    require_metres(heights, "joints", source)
    for row in np.flatnonzero(heights < 0.1 * np.median(heights))[:1]:
        raise InputError(source, f"joints[{row}] has almost no size; leave out rows that are only padding")
    for row in np.flatnonzero(np.linalg.norm(pelvis, axis=1) < _NEAREST_PELVIS_PER_HEIGHT * heights)[:1]:
        raise InputError(
            source, f"joints[{row}] is relative to its root; add its camera translation, or give translation"
        )
    for row in np.flatnonzero(pelvis[:, 2] <= 0)[:1]:
        raise InputError(source, f"joints[{row}] is behind the camera; {_AXES}")
    if bodies.vertices is not None:
        reach = np.abs(bodies.vertices - pelvis[:, None]).max(axis=(1, 2), initial=0) / heights
        for row in np.flatnonzero((reach > 1.5) | (reach < 0.1))[:1]:
            raise InputError(source, f"vertices[{row}] is not around joints[{row}]; they need the same frame and unit")


def _has_human_bones(bodies: ForeignBodies) -> bool:
    """Whether half of the bodies or more have every bone within its range."""
    heights = height_from_limbs(bodies.named(*LIMB_JOINTS))
    human = np.ones(len(bodies), bool)
    for (parts, (least, most)), side in product(_BONES_PER_HEIGHT.items(), SIDES):
        start, end = bodies.named(*(f"{side}_{part}" for part in parts)).swapaxes(0, 1)
        lengths = np.linalg.norm(end - start, axis=1)
        human &= (least * heights < lengths) & (lengths < most * heights)
    return bool(human.mean() >= 0.5)


def _check_joint_order(bodies: ForeignBodies, source: object) -> None:
    if _has_human_bones(bodies):
        return
    fitting = [
        order
        for order, names in JOINT_ORDERS.items()
        if len(names) == len(bodies.joint_names) and _has_human_bones(replace(bodies, joint_names=names))
    ]
    advice = f"they fit the joint_order {fitting[0]}" if fitting else "give their joint_names"
    raise InputError(source, f"in this order the joints do not make a human's limbs; {advice}")


def _check_axes(bodies: ForeignBodies, source: object) -> None:
    """Keypoints show which way the axes point. Without them, people are taken to be the right way up."""
    if bodies.keypoints is None or not bodies.keypoints.any():
        trunks = unit(bodies.named("left_shoulder", "right_shoulder").mean(axis=1) - bodies.pelvis)
        if np.mean(trunks[:, 1] > 0.5) > 2 / 3:
            raise InputError(source, f"the people are upside down; {_AXES}. If they truly are, give their keypoints")
        return
    seen = bodies.keypoints[..., 2:] > 0
    projected, marked = (
        (points - (points * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1)) * seen
        for points in (perspective(bodies.joints), bodies.keypoints[..., :2])
    )
    correlations = np.sum(unit(projected.reshape(-1, 2).T) * unit(marked.reshape(-1, 2).T), axis=1)
    for axis in np.flatnonzero(correlations < -0.5)[:1]:
        raise InputError(source, f"the joints' {'xy'[axis]} runs against that of the keypoints; {_AXES}")
