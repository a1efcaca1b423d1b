"""The annotations of MuPoTS-3D, 3DPW, CMU Panoptic and JTA, laid out as their authors publish them.

Each gives the 12 limb joints, which all four skeletons share with ours.
"""

import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.evaluation.truth import TrueFrame, TruePeople
from crowdmesh.geometry.camera import Camera
from crowdmesh.readers.camera_fields import camera_from_fields
from crowdmesh.readers.documents import numbers, read_json, reading, shaped, typed
from crowdmesh.readers.pickles import read_pickle
from crowdmesh.scene.foreign import JOINT_ORDERS, LIMB_JOINTS

# Where each skeleton has the left and the right shoulder, elbow, wrist, hip, knee and ankle.
_MUPOTS_LIMBS = [5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]
_PANOPTIC_LIMBS = [3, 9, 4, 10, 5, 11, 6, 12, 7, 13, 8, 14]
_JTA_LIMBS = [8, 4, 9, 5, 10, 6, 19, 16, 20, 17, 21, 18]
_SMPL_LIMBS = [JOINT_ORDERS["smpl"].index(name) for name in LIMB_JOINTS]

_JTA_JOINT_COUNT = 22
_JTA_CAMERA = Camera.centred(1920, 1080, 1158.0)
_PANOPTIC_MIN_CONFIDENCE = 0.1

_log = logging.getLogger(__name__)


def read_mupots(path: Path) -> Iterator[TrueFrame]:
    """`TS1/annot.mat` and so on: a cell for each frame and person, in millimetres in the camera frame."""
    for file in _files(path, "annot.mat"):
        with reading(file, "as MuPoTS-3D annotations", MatReadError, zlib.error, LookupError, TypeError, RuntimeError):
            frames = [
                [cell[0, 0] for cell in cells if cell["isValidFrame"][0, 0].item()]
                for cells in loadmat(file)["annotations"]
            ]
            arrays = [[[person[field] for person in people] for field in ("annot3", "annot2")] for people in frames]
        for number, (joints, pixels) in enumerate(arrays):
            if joints:
                limbs = shaped(joints, "annot3", ("N", 3, 17), file).mT[:, _MUPOTS_LIMBS] / 1000
                limb_pixels = shaped(pixels, "annot2", ("N", 2, 17), file).mT[:, _MUPOTS_LIMBS]
                image = f"{file.absolute().parent.name}/img_{number:06d}.jpg"
                yield TrueFrame(image, TruePeople.from_limbs(limbs, limb_pixels), boxed_by_joints=True)


def read_3dpw(path: Path) -> Iterator[TrueFrame]:
    """A pickle for each sequence: SMPL's joints in metres in the world, and the camera's pose in each frame."""
    for file in _files(path, "*.pkl"):
        sequence = typed(read_pickle(file), _Sequence, file)
        if not numbers(sequence.jointPositions, "jointPositions", file).size:
            _leave_out(file)
            continue
        poses = shaped(sequence.cam_poses, "cam_poses", ("frames", 4, 4), file)
        joints = shaped(sequence.jointPositions, "jointPositions", ("people", len(poses), 72), file)
        valid = shaped(sequence.campose_valid, "campose_valid", joints.shape[:2], file) > 0
        (fx, _, cx), (_, fy, cy), _ = shaped(sequence.cam_intrinsics, "cam_intrinsics", (3, 3), file)
        camera = Camera(round(2 * cx), round(2 * cy), fx, fy, cx, cy)
        for number in np.flatnonzero(valid.any(axis=0)):
            limbs = joints[valid[:, number], number].reshape(-1, 24, 3)[:, _SMPL_LIMBS]
            limbs = limbs @ poses[number, :3, :3].T + poses[number, :3, 3]
            yield _frame(f"{file.stem}/image_{number:05d}.jpg", limbs, camera)


def read_panoptic(path: Path) -> Iterator[TrueFrame]:
    """A folder for each sequence, with joints in centimetres in the world.

    The frames are the photos under `hdImgs`. Without that folder, they are all instants from all HD cameras.
    """
    for file in _files(path, "calibration_*.json"):
        folder = file.absolute().parent
        # A download that fails leaves a file of no bytes.
        pose_files = [
            each for each in _found(folder / "hdPose3d_stage1_coco19", "body3DScene_*.json") if each.stat().st_size
        ]
        if not pose_files:
            _leave_out(folder)
            continue
        views = [view for view in typed(read_json(file), _Calibration, file).cameras if view.name.startswith("00_")]
        cameras = [_panoptic_camera(view, file) for view in views]
        photos = {photo.stem for photo in folder.glob("hdImgs/*/*")}
        instants = {each.stem.removeprefix("body3DScene_"): _panoptic_limbs(each) for each in pose_files}
        for view, (camera, camera_from_world) in zip(views, cameras, strict=True):
            for number, limbs in instants.items():
                stem = f"{view.name}_{number}"
                if stem in photos or not photos:
                    image = f"{folder.name}/hdImgs/{view.name}/{stem}.jpg"
                    yield _frame(image, (limbs @ camera_from_world[:3, :3].T + camera_from_world[:3, 3]) / 100, camera)


def read_jta(path: Path) -> Iterator[TrueFrame]:
    """`seq_0.json` and so on: a row for each joint, in metres in the camera frame. Frames count from 1."""
    for file in _files(path, "seq_*.json"):
        if (table := read_json(file)) == []:
            _leave_out(file)
            continue
        rows = shaped(table, "the table", ("rows", 10), file)
        rows = rows[np.lexsort(rows[:, 2::-1].T)]
        if len(rows) % _JTA_JOINT_COUNT or (rows[:, 2] != np.arange(len(rows)) % _JTA_JOINT_COUNT).any():
            raise InputError(file, f"each person needs one row for each of the {_JTA_JOINT_COUNT} joint types")
        people = rows.reshape(-1, _JTA_JOINT_COUNT, 10)
        frame_numbers, starts = np.unique(people[:, 0, 0], return_index=True)
        for number, group in zip(frame_numbers, np.split(people, starts[1:]), strict=True):
            exposed = (group[..., 8] == 0).any(axis=1)
            yield _frame(f"{file.stem}/{number:.0f}.jpg", group[exposed][:, _JTA_LIMBS, 5:8], _JTA_CAMERA)


class _Sequence(Struct):
    jointPositions: Any
    cam_poses: Any
    campose_valid: Any
    cam_intrinsics: Any


class _View(Struct):
    name: str
    resolution: list[int]
    K: list[list[float]]
    distCoef: list[float]
    R: list[list[float]]
    t: list[list[float]]


class _Calibration(Struct):
    cameras: list[_View]


class _Body(Struct):
    joints19: list[float]


class _Instant(Struct):
    bodies: list[_Body]


def _leave_out(sequence: Path) -> None:
    _log.warning("%s: has no labels, and is left out", sequence)


def _found(folder: Path, pattern: str) -> list[Path]:
    return sorted(file for file in folder.rglob(pattern) if file.name[0] != ".")


def _files(path: Path, pattern: str) -> Sequence[Path]:
    files = _found(path, pattern) if path.is_dir() else [path]
    if not files:
        raise InputError(path, f"holds no {pattern}")
    return files


def _panoptic_camera(view: _View, file: Path) -> tuple[Camera, Floats]:
    source = f"{file}, camera {view.name}"
    camera = camera_from_fields({"K": view.K, "distCoef": view.distCoef, "resolution": view.resolution}, source)
    return camera, np.hstack([shaped(view.R, "R", (3, 3), source), shaped(view.t, "t", (3, 1), source)])


def _panoptic_limbs(file: Path) -> Floats:
    bodies = [shaped(body.joints19, "joints19", (76,), file) for body in typed(read_json(file), _Instant, file).bodies]
    joints = np.reshape(bodies, (-1, 19, 4))[:, _PANOPTIC_LIMBS]
    return np.where(joints[..., 3:] > _PANOPTIC_MIN_CONFIDENCE, joints[..., :3], np.nan)


def _frame(image: str, limbs: Floats, camera: Camera) -> TrueFrame:
    """These sets also label people who are out of view. Those with no limb joint in the photo are left out."""
    pixels = np.where(limbs[..., 2:] > 0, camera.project(limbs), np.nan)
    inside = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=-1)
    in_view = np.flatnonzero(inside.any(axis=-1))
    people = TruePeople.from_limbs(limbs[in_view], pixels[in_view])
    return TrueFrame(image, people, focal_px=camera.fx, boxed_by_joints=True)
