import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from crowdmesh.body.articulation import MIRROR, articulation, mirrored
from crowdmesh.body.jacobian import pose_jacobian, shape_jacobian
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, MIRRORED_KEYPOINTS, keypoint_pair
from crowdmesh.geometry.rotations import rotation_matrix

MODEL = mannequin()
ARTICULATION = articulation(MODEL)
RNG = np.random.default_rng(0)
ROOT = Rotation.random(6, rng=0).as_matrix()
ANGLES = RNG.uniform(ARTICULATION.lower, ARTICULATION.upper, (6, 30)) / 2
SHAPE = MODEL.sample_shapes[::250]


def posed(root=ROOT, angles=ANGLES, shape=SHAPE):
    return MODEL.posed(ARTICULATION.rotations(root, angles), shape)


def test_bodies_at_rest_are_one_unit_tall():
    vertices = posed(np.tile(np.eye(3), (6, 1, 1)), 0 * ANGLES).vertices()
    np.testing.assert_allclose(np.ptp(vertices[..., 1], axis=1), 1, atol=0.006)


def test_the_midpoint_of_the_hips_is_the_origin():
    np.testing.assert_allclose(posed().keypoints()[:, keypoint_pair("hip")].mean(axis=1), 0, atol=1e-9)


def test_a_mirrored_pose_has_mirrored_keypoints():
    keypoints = posed(*mirrored(ROOT, ANGLES)).keypoints()
    np.testing.assert_allclose(keypoints[:, MIRRORED_KEYPOINTS] * MIRROR, posed().keypoints(), atol=1e-3)


def test_the_outline_reaches_as_far_as_the_mesh():
    reach = [np.ptp(points, axis=1) for points in (posed().outline(), posed().vertices())]
    assert np.abs(reach[0] - reach[1]).mean() < 0.015


def test_pytorch_gives_the_same_vertices():
    vertices = posed(*map(torch.from_numpy, (ROOT, ANGLES, SHAPE))).vertices("coarse")
    np.testing.assert_allclose(vertices, posed().vertices("coarse"), atol=1e-9)


def test_angles_come_back_from_rotation_vectors():
    np.testing.assert_allclose(ARTICULATION.angles(ARTICULATION.rotation_vectors(ANGLES)), ANGLES, atol=1e-9)


@pytest.mark.parametrize("limit", ["lower", "upper"])
def test_no_knee_bends_backwards_at_its_limits(limit):
    angles = np.zeros((1, 30))
    angles[:, 9] = getattr(ARTICULATION, limit)[9]
    joints = posed(np.eye(3)[None], angles, 0 * SHAPE[:1]).joints[0]
    hip, knee, ankle = (joints[JOINTS.index(f"left_{name}")] for name in ("hip", "knee", "ankle"))
    assert np.cross(knee - hip, ankle - knee)[0] > -0.003


def test_children_have_larger_heads_and_shorter_legs():
    child, adult = MODEL.keypoints.at_rest(MODEL.typical_shape(np.array([1.0, 1.75])))
    assert child[keypoint_pair("ear")[0], 0] > 1.3 * adult[keypoint_pair("ear")[0], 0]
    assert child[keypoint_pair("ankle")[0], 1] > adult[keypoint_pair("ankle")[0], 1] + 0.02


def test_jacobians_agree_with_finite_differences():
    gradients = RNG.normal(size=(6, 21, 3))
    bones, shapedirs = np.tile(MODEL.keypoints.bones, (6, 1)), np.tile(MODEL.keypoints.shapedirs, (6, 1, 1, 1))
    by_pose = pose_jacobian(posed(), ANGLES, posed().keypoints(), bones, gradients)
    jacobian = np.concatenate([by_pose, shape_jacobian(posed(), shapedirs, bones, gradients)], axis=-1)
    for column, step in enumerate(np.eye(jacobian.shape[-1]) * 1e-6):
        moved = posed(rotation_matrix(step[:3]) @ ROOT, ANGLES + step[3:33], SHAPE + step[33:]).keypoints()
        change = np.sum((moved - posed().keypoints()) * gradients, axis=-1) / 1e-6
        np.testing.assert_allclose(jacobian[..., column], change, atol=1e-4)
