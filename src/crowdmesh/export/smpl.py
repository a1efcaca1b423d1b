"""The bodies as SMPL parameters, for users who own that model."""

import io
from pathlib import Path
from typing import IO

import numpy as np
from scipy.spatial.transform import Rotation

from crowdmesh.arrays import Floats
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.body.transfer import transfer
from crowdmesh.export.animation import Animation, write_each_person
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Bodies
from crowdmesh.scene.video import VideoReconstruction

_SMPL_HEIGHTS = 1.45, 2.05
"""SMPL is a model of adults. Anyone outside this range gets the nearest height in it, and a scale."""
_FRAMES_FOR_SHAPE = 16


def encode_smpl(reconstruction: Reconstruction, body_path: str | Path) -> bytes:
    """An NPZ. In the camera frame, vertices = scale · SMPL(betas, global_orient, body_pose) + transl."""
    pose, betas, translation, scale = _parameters(reconstruction.bodies, read_smpl(body_path))
    buffer = io.BytesIO()
    np.savez(
        buffer,
        global_orient=pose[:, 0],
        body_pose=pose[:, 1:].reshape(len(pose), 3 * (pose.shape[1] - 1)),
        betas=betas,
        transl=translation,
        scale=scale,
        number=reconstruction.numbers,
    )
    return buffer.getvalue()


def write_smpl_sequences(video: VideoReconstruction, body: Path, folder: Path) -> list[Path]:
    """`person_N.npz` for everyone, with AMASS's keys. Vertices = scale · SMPL(betas, poses) + trans + origin."""
    smpl, fps = read_smpl(body), video.fps

    def write(animation: Animation, file: IO[bytes]) -> None:
        count = len(animation.times)
        _, shapes, _, scales = _parameters(animation.bodies(slice(0, None, -(-count // _FRAMES_FOR_SHAPE))), smpl)
        betas, poses, translations = shapes.mean(axis=0), np.empty((count, 24, 3)), np.empty((count, 3))
        for frames in animation.steps():
            poses[frames], _, translations[frames], _ = _parameters(animation.bodies(frames), smpl, betas)
        np.savez(
            file,
            poses=poses.reshape(count, -1),
            trans=translations,
            betas=betas,
            mocap_framerate=fps,
            scale=scales[0],
            times=animation.times,
            origin=video.shots[animation.track.shot].view.world_origin,
        )

    return write_each_person(video, Rotation.identity(), folder, ".npz", write)


def _parameters(bodies: Bodies, smpl: BodyModel, held: Floats | None = None) -> tuple[Floats, Floats, Floats, Floats]:
    """The pose, betas, translation and scale of each body. Betas may be `held`."""
    statures = bodies.height.clip(*_SMPL_HEIGHTS)
    pose, betas = transfer(bodies.pose, bodies.shape, mannequin(), smpl, statures, held)
    root, scale = bodies.placed(smpl.posed(rotation_matrix(pose), betas).joints[:, :1])[:, 0], bodies.height / statures
    return pose, betas, root - scale[:, None] * smpl.joints.at_rest(betas)[:, 0], scale
