"""Writing and reading `scene.json`."""

import codecs
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import COCO_KEYPOINTS, JOINTS
from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.limits import MAX_SIDE_FILE_BYTES
from crowdmesh.scene.calibration import Calibration, ControlResiduals, Modes
from crowdmesh.scene.reconstruction import SHARED_ERRORS, SUPPORTS, Places, Reconstruction
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.schema import (
    FORMAT,
    Joints,
    StoredCalibration,
    StoredCamera,
    StoredGround,
    StoredMode,
    StoredPerson,
    StoredResidual,
    StoredScene,
)


def valid_text(name: str) -> str:
    """A file name that UTF-8 can hold: each byte that the file system could not decode becomes a question mark."""
    return name.encode(errors="replace").decode()


def write_scene(reconstruction: Reconstruction, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_bytes(encode_scene(reconstruction))


def encode_scene(reconstruction: Reconstruction) -> bytes:
    """JSON with one person a line. What rebuilds the meshes keeps every digit."""
    return msgspec.json.encode(to_stored(reconstruction)).replace(b'{"box":', b'\n{"box":') + b"\n"


def to_stored(reconstruction: Reconstruction) -> StoredScene:
    ground = reconstruction.ground
    return StoredScene(
        format=FORMAT,
        image=valid_text(reconstruction.image),
        turn=cast(Any, reconstruction.turn),
        camera=StoredCamera(
            **{key: np.asarray(value).tolist() for key, value in asdict(reconstruction.camera).items()}
        ),
        ground=StoredGround(_listed(ground.normal), float(ground.offset)) if ground else None,
        world_from_camera=_listed(reconstruction.world_from_camera),
        calibration=_stored_calibration(reconstruction.calibration) if reconstruction.calibration else None,
        people=_stored_people(reconstruction),
    )


def read_scene(path: Path) -> Reconstruction:
    """The reconstruction that `write_scene` stored, from its file or its folder. Unknown keys are ignored."""
    path = path / "scene.json" if path.is_dir() else path
    return from_stored(_decode(path), path)


def from_stored(scene: StoredScene, path: object) -> Reconstruction:
    people, shape_size = scene.people, mannequin().shape_size
    if any(len(person.shape) != shape_size for person in people):
        raise InputError(path, f"each person's shape must have {shape_size} numbers")
    ground = Ground(np.array(scene.ground.normal), scene.ground.offset) if scene.ground else None
    if ground and abs(np.linalg.norm(ground.normal) - 1) > 1e-3:
        raise InputError(path, "the ground's normal must have unit length")

    def column(key: str, *shape: int, kind: type = float) -> Any:
        return np.array([getattr(person, key) for person in people], kind).reshape(len(people), *shape)

    pelvis = np.array([person.joints.pelvis for person in people]).reshape(-1, 3)
    support = np.array([SUPPORTS.index(person.support) for person in people], int)
    numbers = [row if person.number is None else person.number for row, person in enumerate(people)]
    if len(set(numbers)) < len(numbers):
        raise InputError(path, "two people have the same number")
    own_std = np.array([person.distance_std if person.own_std is None else person.own_std for person in people])
    shared_error = np.array([person.shared_error or np.zeros((SHARED_ERRORS, 3)) for person in people])
    camera = Camera(**msgspec.structs.asdict(scene.camera))
    return Reconstruction(
        camera=camera,
        ground=ground,
        bodies=Bodies(column("pose", len(JOINTS), 3), column("shape", shape_size), column("height"), pelvis),
        places=Places(
            column("position", 3), column("distance_std"), column("height_std"), support, own_std, shared_error
        ),
        boxes=column("box", 4),
        scores=column("score"),
        groups=column("group", kind=int),
        has_keypoints=column("has_keypoints", kind=bool),
        image=scene.image,
        turn=scene.turn,
        calibration=_calibration(scene, camera, ground, path),
        numbers=np.array(numbers, int),
        ids=tuple(number if one.id is None else one.id for one, number in zip(people, numbers, strict=True)),
    )


def named_joints(bodies: Bodies) -> Floats:
    """(N, 18, 3), in the order of `JOINT_NAMES`. The keypoints are rounded to micrometres."""
    return np.concatenate([bodies.keypoints()[:, : len(COCO_KEYPOINTS)].round(6), bodies.pelvis[:, None]], axis=1)


def _stored_calibration(calibration: Calibration) -> StoredCalibration:
    rows = zip(*map(_listed, vars(calibration.modes).values()), strict=True)
    stored = StoredCalibration([StoredMode(*row) for row in rows], calibration.multilevel, calibration.users_frame)
    if found := calibration.residuals:
        misses = zip(found.names, _listed(found.pixels), _listed(found.metres), strict=True)
        stored.residuals = [StoredResidual(*miss) for miss in misses]
    return stored


def _calibration(scene: StoredScene, camera: Camera, ground: Ground | None, path: object) -> Calibration | None:
    if (stored := scene.calibration) is None:
        return None
    modes = Modes(*map(np.array, zip(*map(msgspec.structs.astuple, stored.modes), strict=True)))
    try:
        np.linalg.cholesky(modes.covariance)
        world_from_camera = (
            RigidTransform.from_matrix(scene.world_from_camera) if ground or stored.users_frame else None
        )
    except ValueError as error:
        raise InputError(path, f"its calibration is damaged: {error}") from error
    residuals = None
    if stored.residuals:
        names, pixels, metres = zip(*map(msgspec.structs.astuple, stored.residuals), strict=True)
        residuals = ControlResiduals(names, np.array(pixels), np.array(metres))
    return Calibration(camera, ground, world_from_camera, modes, stored.multilevel, stored.users_frame, residuals)


def _stored_people(reconstruction: Reconstruction) -> list[StoredPerson]:
    bodies, places = reconstruction.bodies, reconstruction.places
    columns = {
        "box": _listed(reconstruction.boxes),
        "score": _listed(reconstruction.scores),
        "position": _listed(places.position),
        "height": _listed(bodies.height),
        "distance_std": _listed(places.distance_std),
        "height_std": _listed(places.height_std),
        "support": [SUPPORTS[support] for support in places.support],
        "group": reconstruction.groups.tolist(),
        "joints": [Joints(*points) for points in _listed(named_joints(bodies))],
        "pose": _listed(bodies.pose),
        "shape": _listed(bodies.shape),
        "has_keypoints": reconstruction.has_keypoints.tolist(),
        "number": reconstruction.numbers.tolist(),
        "id": reconstruction.ids,
        "own_std": _listed(places.own_std),
        "shared_error": _listed(places.shared_error),
    }
    return [StoredPerson(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _listed(values: Floats) -> Any:
    # JSON has no NaN: it would become null, in a file that could not be read back.
    if not np.isfinite(values).all():
        raise InputError("the scene", "cannot be saved: it holds a number that is not finite")
    return values.tolist()


class _Versioned(msgspec.Struct):
    format: int


def _decode(path: Path) -> StoredScene:
    try:
        if path.stat().st_size > MAX_SIDE_FILE_BYTES:
            raise InputError(path, f"larger than the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise InputError(path, f"format {version} needs a newer crowdmesh; this one reads format {FORMAT}")
        return msgspec.json.decode(text, type=StoredScene)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(path, f"damaged, or not a crowdmesh scene: {error}") from error
