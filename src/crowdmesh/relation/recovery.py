"""Observations in, bodies out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.geometry.camera import Camera
from crowdmesh.relation.architecture import NEIGHBOURS, Network, shipped_network
from crowdmesh.relation.guesses import Guesses, mannequins_in_camera
from crowdmesh.relation.hypergraph import Hyperedges, Neighbours
from crowdmesh.relation.network import Prediction, predict
from crowdmesh.relation.views import Views, view_people
from crowdmesh.scene.records import Bodies, BodyCues, GroundCues, Observations

_GROUP_AFFINITY = 0.35


@dataclass(frozen=True)
class Recovery:
    bodies: Bodies
    """On their keypoints, at the height that the network guesses."""
    cues: BodyCues
    alike: Ints
    """(2, M): pairs of neighbours who seem to be of one group."""
    nodes: Floats
    """(N, D): their cosines are the affinity, but for nearness."""
    hyperedges: dict[int, Hyperedges]
    camera: Camera
    """Through which the bodies lie on their pixels."""
    views: Views
    neighbours: Neighbours


def recover_bodies(
    observations: Observations,
    camera: Camera,
    network: Network | None = None,
    model: BodyModel | None = None,
    ground: GroundCues | None = None,
) -> Recovery:
    """Predict every person's body with the help of their neighbours, then fit it to what is seen of it.

    `model` is the SMPL model that the network was trained on, if it was. The result is mannequins all the same.
    """
    views = view_people(observations, camera)
    neighbours = nearest_neighbours(views)
    prediction = predict(network or shipped_network(), views, neighbours, ground=ground)
    bodies, cues = _fitted(prediction, views, observations, model or mannequin())
    person, column = np.nonzero(prediction.affinity > _GROUP_AFFINITY)
    alike = np.stack([person, neighbours.rows[person, column]])
    return Recovery(bodies, cues, alike, prediction.nodes, prediction.hyperedges, camera, views, neighbours)


def recover_on_ground(
    first: Recovery,
    observations: Observations,
    camera: Camera,
    ground: GroundCues,
    network: Network | None = None,
    model: BodyModel | None = None,
) -> Recovery:
    """The second pass: new bodies and up directions, now that the lens and the ground are known.

    The other cues stay the first pass's. New ones would have the ground in them, which must not count twice.
    """
    views, neighbours = first.views, first.neighbours
    if camera != first.camera:
        views = view_people(observations, camera)
        neighbours = nearest_neighbours(views)
    prediction = predict(network or shipped_network(), views, neighbours, ground=ground)
    bodies, cues = _fitted(prediction, views, observations, model or mannequin())
    cues = replace(first.cues, up=cues.up)
    return replace(first, bodies=bodies, cues=cues, camera=camera, views=views, neighbours=neighbours)


def nearest_neighbours(views: Views) -> Neighbours:
    """The people nearest in the photo and in apparent size."""
    count = len(views)
    if not count:
        return Neighbours(np.zeros((0, 1), int), np.zeros((0, 1), bool))
    points = np.c_[views.box_code[:, :2] / np.median(views.size), 2 * np.log(views.size)]
    # Sorted first, so that ties between equally near people do not go by the order of the input.
    order = np.lexsort(points.T)
    rows = order[KDTree(points[order]).query(points, list(range(1, min(NEIGHBOURS, count) + 1)))[1]]
    own = np.arange(count)[:, None]
    rows = np.where(rows == own, rows[:, :1], rows)
    rows[:, :1] = own
    return Neighbours(rows, np.ones(rows.shape, bool))


def padded_neighbours(views: Views) -> Ints:
    """(N, 11): the rows of the nearest, padded with −1, so that photos can be stacked."""
    rows = nearest_neighbours(views).rows
    return np.pad(rows, [(0, 0), (0, NEIGHBOURS - rows.shape[1])], constant_values=-1)


def _fitted(
    prediction: Prediction, views: Views, observations: Observations, model: BodyModel
) -> tuple[Bodies, BodyCues]:
    guesses = Guesses.of(prediction, views, observations.evidence, model)
    return mannequins_in_camera(guesses.fitted(views, model), guesses.height, views, model), guesses.cues_in_camera(
        views
    )
