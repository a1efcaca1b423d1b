"""The hypergraph paper's losses, and those that teach the network its own uncertainty."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from crowdmesh.arrays import Floats, like, unit
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import BodyModel
from crowdmesh.geometry.camera import perspective
from crowdmesh.geometry.rotations import rotate, rotation_vector
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import Prediction
from crowdmesh.relation.views import Views, edge_gaps, pelvis_from_place, place_from_pelvis
from crowdmesh.simulation.crowds import CHILD_HEIGHT, Crowds

# The first six are the paper's terms. Its weights are for squared errors; these suit distances.
LOSS_WEIGHTS = {
    "reprojection": 10.0, "joints": 10.0, "vertices": 5.0, "pose": 1.5, "shape": 0.1, "crowd": 1.0,
    "place": 2.0, "height": 0.5, "up": 1.0, "seated": 0.3, "contact": 0.2, "child": 0.1,
    "affinity": 0.15, "uncertainty": 0.04,
}  # fmt: skip
_VERTEX_STRIDE = 3
"""The vertex loss takes every third point of the outline: the whole mesh would cost more than the network."""


@dataclass(frozen=True)
class Decoded:
    """Predicted bodies in their views, one unit tall."""

    keypoints: Tensor
    """(N, 21, 3) from the pelvis."""
    vertices: Tensor
    """(N, P, 3) from the pelvis."""
    pelvis: Tensor
    reprojected: Tensor
    """(N, 21, 2) in sizes."""


def decode(prediction: Prediction, views: Views, model: BodyModel) -> Decoded:
    posed = model.posed(articulation(model).rotations(prediction.root, prediction.angles), prediction.shape)
    size = like(views.size, prediction.place)
    keypoints, pelvis = posed.keypoints(), pelvis_from_place(prediction.place, size)
    vertices = posed.follow(model.outline.every(_VERTEX_STRIDE))
    in_front = (keypoints + pelvis[:, None]).clamp(min=like(np.array([-np.inf, -np.inf, 0.1]), size))
    return Decoded(keypoints, vertices, pelvis, perspective(in_front) / size[:, None, None])


def distance(difference: Tensor) -> Tensor:
    """Euclidean lengths along the last axis, smooth at zero."""
    return (difference.square().sum(dim=-1) + 1e-6).sqrt()


def crowd_loss(roots: Tensor, ups: Tensor, levels: Tensor, neighbours: Neighbours) -> Tensor:
    """The spread of people's roots along their mean up direction, relative to their distance.

    `roots` (N, 3) are translated, in the camera frame, so the loss moves people. `levels` (N,) are how high each
    root is expected to be: with all zeros it is the paper's loss, which flattens steps and seated people.
    """
    share = like(neighbours.present, roots)
    share = share / share.sum(dim=1, keepdim=True)
    up = unit((ups[neighbours.rows] * share[..., None]).sum(dim=1)).detach()
    along = (roots[neighbours.rows] * up[:, None]).sum(dim=-1) - levels[neighbours.rows]
    deviations = (along - (along * share).sum(dim=1, keepdim=True)) * share.sqrt()
    spread: Tensor = (distance(deviations) / roots.detach().norm(dim=-1)).mean()
    return spread


def supervised_losses(
    prediction: Prediction, views: Views, neighbours: Neighbours, truth: Crowds, model: BodyModel, exact: bool
) -> dict[str, Tensor]:
    """Truth that is not `exact` teaches only the uncertainties of what lies in the picture's plane."""

    def tensor(values: np.ndarray) -> Tensor:
        converted: Tensor = like(values, prediction.place)
        return converted

    turn, unit_length = views.camera_from_view, truth.height[:, None, None]
    keypoints, outline = truth.keypoints @ turn / unit_length, truth.outline @ turn / unit_length
    pelvis = truth.pelvis[:, None] @ turn / unit_length
    root, up = turn.mT @ truth.root, rotate(turn.mT, truth.up)
    plane = (perspective(keypoints) / views.size[:, None, None]).clip(-6, 6)
    place = place_from_pelvis(pelvis[:, 0], views.size)
    # Errors in the picture count in standing heights, so that a bust does not outweigh a whole person.
    per_size = tensor(np.exp(-place[:, 2:]))

    decoded = decode(prediction, views, model)
    place_error, angle_error = prediction.place - tensor(place), prediction.angles - tensor(truth.angles)
    reprojection = distance(decoded.reprojected - tensor(plane)).clamp(max=3) * per_size
    up_error = distance(prediction.up - tensor(up))
    roots = rotate(tensor(turn), decoded.pelvis) * prediction.height[:, None]
    levels = tensor(np.sum(truth.pelvis * truth.up, axis=1))
    together = tensor(truth.group)[neighbours.rows[:, 1:]] == tensor(truth.group)[:, None]
    pairing = binary_cross_entropy_with_logits(prediction.affinity[:, 1:] * 8 - 4, together.float(), reduction="none")

    root_error = rotation_vector(prediction.root.detach().cpu().numpy() @ root.mT)
    gaps = edge_gaps(views.edges, perspective(outline) / views.size[:, None, None]).min(axis=-1)
    misplaced = np.linalg.norm(views.keypoints - plane, axis=-1) / 2**0.5
    in_plane = [
        _surprise(tensor(misplaced), prediction.keypoint_std) * tensor(views.seen),
        _surprise(tensor(gaps.clip(-6, 6)), prediction.edge_std) * tensor(views.edge_seen),
    ]
    in_space = [
        _surprise(tensor(root_error), prediction.root_std),
        _surprise(angle_error, prediction.angle_std),
        _surprise(place_error, prediction.place_std),
        _surprise(up_error / 2**0.5, prediction.up_std),
        _surprise(_sole_error(decoded, keypoints, up), prediction.sole_std),
    ]
    return {
        "reprojection": reprojection.mean(),
        "joints": distance(decoded.keypoints - tensor(keypoints - pelvis)).mean(),
        "vertices": distance(decoded.vertices - tensor((outline - pelvis)[:, ::_VERTEX_STRIDE])).mean(),
        "pose": angle_error.abs().mean() + (prediction.root - tensor(root)).abs().mean(),
        "shape": (prediction.shape - tensor(truth.shape)).square().mean(),
        "crowd": crowd_loss(roots, tensor(truth.up), levels, neighbours),
        "place": (distance(place_error[:, :2] * per_size) + place_error[:, 2].abs()).mean(),
        "height": (prediction.height.log() - tensor(np.log(truth.height))).abs().mean(),
        "up": up_error.mean(),
        "seated": binary_cross_entropy_with_logits(prediction.seated_logit, tensor(truth.seated)),
        "contact": binary_cross_entropy_with_logits(prediction.contact_logit, tensor(truth.lift == 0)),
        "child": binary_cross_entropy_with_logits(prediction.child_logit, tensor(truth.height < CHILD_HEIGHT)),
        "affinity": (pairing * neighbours.present[:, 1:]).sum() / neighbours.present[:, 1:].sum().clamp(min=1),
        "uncertainty": torch.stack([surprise.mean() for surprise in in_plane + in_space * exact]).sum(),
    }


def _surprise(error: Tensor, std: Tensor) -> Tensor:
    """The negative log-likelihood of a Laplace error. It trains the uncertainty alone."""
    return 2**0.5 * error.detach().abs() / std + std.log()


def _sole_error(decoded: Decoded, keypoints: Floats, up: Floats) -> Tensor:
    """Between the predicted and the true lowest keypoint, across the line of sight and in standing heights."""
    found = (decoded.keypoints + decoded.pelvis[:, None]).detach().cpu().numpy()
    rows = np.arange(len(up))
    found, true = (points[rows, rotate(points, up).argmin(axis=1)] for points in (found, keypoints))
    error: Tensor = like((perspective(found) - perspective(true))[:, 1].clip(-2, 2) * true[:, 2], decoded.pelvis)
    return error
