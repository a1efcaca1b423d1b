import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from crowdmesh.geometry.boxes import box_iou
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, tilt_from_up, up_from_tilt
from crowdmesh.geometry.rotations import rotate, rotation_between, rotation_matrix, rotation_vector

RNG = np.random.default_rng(0)
VECTORS = np.r_[Rotation.random(200, rng=0).as_rotvec(), np.zeros((1, 3)), np.eye(3) * (np.pi - 1e-7), np.eye(3) * 1e-9]
LENS = Camera(1920, 1080, 1400, 1390, 950, 560, (-0.28, 0.18, -0.002, 0.001, -0.046))


def test_rotations_agree_with_scipy_in_both_directions():
    matrices = Rotation.from_rotvec(VECTORS).as_matrix()
    np.testing.assert_allclose(rotation_matrix(VECTORS), matrices, atol=1e-9)
    np.testing.assert_allclose(rotation_vector(matrices), VECTORS, atol=1e-8)


def test_rotation_has_a_finite_gradient_at_zero():
    zero = torch.zeros(3, requires_grad=True)
    rotation_matrix(zero)[2, 1].backward()
    np.testing.assert_allclose(zero.grad, [1, 0, 0], atol=1e-6)


def test_rotation_between_turns_one_direction_to_the_other():
    start, end = (Rotation.random(50, rng=seed).apply([0, 0, 1]) for seed in (1, 2))
    np.testing.assert_allclose(rotate(rotation_between(start * 3, end), start), end, atol=1e-9)


def test_projection_agrees_with_opencv_and_rays_undo_it():
    points = RNG.uniform((-0.7, -0.4, 1), (0.7, 0.4, 1), (100, 3))
    matrix = np.array([[LENS.fx, 0, LENS.cx], [0, LENS.fy, LENS.cy], [0, 0, 1.0]])
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, np.array(LENS.dist))[0][:, 0]
    np.testing.assert_allclose(LENS.project(points * 7), expected, atol=1e-6)
    np.testing.assert_allclose(LENS.rays(expected), points, atol=1e-6)


@pytest.mark.parametrize("dist", [(0, 0, 0, 0), (-0.03, 0.02, -0.01, 0.002)])
def test_a_fisheye_agrees_with_opencv_and_rays_undo_it(dist):
    lens = Camera(1280, 960, 400, 402, 630, 490, dist, fisheye=True)
    points = np.r_[np.random.default_rng(1).uniform((-8, -8, 1), (8, 8, 1), (100, 3)), [[0, 0, 1]]]
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1.0]])
    expected = cv2.fisheye.projectPoints(points[None], np.zeros(3), np.zeros(3), matrix, np.array(dist, float))[0][0]
    np.testing.assert_allclose(lens.project(points * 7), expected, atol=1e-3)
    np.testing.assert_allclose(lens.rays(expected), points, atol=1e-4)


def test_a_fisheye_neither_folds_back_nor_gives_rays_behind_itself():
    lens = Camera(1280, 960, 300, 300, 640, 480, (0.1, -0.08), fisheye=True)
    angles = np.linspace(0, 3, 100)
    assert (np.diff(lens.project(np.c_[np.sin(angles), 0 * angles, np.cos(angles)])[:, 0]) > 0).all()
    assert lens.rays(np.array([1280.0, 480])) == pytest.approx([np.tan(np.radians(88)), 0, 1])


def test_a_point_far_outside_the_view_does_not_fold_back_into_the_photo():
    assert (LENS.project(np.c_[np.linspace(1.2, 9, 50), np.zeros(50), np.ones(50)])[:, 0] > LENS.width).all()


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (0.4, -0.1), (-0.3, 0.2), (np.pi / 2 - 1e-3, 0)])
def test_the_world_frame_stands_on_the_ground_under_the_camera(pitch, roll):
    ground = Ground(up_from_tilt(pitch, roll), 2.5)
    to_world, points = ground.world_from_camera, RNG.normal(size=(10, 3))
    np.testing.assert_allclose(tilt_from_up(ground.normal), (pitch, roll), atol=1e-9)
    np.testing.assert_allclose(to_world.apply(np.zeros(3)), (0, 0, 2.5))
    np.testing.assert_allclose(to_world.apply(points)[:, 2], ground.elevation(points))
    assert np.linalg.det(to_world.as_matrix()) == pytest.approx(1)
    assert to_world.as_matrix()[1, 2] > 0


def test_box_overlap():
    assert box_iou(np.array([0.0, 0, 2, 2]), np.array([[1.0, 0, 3, 2], [5, 5, 6, 6]])) == pytest.approx([1 / 3, 0])
