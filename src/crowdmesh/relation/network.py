"""From what is seen of each person, and of their neighbours, to a body and its uncertainty."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from crowdmesh.arrays import Array, Floats, like, namespace, unit
from crowdmesh.geometry.rotations import frame_from_axes
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.grounding import ground_features
from crowdmesh.relation.hypergraph import Hyperedges, Neighbours, affinities, attend, reason_in_groups
from crowdmesh.relation.layers import Layers, normalised
from crowdmesh.relation.views import Views
from crowdmesh.scene.records import GroundCues

CHILD_SHARE = 0.14
"""Of the people in simulated crowds: the prior that the `child` output has learned."""


@dataclass(frozen=True)
class Prediction:
    """In each person's own view. A `_std` is the standard deviation of what it names."""

    root: Array
    """(N, 3, 3)"""
    angles: Array
    shape: Array
    place: Array
    """(N, 3): see `pelvis_from_place`."""
    height: Array
    up: Array
    seated_logit: Array
    contact_logit: Array
    child_logit: Array
    root_std: Array
    angle_std: Array
    place_std: Array
    keypoint_std: Array
    """(N, 21) in sizes: of the observed keypoint about the true one."""
    edge_std: Array
    """(N, 4) in sizes: of the box's edge about the whole body's."""
    up_std: Array
    sole_std: Array
    nodes: Array
    affinity: Array
    """(N, C), with the neighbours: the cosine of their nodes, and a learned share of their nearness."""
    hyperedges: dict[int, Hyperedges]


def predict(
    network: Network,
    views: Views,
    neighbours: Neighbours,
    seated: Array | None = None,
    ground: GroundCues | None = None,
) -> Prediction:
    """The result is of the same kind of array as the network's weights.

    The network first decides who is `seated` (N,), unless training tells it, and then gives a pose of that kind.
    Otherwise hidden legs would be the mean of standing and sitting: a squat in mid-air.
    """
    architecture, layers, sample = network.architecture, Layers(network.weights), network.weights["input.bias"]
    xp = namespace(sample)
    state = layers.linear("input", like(views.features, sample))
    state = state + layers.linear("evidence", like(views.evidence, sample))
    if architecture.appearance_size:
        state = state + layers.linear("image", _image_input(like(views.image_feature, sample)))
    state = state + layers.linear("ground", like(ground_features(views, ground), sample))
    for block in range(architecture.blocks):
        state = state + layers.mlp(f"encoder{block}", normalised(state))

    nodes = xp.concat([layers.linear("node", normalised(state)), like(views.box_code, sample) * 3], axis=1)
    near = layers.linear("nearness", like(nearness(views, neighbours), sample))[..., 0]
    affinity, hyperedges = affinities(nodes, neighbours) + near, {}
    if architecture.reasoning == "hypergraph":
        updated = {}
        for scale in architecture.scales:
            updated[scale], hyperedges[scale] = reason_in_groups(
                layers, nodes, affinity, neighbours, scale, architecture.rounds
            )
        state = state + layers.linear("merge.out", xp.concat(list(updated.values()), axis=1))
    elif architecture.reasoning == "transformer":
        state = state + layers.linear("merge.out", attend(layers, nodes, neighbours, architecture.rounds))

    seated_logit = layers.linear("stance", normalised(state))[:, 0] - 1
    state = (
        state + layers.linear("stance_code", like(seated_logit > 0 if seated is None else seated, sample)[:, None]) / 4
    )
    for block in range(architecture.blocks):
        state = state + layers.mlp(f"decoder{block}", normalised(state))
    joined, sizes = layers.linear("output", normalised(state)), architecture.outputs
    raw = {
        name: joined[:, end - sizes[name] : end] for name, end in zip(sizes, accumulate(sizes.values()), strict=True)
    }

    def std(name: str, typical: float) -> Array:
        return xp.exp(raw[name].clip(-6, 6)) * typical

    # All zeros is an adult who stands upright and fills the box.
    upright = like(np.array([0, -1.0, 0]), sample)
    return Prediction(
        root=_root(raw["root"], upright),
        angles=raw["angles"] / 2,
        shape=raw["shape"],
        place=raw["place"] / 4,
        height=xp.exp(raw["log_height"][:, 0] / 4) * 1.65,
        up=unit(raw["up"] / 2 + upright),
        seated_logit=seated_logit,
        contact_logit=raw["contact"][:, 0] * 2 + 3,
        child_logit=raw["child"][:, 0] * 2 - 2,
        root_std=std("root_std", 0.2),
        angle_std=std("angle_std", 0.2),
        place_std=std("place_std", 0.05),
        keypoint_std=std("keypoint_std", 0.03),
        edge_std=std("edge_std", 0.05),
        up_std=std("up_std", 0.1)[:, 0],
        sole_std=std("sole_std", 0.05)[:, 0],
        nodes=nodes,
        affinity=affinity,
        hyperedges=hyperedges,
    )


def nearness(views: Views, neighbours: Neighbours) -> Floats:
    """(N, C, 2) up to 1: how near each neighbour's head is in the photo, and how alike in size."""
    rows = np.array(neighbours.rows.tolist(), int).reshape(neighbours.rows.shape)
    tops = views.box_code[:, :2] - (views.edges[:, 1, 2] * views.size)[:, None] * (0, 1)
    sizes, own = views.size[rows], views.size[:, None]
    apart = np.linalg.norm(tops[rows] - tops[:, None], axis=-1) / np.maximum(sizes, own)
    near: Floats = np.exp(-np.stack([apart, apart + 2 * abs(np.log(sizes / own))], axis=-1))
    return near


def _image_input(features: Array) -> Array:
    """Small beside the other inputs, since there are so many more of these."""
    return normalised(features) / 4


def _root(axes: Array, upright: Array) -> Array:
    """The body's up axis is the surer of the two, so it is kept and the sideways one is squared to it."""
    turned = frame_from_axes(axes[:, :3] / 2 + upright, axes[:, 3:])
    return turned[..., [1, 0, 2]] * like(np.array([1.0, 1, -1]), axes)
