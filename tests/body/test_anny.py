"""The baked mannequin against Anny itself, on people who were not in the bake."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, keypoint_pair
from crowdmesh.geometry.rotations import rotation_matrix

anny = pytest.importorskip("anny")
bake = pytest.importorskip("bake_body")
PEOPLE = 8


def test_mannequin_agrees_with_anny_at_rest_and_posed():
    source, model = anny.Anny(skinning_method="lbs"), mannequin()
    phenotypes = bake.sample_phenotypes(source, PEOPLE, seed=1)
    vertices, joints = bake.rest_state(source, phenotypes)
    keypoints, height = bake.regress_keypoints(source, vertices), bake.standing_height(vertices, joints)[:, None, None]
    hips = keypoints[:, keypoint_pair("hip")].mean(axis=1, keepdims=True)
    skeleton = (np.concatenate([joints, keypoints], axis=1) - hips) / height
    offsets = (skeleton - np.r_[model.joints.template, model.keypoints.template]).reshape(PEOPLE, -1)
    basis = np.r_[model.joints.shapedirs, model.keypoints.shapedirs].reshape(-1, model.shape_size)
    shape = offsets @ basis @ np.linalg.inv(basis.T @ basis + 1e-5 * np.eye(model.shape_size))

    bent = np.zeros((len(JOINTS), 3))
    for joint, turn in {
        "left_hip": (-1, 0, 0.2),
        "left_knee": (1.2, 0, 0),
        "right_shoulder": (0, 0.5, -0.7),
        "head": (0, 0.6, 0),
    }.items():
        bent[JOINTS.index(joint)] = turn
    for pose in (0 * bent, bent):
        ours = model.posed(np.tile(rotation_matrix(pose), (PEOPLE, 1, 1, 1)), shape)
        theirs = posed_by_anny(source, phenotypes, ours.rotations)
        their_keypoints = anny.KeypointsRegressor.coco(source).regression_weights.numpy()[:17] @ theirs
        centre = their_keypoints[:, keypoint_pair("hip")].mean(axis=1, keepdims=True)
        assert np.linalg.norm(ours.keypoints()[:, :17] * height + centre - their_keypoints, axis=-1).mean() < 0.015
        gaps = [
            KDTree(skin).query(mesh)[0] for skin, mesh in zip(theirs - centre, ours.vertices() * height, strict=True)
        ]
        assert np.mean(gaps) < 0.012


def posed_by_anny(source, phenotypes, rotations):
    """Anny's own kinematics and skinning, with each of its bones turned as the joint that owns it."""
    turns = bake.Y_UP_FROM_ANNY.T @ rotations[:, bake.joint_of_each_bone(source)] @ bake.Y_UP_FROM_ANNY
    poses = source(phenotype_kwargs=phenotypes)["rest_bone_poses"].clone()
    poses[..., :3, :3] = torch.from_numpy(turns) @ poses[..., :3, :3]
    return source(poses, phenotypes, pose_parameterization="world-orient")["vertices"].numpy() @ bake.Y_UP_FROM_ANNY.T
