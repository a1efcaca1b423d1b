"""Errors of a network against a batch's truth, as the network gives them, before any fit."""

import numpy as np

from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import BodyModel
from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.geometry.boxes import box_iou
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.views import view_people
from crowdmesh.simulation.observing import PLANE_CAMERA, crowd_mates
from crowdmesh.training.batches import Batch

_LIMB_JOINTS = slice(5, len(COCO_KEYPOINTS))
_OCCLUDED_FROM = 4
"""Someone counts as occluded with so many of the 12 limb joints missing or below `_UNCERTAIN`."""
_UNCERTAIN = 0.3
_OVERLAPPED_IOU = 0.1


def validate(network: Network, batch: Batch, model: BodyModel) -> dict[str, float]:
    """MPJPE of the limb joints at true height, for everyone, the occluded and the overlapped; and the error of up."""
    truth, views = batch.truth, view_people(batch.observations, PLANE_CAMERA, batch.truth.frame)
    mates, present = crowd_mates(truth.crowd)
    prediction = predict(network, views, Neighbours(mates, present))
    posed = model.posed(
        articulation(model).rotations(views.camera_from_view @ prediction.root, prediction.angles), prediction.shape
    )
    found = posed.keypoints() * truth.height[:, None, None] + truth.pelvis[:, None]
    error_mm = 1000 * np.linalg.norm(found - truth.keypoints, axis=-1)[:, _LIMB_JOINTS].mean(axis=1)
    occluded = (batch.observations.confidence[:, _LIMB_JOINTS] < _UNCERTAIN).sum(axis=1) >= _OCCLUDED_FROM
    boxes = batch.observations.boxes
    overlapped = (present * box_iou(boxes[:, None], boxes[mates]) > _OVERLAPPED_IOU)[:, 1:].any(axis=1)
    cosine = np.einsum("nij,nj,ni->n", views.camera_from_view, prediction.up, truth.up)
    return {
        "mpjpe_mm": float(error_mm.mean()),
        "occluded_mpjpe_mm": float(error_mm[occluded].mean()),
        "overlapped_mpjpe_mm": float(error_mm[overlapped].mean()),
        "up_degrees": float(np.degrees(np.arccos(cosine.clip(-1, 1))).mean()),
    }
