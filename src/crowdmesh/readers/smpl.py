"""A user's own SMPL model, as a `BodyModel`."""

from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from crowdmesh.body.model import BodyModel, Markers, Mesh, Points, mannequin
from crowdmesh.body.outline import outline_vertices
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.readers.documents import reading, require_bytes, shaped
from crowdmesh.readers.pickles import read_pickle

SMPL_VERTICES = 6890
SMPL_KEYPOINT_VERTICES = {
    "nose": 332, "left_eye": 2800, "right_eye": 6260, "left_ear": 583, "right_ear": 4071,
    "left_heel": 3387, "right_heel": 6787, "left_toe": 3216, "right_toe": 6617,
}  # fmt: skip
_BETAS = 10
_ARRAYS: dict[str, tuple[int | str, ...]] = {
    "v_template": (SMPL_VERTICES, 3),
    "shapedirs": (SMPL_VERTICES, 3, "S"),
    "posedirs": (SMPL_VERTICES, 3, 9 * (len(JOINTS) - 1)),
    "J_regressor": (len(JOINTS), SMPL_VERTICES),
    "weights": (SMPL_VERTICES, len(JOINTS)),
    "f": ("F", 3),
}


def read_smpl(path: str | Path) -> BodyModel:
    """From the official `.pkl`, or an `.npz` with the same keys. The first ten shape components are used."""
    with reading(Path(path), "as an SMPL model", BadZipFile, EOFError):
        return _read(Path(path), Path(path).stat().st_mtime_ns)


@lru_cache(1)
def _read(path: Path, _version: int) -> BodyModel:
    if path.suffix.lower() == ".npz":
        with ZipFile(path) as members:
            require_bytes(sum(member.file_size for member in members.infolist()), path)
        with np.load(path, allow_pickle=False) as archive:
            stored = {key: archive[key] for key in _ARRAYS if key in archive}
    else:
        stored = read_pickle(path)
    if missing := [key for key in _ARRAYS if not isinstance(stored, dict) or key not in stored]:
        raise InputError(path, f"is not an SMPL model: it has no {missing[0]}")
    template, shapedirs, posedirs, regressor, weights, faces = (
        shaped(stored[key], key, shape, path) for key, shape in _ARRAYS.items()
    )

    # Each point is a constant and a coefficient for every shape component.
    skin = np.concatenate([template[..., None], shapedirs[..., :_BETAS]], axis=-1)
    joints = np.tensordot(regressor, skin, axes=1)
    sole = skin[template[:, 1].argmin(), 1]
    stature = skin[template[:, 1].argmax(), 1] - sole
    if not 1 < stature[0] < 2.5:
        raise InputError(path, f"v_template must be in metres with y up, but is {stature[0]:.4g} tall")
    keypoints = np.array(
        [
            skin[SMPL_KEYPOINT_VERTICES[name]] if name in SMPL_KEYPOINT_VERTICES else joints[JOINTS.index(name)]
            for name in KEYPOINTS
        ]
    )
    # SMPL's hip joints are lower and closer together than the hips that people label, so the mannequin places them.
    ours, hips = mannequin(), keypoint_pair("hip")
    keypoints[hips, 0] = np.outer(ours.keypoints.template[hips, 0], stature) + keypoints[hips, 0].mean(axis=0)
    keypoints[hips, 1, 0] = sole[0] - ours.fine.template[:, 1].min() * stature[0]

    outline = outline_vertices(template, weights)
    mesh = Mesh(template, skin[..., 1:], weights, faces.astype(int), posedirs)
    shapes = np.random.default_rng(0).normal(size=(1000, len(stature) - 1))
    return BodyModel(
        joints=Points(joints[..., 0], joints[..., 1:]),
        keypoints=Markers(keypoints[..., 0], keypoints[..., 1:], ours.keypoints.bones),
        outline=Markers(template[outline], skin[outline, :, 1:], weights[outline].argmax(axis=1)),
        fine=mesh,
        coarse=mesh,
        stature=stature,
        sample_heights=stature[0] + shapes @ stature[1:],
        sample_shapes=shapes,
    )
