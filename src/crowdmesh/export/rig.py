"""Each person's skeleton as the bones of a 3D tool: rigid frames whose y axes run along the limbs."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.geometry.planes import transform
from crowdmesh.geometry.rotations import frame_from_axes, rotation_vector
from crowdmesh.scene.records import Bodies

_BRANCHES = {"pelvis": "spine1", "spine3": "neck"}


def bone_frames(bodies: Bodies, frame_from_camera: Floats) -> Floats:
    """(N, 24, 4, 4): each bone's place and turn."""
    posed = bodies.posed()
    turns = frame_from_camera[:3, :3] @ posed.rotations @ _rest_turns()
    return rigid(turns, transform(frame_from_camera, bodies.placed(posed.joints)))


def rigid(turns: Floats, shifts: Floats) -> Floats:
    """Transforms (..., 4, 4) from rotations (..., 3, 3) and translations (..., 3)."""
    matrices = np.zeros((*shifts.shape[:-1], 4, 4))
    matrices[..., :3, :3], matrices[..., :3, 3], matrices[..., 3, 3] = turns, shifts, 1
    return matrices


def inverse(matrices: Floats) -> Floats:
    """Of rigid transforms (..., 4, 4), with an exact last row."""
    turns = matrices[..., :3, :3].mT
    return rigid(turns, -(turns @ matrices[..., :3, 3:])[..., 0])


def quaternions(turns: Floats) -> Floats:
    """x, y, z, w (..., 4) of rotations (..., 3, 3)."""
    halves = rotation_vector(turns) / 2
    angles = np.linalg.norm(halves, axis=-1, keepdims=True)
    return np.concatenate([halves * np.sinc(angles / np.pi), np.cos(angles)], axis=-1)


def _rest_turns() -> Floats:
    """(24, 3, 3). A bone points at its child; one with none carries on as its parent does."""
    joints = mannequin().joints.template
    along = np.zeros_like(joints)
    for joint, name in enumerate(JOINTS):
        if joint in PARENTS:
            child = JOINTS.index(_BRANCHES[name]) if name in _BRANCHES else PARENTS.index(joint)
            along[joint] = joints[child] - joints[joint]
        else:
            along[joint] = along[PARENTS[joint]]
    # Each z axis points ahead, or up on the feet, so that knees and the spine bend about x.
    on_foot = np.array([name.endswith(("ankle", "foot")) for name in JOINTS])
    turns: Floats = frame_from_axes(along, np.where(on_foot[:, None], (0.0, 1, 0), (0.0, 0, 1)))
    return turns[..., [2, 0, 1]]
