"""Each person's skeleton as the bones of a 3D tool: rigid frames whose y axes run along the limbs."""

from functools import cache

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, PARENTS
from crowdmesh.geometry.rotations import frame_from_axes
from crowdmesh.scene.records import Bodies

_BRANCHES = {"pelvis": "spine1", "spine3": "neck"}


def bone_frames(bodies: Bodies, frame_from_camera: RigidTransform) -> RigidTransform:
    """(N, 24): each bone's place and turn."""
    posed = bodies.posed()
    turns = Rotation.from_matrix(posed.rotations @ rest_turns())
    return frame_from_camera * RigidTransform.from_components(bodies.placed(posed.joints), turns)


def relative_to_parents(bones: RigidTransform, positions: Floats) -> RigidTransform:
    """(N, 24): each bone in its parent's frame. The pelvis hangs from a node at `positions` (N, 3)."""
    parents = bones.as_matrix()[:, PARENTS]
    parents[:, 0] = RigidTransform.from_translation(positions).as_matrix()
    return RigidTransform(parents).inv() * bones


@cache
def rest_turns() -> Floats:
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
