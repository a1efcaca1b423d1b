"""The pseudo-ground-truth annotator (Huang et al. 2023, section 3): tune the network to each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from crowdmesh.arrays import Floats, Ints, like
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.errors import CrowdmeshError
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotate, rotation_matrix
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.fit import Estimate
from crowdmesh.relation.guesses import bodies_in_camera
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import Prediction, predict
from crowdmesh.relation.recovery import padded_neighbours
from crowdmesh.relation.views import Views, pelvis_from_place, place_from_pelvis, view_people
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Bodies, Observations
from crowdmesh.training.descent import choose_device
from crowdmesh.training.losses import crowd_loss
from crowdmesh.training.ordering import Overlaps, find_overlaps, ordering_loss

AnyScene = TypeVar("AnyScene", bound=Reconstruction)

# Reprojection and prior count in the network's own standard deviations.
LOSS_WEIGHTS = {"reprojection": 1.0, "crowd": 30.0, "depth": 100.0, "prior": 1.0}
_KEYPOINT_TRUST = 1.5
_SHAPE_STD, _LOG_HEIGHT_STD = 0.5, 0.06
_TUNED_LAYERS = ("input.", "encoder", "decoder", "output.")
_INPUT_SIZE = 0.5
"""Of a typical input of a layer."""
_LEAST_GRADIENT = 1e-3
"""Adam takes full steps on any gradient above this, also on rounding noise."""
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


@dataclass(frozen=True)
class _Photo:
    bodies: Bodies
    views: Views
    near: Ints
    """(N, 11): each person's neighbours, padded with −1."""
    up: Floats
    levels: Floats
    camera: Camera
    masks: Ints | None

    @classmethod
    def of(cls, scene: Reconstruction, observations: Observations, masks: Ints | None) -> Self:
        assert scene.ground
        views = view_people(observations, scene.camera)
        up = np.tile(scene.ground.normal, (len(views), 1))
        return cls(scene.bodies, views, padded_neighbours(views), up, _levels(scene, scene.ground), scene.camera, masks)

    def overlaps(self, meshes: Floats, first_row: int) -> Overlaps:
        assert self.masks is not None
        return find_overlaps(meshes, mannequin().coarse.faces, self.camera, self.masks).numbered_from(first_row)


def annotate(
    photos: Sequence[tuple[AnyScene, Observations, Ints | None]],
    network: Network,
    steps: int = 260,
    learning_rate: float = 1e-5,
    device: str = "auto",
) -> list[AnyScene]:
    """Refine the scenes that `network` made of their observations. Each body changes as its prediction does.

    A photo's masks (H, W) cover it at any resolution, with the row of whoever is seen, or −1. Without them there is no
    depth ordering. The camera and the ground stay as they are. No photo's result depends on the others.
    """
    results = [scene for scene, _, _ in photos]
    chosen = [number for number, scene in enumerate(results) if scene.ground and len(scene.bodies)]
    if chosen:
        bodies = _tuned([_Photo.of(*photos[number]) for number in chosen], network, steps, learning_rate, device)
        for number, tuned in zip(chosen, bodies, strict=True):
            results[number] = _with_bodies(results[number], tuned)
    return results


def _tuned(photos: list[_Photo], network: Network, steps: int, learning_rate: float, device: str) -> list[Bodies]:
    model, place = mannequin(), choose_device(device)
    tensor = partial(torch.tensor, dtype=torch.float32, device=place)
    ends = np.cumsum([len(photo.views) for photo in photos])
    rows = [slice(end - len(photo.views), end) for photo, end in zip(photos, ends, strict=True)]
    views, count = Views.concatenate([photo.views for photo in photos]), int(ends[-1])
    near = np.concatenate([np.where(p.near < 0, -1, p.near + own.start) for p, own in zip(photos, rows, strict=True)])
    neighbours = Neighbours(
        *(torch.tensor(part, device=place) for part in (np.where(near < 0, near[:, :1], near), near >= 0))
    )
    up, levels = (tensor(np.concatenate([getattr(photo, name) for photo in photos])) for name in ("up", "levels"))
    start = _State(*map(tensor, _in_views(Bodies.concatenate([photo.bodies for photo in photos]), views)))
    turn = tensor(views.camera_from_view)

    weights = {name: tensor(values) for name, values in network.weights.items() if not name.startswith("backbone.")}
    biases = _own_biases(weights, count, learning_rate)
    predicted = partial(predict, replace(network, weights=weights), views, neighbours)
    with torch.no_grad():
        first = predicted()
    seated, optimiser = first.seated_logit > 0, torch.optim.Adam(biases, eps=_LEAST_GRADIENT, fused=True)
    # At a constant rate Adam never settles, and sizes would end wherever its last steps threw them.
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, max(steps, 1))

    for step in range(steps):
        now = _moved(start, first, predicted(seated))
        rotations = articulation(model).rotations(now.root, now.angles)
        posed, pelvis = model.posed(rotations, now.shape), pelvis_from_place(now.place, tensor(views.size))[:, None]
        to_camera = turn.mT * now.height[:, None, None]
        outline = (posed.outline() + pelvis) @ to_camera
        soles = outline.take_along_dim((outline.detach() @ up[..., None]).argmin(dim=1, keepdim=True), dim=1)[:, 0]
        losses = {
            "reprojection": _reprojection_loss(posed.keypoints() + pelvis, views, first.keypoint_std),
            "crowd": crowd_loss(soles, up, levels, neighbours),
            "prior": _prior_loss(now, start, first),
        }
        if masked := [(photo, own) for photo, own in zip(photos, rows, strict=True) if photo.masks is not None]:
            if step % _RENDER_EVERY == 0:
                with torch.no_grad():
                    meshes = ((posed.vertices("coarse") + pelvis) @ to_camera).cpu().numpy()
                overlaps = Overlaps.concatenate([photo.overlaps(meshes[own], own.start) for photo, own in masked])
                overlaps, involved = overlaps.among_the_involved()
            if len(involved):
                meshes = model.posed(rotations[involved], now.shape[involved]).vertices("coarse") + pelvis[involved]
                losses["depth"] = (
                    ordering_loss((meshes @ to_camera[involved])[..., 2], overlaps) * len(involved) / count
                )
        optimiser.zero_grad()
        torch.autograd.backward(count * sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items()))  # type: ignore[arg-type]
        optimiser.step()
        schedule.step()

    last = vars(_moved(start, first, predicted(seated))).values()
    if not all(part.isfinite().all() for part in last):
        raise CrowdmeshError("tuning diverged; try a lower learning rate")
    *estimate, height = (part.detach().cpu().numpy().astype(float) for part in last)
    bodies = bodies_in_camera(Estimate(*estimate), height, views, model)
    return [bodies[own] for own in rows]


def _own_biases(weights: dict[str, Tensor], count: int, learning_rate: float) -> list[dict[str, Any]]:
    """Give each person their own copy of the biases, in place. Returns them as groups for an optimiser.

    The paper tunes a copy of the whole network for each photo. For one person, a step of Adam on a layer's weights only
    shifts the layer's output, by the rate times the sum of its inputs' sizes. So do these, for any number of photos.
    """
    groups = []
    for name in [name for name in weights if name.startswith(_TUNED_LAYERS) and name.endswith(".bias")]:
        weights[name] = weights[name].repeat(count, 1).requires_grad_()
        inputs = len(weights[name.replace(".bias", ".weight")])
        groups.append({"params": [weights[name]], "lr": learning_rate * inputs * _INPUT_SIZE})
    return groups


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


def _prior_loss(now: _State, start: _State, first: Prediction) -> Tensor:
    changes = [
        (now.root - start.root).flatten(1) / first.root_std.mean(dim=1, keepdim=True) / 2**0.5,
        (now.angles - start.angles) / first.angle_std,
        (now.place - start.place) / first.place_std,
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


def _with_bodies(scene: AnyScene, bodies: Bodies) -> AnyScene:
    ground = scene.ground
    assert ground
    raised = scene.places.support == SUPPORTS.index("raised")
    level = np.where(raised, _lowest(bodies, ground), ground.elevation(scene.places.position))
    position = bodies.pelvis - (ground.elevation(bodies.pelvis) - level)[:, None] * ground.normal
    return replace(scene, bodies=bodies, places=replace(scene.places, position=position))
