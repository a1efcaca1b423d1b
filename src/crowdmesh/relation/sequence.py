"""Bodies over time: the network on many frames at once, and one fit along each track."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.articulation import ANGLE_COUNT, articulation
from crowdmesh.body.model import BodyModel
from crowdmesh.chains import Chains, LeastSquares
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector, unwind
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.fit import Estimate, prior_spread, weighted_residuals
from crowdmesh.relation.guesses import Guesses
from crowdmesh.relation.hypergraph import Neighbours
from crowdmesh.relation.network import predict
from crowdmesh.relation.recovery import padded_neighbours
from crowdmesh.relation.views import Views, view_people
from crowdmesh.scene.records import Observations
from crowdmesh.threads import on_all_cores

_ROWS_AT_ONCE = 400
_STEPS = 5
_SIZE = 3 + ANGLE_COUNT + 3
_NOISE_SECONDS = 0.1
"""Readings closer together than this share their errors."""
_CALM_ACCELERATION = np.repeat([3.0, 7.0, np.inf], [9, 24, 3])
"""In radians a second squared: of the trunk and head, and of the limbs. Motion that is seen adds to it."""
_ACTIVITY_SECONDS, _FLICKER_SECONDS = 0.15, 0.07
_ODD_TURN, _ODD_FACTOR = np.radians(70), 5.0


def guess_bodies(observations: Observations, camera: Camera, network: Network, model: BodyModel) -> Guesses:
    """For rows in the order of their frames. People reason with the neighbours of their own frame."""

    def guess(rows: slice) -> Guesses:
        seen = observations[rows]
        views, bounds = view_people(seen, camera), np.r_[0, np.flatnonzero(np.diff(seen.frames)) + 1, len(seen)]
        local = np.vstack([padded_neighbours(views[start:stop]) for start, stop in pairwise(bounds)])
        first = np.repeat(bounds[:-1], np.diff(bounds))[:, None]
        prediction = predict(network, views, Neighbours(first + local.clip(0), local >= 0))
        return Guesses.of(prediction, views, seen.evidence, model)

    return Guesses.concatenate(on_all_cores(guess, batches_of(observations.frames)))


def batches_of(keys: Ints) -> list[slice]:
    """Of rising keys. Rows with one key stay together."""
    starts = np.unique(np.searchsorted(keys, keys[::_ROWS_AT_ONCE])).tolist()
    return [slice(*ends) for ends in pairwise([*(starts or [0]), len(keys)])]


def fit_tracks(guesses: Guesses, views: Views, chains: Chains, world_from_camera: Floats, model: BodyModel) -> Estimate:
    """`fit_bodies` along each chain, with the priors' shapes held. `world_from_camera` (N, 3, 3) are rotations.

    The accelerations of the root and the angles cost too. Their scale is that of the motion around them,
    so that someone who stands is still, and a punch stays sharp.
    """
    world_from_view = world_from_camera @ views.camera_from_view
    joints, prior, bends = articulation(model), guesses.prior, chains.acceleration
    odd, typical = _odd_turns(world_from_view @ prior.root, chains)
    root = world_from_view.mT @ (world_from_view @ prior.root)[typical]
    estimate = replace(prior, root=root, angles=prior.angles[typical])
    spread = prior_spread(guesses.std)[:, :_SIZE]
    spread[odd, : 3 + ANGLE_COUNT] *= _ODD_FACTOR
    share = np.minimum(chains.spacing / _NOISE_SECONDS, 1)
    # The root's steps are taken in the world frame, where they are smooth.
    to_view = np.tile(np.eye(_SIZE), (len(chains), 1, 1))
    to_view[:, :3, :3] = world_from_view.mT

    for _ in range(_STEPS):
        residuals, jacobian = weighted_residuals(estimate, guesses.std, views, model)
        turn = rotation_vector(estimate.root @ prior.root.mT)
        offset = np.c_[turn, estimate.angles - prior.angles, estimate.place - prior.place]
        jacobian = np.concatenate([jacobian[..., :_SIZE], np.eye(_SIZE) / spread[..., None]], axis=1) @ to_view
        weighted = jacobian.mT * share[:, None, None]
        problem = LeastSquares(weighted @ jacobian, -(weighted @ np.c_[residuals, offset / spread][..., None])[..., 0])

        values = np.c_[unwind(world_from_view @ estimate.root), estimate.angles, estimate.place]
        lasting = bends(chains.smoothed(values, _FLICKER_SECONDS))
        precision = 1 / (_CALM_ACCELERATION**2 + chains.between(bends).smoothed(lasting**2, _ACTIVITY_SECONDS))
        # Across a gap, how fast a limb was moving says nothing.
        unbroken = np.exp(-((np.diff(chains.times[bends.rows]).max(axis=1, initial=0) / 0.4) ** 2))
        problem.add(bends, -bends(values), precision * (unbroken * bends.seconds / _NOISE_SECONDS)[:, None])

        step = (to_view @ problem.solve()[..., None])[..., 0]
        step /= (np.abs(step / spread).max(axis=1, keepdims=True) / 4).clip(1)
        estimate = Estimate(
            rotation_matrix(step[:, :3]) @ estimate.root,
            joints.limited(estimate.angles + step[:, 3:-3]),
            estimate.place + step[:, -3:],
            estimate.shape,
        )
    return estimate


def _odd_turns(roots: Floats, chains: Chains) -> tuple[Bools, Ints]:
    """Who faces quite otherwise than just before and after, and for each row one whose pose to start from."""
    own, near = np.arange(len(chains)), chains.shifted(np.arange(-3, 4))
    near = np.where(abs(chains.times[near] - chains.times[:, None]) < 0.5, near, own[:, None])
    flat = roots.reshape(-1, 9)[near]
    angles = np.arccos(((flat @ flat.mT - 1) / 2).clip(-1, 1))
    central = angles.sum(axis=2).argmin(axis=1)
    odd = angles[own, 3, central] > _ODD_TURN
    return odd, np.where(odd, near[own, central], own)
