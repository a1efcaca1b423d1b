"""Lay each predicted body on its keypoints and box: Gauss-Newton, with the network's uncertainty as the weights."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.articulation import ANGLE_COUNT, articulation
from crowdmesh.body.jacobian import pose_jacobian, shape_jacobian
from crowdmesh.body.model import BodyModel
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.relation.views import Views, edge_gaps, pelvis_from_place
from crowdmesh.scene.records import Rows

_STEPS = 3
_OUTLIER_STDS = 3.0
_SURE = 0.3
_EDGE_FACTOR, _ROOT_FACTOR = 2.0, 0.5
"""On the network's stds. A bag can set a box's edge, and a body that turns alone takes its legs off the vertical."""
_LARGEST_STEP = 3.0
"""In the prior's standard deviations."""
_NEAREST_DEPTH = 0.1
_SPLITS = np.cumsum([3, ANGLE_COUNT, 3])


@dataclass(frozen=True)
class Estimate(Rows):
    """Bodies in their views."""

    root: Floats
    angles: Floats
    place: Floats
    shape: Floats


@dataclass(frozen=True)
class Uncertainty(Rows):
    """Standard deviations."""

    prior: Floats
    """(N, 3 + 30 + 3 + S): of an estimate's root, angles, place and shape."""
    keypoints: Floats
    edges: Floats


def fit_bodies(prior: Estimate, std: Uncertainty, views: Views, model: BodyModel) -> Estimate:
    """Minimise a Cauchy loss on the keypoints and edges, plus the squared distance from `prior` in its own std."""
    joints, offset = articulation(model), np.zeros_like(std.prior)
    spread = prior_spread(std)

    def moved(offset: Floats) -> Estimate:
        turn, angles, place, shape = np.split(offset * spread, _SPLITS, axis=1)
        bent = joints.limited(prior.angles + angles)
        return Estimate(rotation_matrix(turn) @ prior.root, bent, prior.place + place, prior.shape + shape)

    for _ in range(_STEPS):
        residuals, jacobian = weighted_residuals(moved(offset), std, views, model)
        jacobian *= spread[:, None]
        gradient = jacobian.mT @ residuals[..., None] + offset[..., None]
        step = np.linalg.solve(jacobian.mT @ jacobian + np.eye(offset.shape[1]), -gradient)[..., 0]
        offset += step / (np.abs(step).max(axis=1, keepdims=True) / _LARGEST_STEP).clip(1)
    return moved(offset)


def prior_spread(std: Uncertainty) -> Floats:
    spread: Floats = std.prior * np.where(np.arange(std.prior.shape[1]) < _SPLITS[0], _ROOT_FACTOR, 1)
    return spread


def weighted_residuals(estimate: Estimate, std: Uncertainty, views: Views, model: BodyModel) -> tuple[Floats, Floats]:
    """`_linearise` in standard deviations, with the weights of the Cauchy loss."""
    # The prediction has already weighed an uncertain keypoint, such as an invented leg; it must not pull twice.
    sure = (views.confidence / _SURE).clip(0, 1) ** 2
    trust = np.c_[np.repeat(sure / std.keypoints, 2, axis=1), views.edge_seen / (_EDGE_FACTOR * std.edges)]
    residuals, jacobian = _linearise(estimate, views, model)
    squared = (residuals * trust) ** 2
    squared[:, :-4] = np.repeat(squared[:, :-4:2] + squared[:, 1:-4:2], 2, axis=1)
    weights = trust / np.sqrt(1 + squared / _OUTLIER_STDS**2)
    jacobian *= weights[..., None]
    return residuals * weights, jacobian


def _linearise(estimate: Estimate, views: Views, model: BodyModel) -> tuple[Floats, Floats]:
    """Residuals (N, 46) in sizes, x and y of each keypoint and then the four edges, and their derivatives."""
    count, size = len(views), views.size[:, None, None]
    posed = model.posed(articulation(model).rotations(estimate.root, estimate.angles), estimate.shape)
    pelvis, outline = pelvis_from_place(estimate.place, views.size)[:, None], posed.outline()

    def depth(points: Floats) -> Floats:
        depths: Floats = np.maximum(points[..., 2:] + pelvis[..., 2:], _NEAREST_DEPTH)
        return depths

    def on_plane(points: Floats) -> Floats:
        plane: Floats = (points + pelvis)[..., :2] / (depth(points) * size)
        return plane

    # Every residual is the distance of one point from one line of the view's plane.
    extreme = edge_gaps(views.edges, on_plane(outline)).argmin(axis=-1)
    twice = np.tile(np.repeat(np.arange(len(KEYPOINTS)), 2), (count, 1))
    points = np.concatenate([posed.keypoints()[:, twice[0]], outline[np.arange(count)[:, None], extreme]], axis=1)
    bones = np.c_[model.keypoints.bones[twice], model.outline.bones[extreme]]
    shapedirs = np.concatenate([model.keypoints.shapedirs[twice], model.outline.shapedirs[extreme]], axis=1)
    normals = np.concatenate([np.tile(np.eye(2), (count, len(KEYPOINTS), 1)), views.edges[..., :2]], axis=1)
    along = np.sum(normals * on_plane(points), axis=-1, keepdims=True)
    residuals = along[..., 0] + np.c_[-views.keypoints.reshape(count, -1), views.edges[..., 2]]

    gradients = np.concatenate([normals / size, -along], axis=-1) / depth(points)
    by_place = [gradients[..., :2] * np.exp(-estimate.place[:, None, 2:]), -gradients @ pelvis.mT]
    by_pose = pose_jacobian(posed, estimate.angles, points, bones, gradients)
    return residuals, np.concatenate([by_pose, *by_place, shape_jacobian(posed, shapedirs, bones, gradients)], axis=-1)
