"""The viewer's numbers, as compressed tables that `viewer/src/tables.js` reads.

WebGL has single precision, so they are in the scene frame: on the ground under a shot's first camera, with y up.
"""

import base64
import zlib
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats
from crowdmesh.body.model import Detail, mannequin
from crowdmesh.body.skeleton import PARENTS, keypoint_pair
from crowdmesh.export.lens import CAMERA_FROM_GL
from crowdmesh.geometry.rotations import rotate
from crowdmesh.scene.video import Motion

Table = dict[str, Any]

_MILLIMETRE, _JOINT_STEP_RADIANS, _FINE_STEP = 1e-3, 1 / 256, 1e-5
_MOST_STEPS = 2**30 - 1
_BONES_PER_VERTEX = 4


def as_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def table(**columns: tuple[Any, float]) -> Table:
    """Arrays (N, ...), each with the step that it is rounded to. What is stored is the change from row to row."""
    parts = [
        np.reshape(values / step, (len(values), np.prod(values.shape[1:], dtype=int)))
        for values, step in columns.values()
    ]
    whole = np.nan_to_num(np.hstack(parts).T).clip(-_MOST_STEPS, _MOST_STEPS).round().astype(np.int32, order="C")
    changes = np.diff(whole, prepend=np.int32(0))
    # With the sign in the lowest bit, and each byte stored beside its like, most of the data is runs of zeros.
    planes = ((changes << 1) ^ (changes >> 31)).astype("<i4").reshape(-1, 1).view(np.uint8).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return {
        "rows": whole.shape[1],
        "columns": [
            (name, part.shape[1], step) for (name, (_, step)), part in zip(columns.items(), parts, strict=True)
        ],
        "data": as_base64(compressor.compress(planes.tobytes()) + compressor.flush()),
    }


def body_tables(detail: Detail) -> dict[str, Any]:
    """The mannequin, which the page shapes and skins. After its joints comes the midpoint of the hips."""
    model = mannequin()
    mesh, joints, keypoints, hips = model.mesh(detail), model.joints, model.keypoints, keypoint_pair("hip")
    bones = np.argsort(-mesh.weights)[:, :_BONES_PER_VERTEX]
    return {
        "parents": PARENTS,
        "stature": model.stature.tolist(),
        "joints": table(
            template=(np.vstack([joints.template, keypoints.template[None, hips].mean(axis=1)]), _FINE_STEP),
            shapedirs=(np.vstack([joints.shapedirs, keypoints.shapedirs[None, hips].mean(axis=1)]), _FINE_STEP),
        ),
        "vertices": table(
            template=(mesh.template, _FINE_STEP),
            shapedirs=(mesh.shapedirs, 10 * _FINE_STEP),
            bones=(bones, 1),
            weights=(np.take_along_axis(mesh.weights, bones, axis=1), 1 / 256),
        ),
        "faces": table(corners=(mesh.faces, 1)),
    }


def camera_table(scene_from_camera: RigidTransform) -> Table:
    """A row for each frame, for a camera that looks along -z."""
    turn = scene_from_camera.rotation * Rotation.from_matrix(CAMERA_FROM_GL)
    return table(turn=(turn.as_rotvec(), _FINE_STEP / 10), position=(scene_from_camera.translation, 10 * _FINE_STEP))


def people_table(rows: Motion, scene_from_camera: Floats) -> Table:
    """`rows` are by id and then by frame, and each has its matrix (N, 4, 4)."""
    turn, shift, places = scene_from_camera[:, :3, :3], scene_from_camera[:, :3, 3], rows.places
    pose = rows.bodies.pose.copy()
    pose[:, 0] = (Rotation.from_matrix(turn, assume_valid=True) * Rotation.from_rotvec(pose[:, 0])).as_rotvec()
    return table(
        id=(rows.ids, 1),
        frame=(rows.frames, 1),
        support=(places.support, 1),
        guessed=(rows.inferred, 1),
        pose=(pose, _JOINT_STEP_RADIANS),
        pelvis=(rotate(turn, rows.bodies.pelvis) + shift, _MILLIMETRE),
        position=(rotate(turn, places.position) + shift, _MILLIMETRE),
        distance_std=(places.distance_std, _MILLIMETRE),
        own_std=(places.own_std, _MILLIMETRE),
        shared_error=(places.shared_error @ turn.swapaxes(1, 2), _MILLIMETRE),
        elevation=(rows.elevation, 10 * _MILLIMETRE),
        speed=(np.linalg.norm(rows.velocity, axis=1), 0.01),
    )
