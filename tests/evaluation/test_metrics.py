import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from crowdmesh.evaluation import metrics
from crowdmesh.evaluation.matching import count_joint_matches, match_boxes
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.geometry.rotations import rotation_matrix


def on_a_line(*depths):
    return np.array([[0.0, 0.0, depth] for depth in depths]).reshape(-1, 3)


def test_order():
    assert metrics.order_agreement(np.array([1, 2, 3]), np.array([1, 3, 2])) == (2, 3)
    assert metrics.order_agreement(np.array([1, 2, 3]), np.array([5, 5, 5])) == (0, 3)
    assert metrics.order_agreement(np.array([1.6, 1.62, 1.8]), np.array([1.7, 1.5, 1.6]), 0.05) == (1, 2)


def test_ppds():
    # True gaps 1, 3, 2; found 3, 4, 1: errors of 200% (capped), 1/3 and 1/2.
    plain, aligned = metrics.distance_similarity(on_a_line(0, 1, 3), on_a_line(0, 3, 4))
    assert plain == pytest.approx(0 + 2 / 3 + 1 / 2)
    # The best scale is the covariance over the variance, 51/78: gaps of 51/26, 34/13 and 17/26.
    assert aligned == pytest.approx(1 / 26 + 34 / 39 + 17 / 52)


def test_pa_ppds_ignores_rotation_scale_and_shift():
    true = np.random.default_rng(0).normal(size=(6, 3))
    found = 1.25 * true @ rotation_matrix(np.array([1.0, 2, 0.5])) + 7
    assert metrics.distance_similarity(true, found) == pytest.approx((0.75 * 15, 15))


@pytest.mark.parametrize(("depths", "total"), [((), 0), ((4,), 0), ((4, 4), 1)])
def test_ppds_of_degenerate_crowds(depths, total):
    assert metrics.distance_similarity(on_a_line(*depths), on_a_line(*depths)) == (total, total)


def test_d_norm():
    # 1/4, 1, 3/4 against 1/2, 1, 1/2. Without the absolute value the errors would cancel.
    assert metrics.normalised_distance_error(on_a_line(0, 1, 4), on_a_line(0, 5, 10)) == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("true", "found", "punishment"), [(100, 50, 0), (100, 102, 0), (100, 152, 0.5), (1, 9, 1), (0, 0, 0), (0, 1, 1)]
)
def test_rp(true, found, punishment):
    assert metrics.redundancy(true, found) == pytest.approx(punishment)


def test_oks():
    true, found = np.full((1, 17, 2), np.nan), np.zeros((1, 17, 2))
    true[0, :2] = [5.2, 0], [0, 0]  # The nose is off by 2 × 0.026 × √10,000: one standard deviation.
    assert metrics.keypoint_similarity(true, found, np.array([10_000])) == pytest.approx([(np.exp(-0.5) + 1) / 2])


def test_mpjpe():
    true = np.array([[[0.03, 0.04, 0], [0, 0, 0.01], [np.nan] * 3]])
    assert metrics.joint_error(true, np.zeros((1, 3, 3))) == pytest.approx([0.03])


def test_pa_mpjpe():
    # A square fitted to a cross with arms of 2 and 1 takes arms of 1.5.
    square = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [9, 9, 9]])
    true = square * (2, 1, 1)
    true[4] = np.nan
    found = 3 * square @ rotation_matrix(np.array([0.3, 1, 2])) + 5
    assert metrics.aligned_joint_error(true[None], found[None]) == pytest.approx([0.5])


def test_pa_mpjpe_does_not_forgive_a_mirror_image():
    true = np.random.default_rng(0).normal(size=(1, 12, 3))
    assert metrics.aligned_joint_error(true, true * (-1, 1, 1)) > 0.3


def test_joints_match_once_and_only_their_own_kind():
    true, found = on_a_line(5, 5.5, 9)[:, None], on_a_line(5.2, 4.7, 10, 4.9)[:, None]
    assert count_joint_matches(true, found, (0.15, 0.4, 1.2)) == [1, 2, 3]
    assert count_joint_matches(on_a_line(1, 5)[None], on_a_line(5, 1)[None], (1.2,)) == [0]
    assert count_joint_matches(true, found[:0], (1.2,)) == [0]


@pytest.mark.parametrize("seed", range(5))
def test_sparse_box_matching_equals_the_dense_assignment(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 100, (110, 2))
    true, found = np.split(np.hstack([corners, corners + random.lognormal(3, 0.5, (110, 2))]), [40 + 8 * seed])
    overlap = box_iou(true[:, None], found[None])
    expected = {(i, j) for i, j in zip(*linear_sum_assignment(-overlap), strict=True) if overlap[i, j] >= 0.3}
    assert expected
    assert set(zip(*match_boxes(true, found), strict=True)) == expected
