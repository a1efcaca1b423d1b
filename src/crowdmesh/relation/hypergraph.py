"""Multiscale hypergraph reasoning (Huang et al. 2023, algorithm 1), and the transformer that it is compared with.

People are rows. Each reasons among its own few neighbours, so cost is linear and the order of rows does not matter.
"""

from dataclasses import dataclass

from crowdmesh.arrays import Array, like, namespace, sigmoid, unit
from crowdmesh.relation.layers import Layers, gather, normalised, relu

_HEADS = 4


@dataclass(frozen=True)
class Neighbours:
    rows: Array
    """(N, C) indices. The first column is the person itself."""
    present: Array
    """(N, C): false for padding."""


@dataclass(frozen=True)
class Hyperedges:
    """The groups of one scale. Row i is the group that person i seeds."""

    members: Array
    """(N, K) indices, the seed first."""
    present: Array
    """(N, K): false for padding."""
    collectiveness: Array
    """(N,) from 0 to 1: how much the group has to tell its members."""


def affinities(nodes: Array, neighbours: Neighbours) -> Array:
    """(N, C): the cosine between each node and its neighbours."""
    directions = unit(nodes)
    return namespace(nodes).sum(directions[:, None] * gather(directions, neighbours.rows), axis=-1)


def reason_in_groups(
    layers: Layers, nodes: Array, affinity: Array, neighbours: Neighbours, scale: int, rounds: int
) -> tuple[Array, Hyperedges]:
    """Pass messages between nodes (N, D) and the groups of `scale` people that they form."""
    xp, name = namespace(nodes), f"scale{scale}"
    own = neighbours.rows[:, :1]
    ranking = xp.where(neighbours.present, affinity + 4 * like(neighbours.rows == own, affinity), -4.0)
    chosen = xp.argsort(-ranking, axis=1, stable=True)[:, :scale]
    members, present = neighbours.rows[own, chosen], neighbours.present[own, chosen]
    seeds = own if scale == 1 else neighbours.rows
    joined = xp.any((members[seeds] == own[..., None]) & present[seeds], axis=-1)
    incidence = like(joined & neighbours.present[:, : seeds.shape[1]], nodes)[..., None] / scale
    share = like(present, nodes)[..., None] / scale

    for _ in range(rounds):
        inputs = normalised(nodes)
        grouped = gather(inputs, members) * share
        hidden = gather(layers.linear(f"{name}.member", inputs), members)
        hidden = relu(hidden + layers.linear(f"{name}.group", xp.sum(grouped, axis=1))[:, None])
        summed = xp.sum(grouped * (2 * sigmoid(layers.linear(f"{name}.weight", hidden))), axis=1)
        collectiveness = sigmoid(layers.mlp(f"{name}.collectiveness", summed))
        edges = collectiveness * layers.mlp(f"{name}.edge", summed)
        received = xp.sum(gather(edges, seeds) * incidence, axis=1)
        nodes = nodes + layers.mlp(f"{name}.node", xp.concat([inputs, received], axis=1))
    return nodes, Hyperedges(members, present, collectiveness[:, 0])


def attend(layers: Layers, nodes: Array, neighbours: Neighbours, rounds: int) -> Array:
    """Transformer layers over the same neighbours."""
    xp, (count, width) = namespace(nodes), nodes.shape
    for name in (f"attention{layer}" for layer in range(rounds)):
        inputs = normalised(nodes)
        query = layers.linear(f"{name}.query", inputs).reshape(count, 1, _HEADS, width // _HEADS)
        key, value = (
            gather(layers.linear(f"{name}.{part}", inputs), neighbours.rows).reshape(
                *neighbours.rows.shape, _HEADS, width // _HEADS
            )
            for part in ("key", "value")
        )
        logits = xp.where(neighbours.present[..., None], xp.sum(query * key, axis=-1) * (_HEADS / width) ** 0.5, -1e4)
        weights = xp.exp(logits - xp.max(logits, axis=1, keepdims=True))
        mixed = xp.sum((weights / xp.sum(weights, axis=1, keepdims=True))[..., None] * value, axis=1)
        nodes = nodes + layers.linear(f"{name}.out", mixed.reshape(count, width))
        nodes = nodes + layers.mlp(f"{name}.node", normalised(nodes))
    return nodes
