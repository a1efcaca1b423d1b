"""The pseudo-ground-truth annotator (Huang et al. 2023, section 3): tune a copy of the network on one photo."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from crowdmesh.arrays import Floats, Ints, like
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.errors import CrowdmeshError
from crowdmesh.geometry.camera import perspective
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotate, rotation_matrix
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.fit import Estimate
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import Prediction, predict
from crowdmesh.relation.recovery import bodies_in_camera, nearest_neighbours
from crowdmesh.relation.views import Views, pelvis_from_place, place_from_pelvis, view_people
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Bodies, Observations
from crowdmesh.training.loop import choose_device, trainable
from crowdmesh.training.losses import crowd_loss
from crowdmesh.training.ordering import find_overlaps, ordering_loss

AnyScene = TypeVar("AnyScene", bound=Reconstruction)

# Reprojection and prior count in the network's own standard deviations.
LOSS_WEIGHTS = {"reprojection": 1.0, "crowd": 30.0, "depth": 100.0, "prior": 1.0}
_KEYPOINT_TRUST = 1.5
_SHAPE_STD, _LOG_HEIGHT_STD = 0.5, 0.06
_RENDER_EVERY = 65
"""Steps. Bodies hardly move across the picture, so between renderings only the depths of their samples change."""


@dataclass(frozen=True)
class _State:
    """Bodies in their views."""

    root: Tensor
    angles: Tensor
    place: Tensor
    shape: Tensor
    height: Tensor


def annotate(
    scene: AnyScene,
    observations: Observations,
    network: Network,
    masks: Ints | None = None,
    appearance: Floats | None = None,
    steps: int = 260,
    learning_rate: float = 1e-5,
    device: str = "auto",
) -> AnyScene:
    """Refine the scene that `network` made of `observations`. Each body changes as the network's prediction of it does.

    `masks` (H, W) covers the photo at any resolution, with the row of whoever is seen, or −1. Without it there is no
    depth ordering. The camera and the ground stay as they are.
    """
    ground, count = scene.ground, len(observations)
    if ground is None or not count:
        return scene
    model, place = mannequin(), choose_device(device)
    tensor = partial(torch.tensor, dtype=torch.float32, device=place)
    views = view_people(observations, scene.camera)
    near = nearest_neighbours(views)
    neighbours = Neighbours(torch.tensor(near.rows, device=place), torch.tensor(near.present, device=place))
    weights = {name: values for name, values in network.weights.items() if not name.startswith("backbone.")}
    tuned = replace(network, weights=trainable(weights, place))
    predicted = partial(predict, tuned, views, neighbours, None if appearance is None else tensor(appearance))
    with torch.no_grad():
        first = predicted()
    start, seated = _State(*map(tensor, _in_views(scene.bodies, views))), first.seated_logit > 0
    up, levels, turn = tensor(ground.normal), tensor(_levels(scene, ground)), tensor(views.camera_from_view)

    optimiser = torch.optim.Adam(tuned.weights.values(), learning_rate, fused=True)
    for step in range(steps):
        now = _moved(start, first, predicted(seated))
        posed = model.posed(articulation(model).rotations(now.root, now.angles), now.shape)
        pelvis = pelvis_from_place(now.place, tensor(views.size))[:, None]
        vertices = (posed.vertices("coarse") + pelvis) @ (turn.mT * now.height[:, None, None])
        soles = vertices.take_along_dim((vertices.detach() @ up).argmin(dim=1)[:, None, None], dim=1)[:, 0]
        losses = {
            "reprojection": _reprojection_loss(posed.keypoints() + pelvis, views, first.keypoint_std),
            "crowd": crowd_loss(soles, up.expand(count, 3), levels, neighbours),
            "prior": _prior_loss(now, start, first),
        }
        if masks is not None:
            if step % _RENDER_EVERY == 0:
                overlaps = find_overlaps(vertices.detach().cpu().numpy(), model.coarse.faces, scene.camera, masks)
            losses["depth"] = ordering_loss(vertices[..., 2], overlaps)
        optimiser.zero_grad()
        torch.autograd.backward(sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items()))  # type: ignore[arg-type]
        optimiser.step()

    last = vars(_moved(start, first, predicted(seated))).values()
    if not all(part.isfinite().all() for part in last):
        raise CrowdmeshError("tuning diverged; try a lower learning rate")
    *estimate, height = (part.detach().cpu().numpy().astype(float) for part in last)
    return _with_bodies(scene, ground, bodies_in_camera(Estimate(*estimate), height, views, model))


def _in_views(bodies: Bodies, views: Views) -> tuple[Floats, ...]:
    """The fields of a `_State`."""
    view_from_camera = views.camera_from_view.mT
    place = place_from_pelvis(rotate(view_from_camera, bodies.pelvis / bodies.height[:, None]), views.size)
    root = view_from_camera @ rotation_matrix(bodies.pose[:, 0])
    return root, articulation(mannequin()).angles(bodies.pose), place, bodies.shape, bodies.height


def _moved(start: _State, first: Prediction, now: Prediction) -> _State:
    joints = articulation(mannequin())
    angles = start.angles + now.angles - first.angles
    return _State(
        root=now.root @ first.root.mT @ start.root,
        angles=angles.clamp(like(joints.lower, angles), like(joints.upper, angles)),
        place=start.place + now.place - first.place,
        shape=start.shape + now.shape - first.shape,
        height=start.height * now.height / first.height,
    )


def _reprojection_loss(keypoints: Tensor, views: Views, std: Tensor) -> Tensor:
    """Squared near zero and linear far out, so that one wrong label does not drag a body."""
    plane = perspective(keypoints) / like(views.size, std)[:, None, None]
    squared = (plane - like(views.keypoints, std)).square().sum(dim=-1) * (_KEYPOINT_TRUST / std) ** 2
    loss: Tensor = (2 * (1 + squared).sqrt() * like(views.seen, std)).sum(dim=1).mean()
    return loss


def _prior_loss(now: _State, start: _State, doubt: Prediction) -> Tensor:
    changes = [
        (now.root - start.root).flatten(1) / doubt.root_std.mean(dim=1, keepdim=True) / 2**0.5,
        (now.angles - start.angles) / doubt.angle_std,
        (now.place - start.place) / doubt.place_std,
        (now.shape - start.shape) / _SHAPE_STD,
        (now.height / start.height).log()[:, None] / _LOG_HEIGHT_STD,
    ]
    return torch.cat(changes, dim=1).square().sum(dim=1).mean()


def _lowest(bodies: Bodies, ground: Ground) -> Floats:
    """(N,): how high above the ground each body's lowest point is."""
    lowest: Floats = ground.elevation(bodies.outline()).min(axis=1)
    return lowest


def _levels(scene: Reconstruction, ground: Ground) -> Floats:
    """How high (N,) each body's lowest point belongs: on its own support, or where it is in the air."""
    airborne = scene.places.support == SUPPORTS.index("airborne")
    return np.where(airborne, _lowest(scene.bodies, ground), ground.elevation(scene.places.position))


def _with_bodies(scene: AnyScene, ground: Ground, bodies: Bodies) -> AnyScene:
    raised = scene.places.support == SUPPORTS.index("raised")
    level = np.where(raised, _lowest(bodies, ground), ground.elevation(scene.places.position))
    position = bodies.pelvis - (ground.elevation(bodies.pelvis) - level)[:, None] * ground.normal
    return replace(scene, bodies=bodies, places=replace(scene.places, position=position))
