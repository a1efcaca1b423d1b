"""The bodies as SMPL parameters, for users who own that model."""

import io
from pathlib import Path

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.body.transfer import transfer
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.scene.reconstruction import Reconstruction

_SMPL_HEIGHTS = 1.45, 2.05
"""SMPL is a model of adults. Anyone outside this range gets the nearest height in it, and a scale."""


def encode_smpl(reconstruction: Reconstruction, body_path: str | Path) -> bytes:
    """An NPZ. In the camera frame, vertices = scale · SMPL(betas, global_orient, body_pose) + transl."""
    smpl, bodies = read_smpl(body_path), reconstruction.bodies
    pose, betas = transfer(bodies.pose, bodies.shape, mannequin(), smpl, bodies.height.clip(*_SMPL_HEIGHTS))
    root = bodies.placed(smpl.posed(rotation_matrix(pose), betas).joints[:, :1])[:, 0]
    scale = bodies.height / bodies.height.clip(*_SMPL_HEIGHTS)
    buffer = io.BytesIO()
    np.savez(
        buffer,
        global_orient=pose[:, 0],
        body_pose=pose[:, 1:].reshape(len(pose), 3 * (pose.shape[1] - 1)),
        betas=betas,
        transl=root - scale[:, None] * smpl.joints.at_rest(betas)[:, 0],
        scale=scale,
        number=reconstruction.numbers,
    )
    return buffer.getvalue()
