"""What the person network is asked, of whichever labels each sample has."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from crowdmesh.arrays import Floats, like
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS
from crowdmesh.perception.person.heads import (
    BUILD_UNIT,
    PATCH_OUTPUTS,
    PERSON_OUTPUTS,
    read_points,
    split,
    squared_distances,
)
from crowdmesh.training.person.samples import Samples

LOSS_WEIGHTS = {
    "heatmap": 1.0, "similarity": 1.5, "rough": 0.6, "outside": 0.5, "uncertainty": 0.1, "visible": 0.4, "depth": 2.5,
    "silhouette": 0.8, "person": 0.45, "age": 0.5, "build": 0.6, "rest": 0.35, "up": 0.06,
}  # fmt: skip
_SIGMAS = np.append(KEYPOINT_SIGMAS, 0.05)
_BUILD_STD = 0.15


def person_losses(by_patch: Tensor, by_person: Tensor, samples: Samples, age_shares: Floats) -> dict[str, Tensor]:
    """The `age_shares` of the data are kept out of the network, so that it gives likelihoods of age."""
    tensor = partial(like, array=by_patch)
    patch, person = split(by_patch, PATCH_OUTPUTS), split(by_person, PERSON_OUTPUTS)
    found, truth = read_points(patch, person, tensor(samples.centres)), tensor(samples.points)
    side = samples.centres.shape[1] ** 0.5
    in_crop = (abs(samples.points) < samples.grid[:, None] / 2).all(axis=-1)
    inside, outside = tensor(samples.placed & in_crop), tensor(samples.placed & ~in_crop)

    tolerance = tensor(2 * _SIGMAS * samples.size[:, None])
    spread = (0.17**2 + (0.14 * tolerance) ** 2)[..., None]
    wanted = (squared_distances(truth, found.cells) / (-2 * spread)).softmax(dim=-1)
    miss, rough_miss = (((each - truth).square().sum(dim=-1) + 1e-6).sqrt() for each in (found.fine, found.rough))
    rough = ((found.rough / side).asinh() - (truth / side).asinh()).abs().sum(dim=-1)
    depth_error = (found.depth - tensor(np.nan_to_num(samples.depths))).abs() / side
    build_error = (person["build"][:, 0] * BUILD_UNIT - tensor(np.nan_to_num(samples.build))) / _BUILD_STD
    # A von Mises distribution: its vector is evidence that adds up over people.
    strength = (person["up"].square().sum(dim=-1) + 1e-6).sqrt()
    up_surprise = torch.special.i0e(strength).log() + strength - (person["up"] * tensor(samples.up)).sum(dim=-1)

    def yes_or_no(logits: Tensor, labels: np.ndarray) -> Tensor:
        losses = binary_cross_entropy_with_logits(logits, tensor(np.nan_to_num(labels)), reduction="none")
        known: Tensor = losses * tensor(np.isfinite(labels))
        return known.mean()

    def one_of(logits: Tensor, labels: np.ndarray) -> Tensor:
        chosen = torch.as_tensor(labels, device=logits.device)
        return cross_entropy(logits, chosen, ignore_index=-1, reduction="none").mean()

    # Each is a mean over all samples, so that a rare label counts for no more in a batch that has few of it.
    return {
        "heatmap": (-(wanted * found.log_heat).sum(dim=-1) * inside).mean(),
        "similarity": ((1 - (-miss / tolerance).exp()) * inside).mean(),
        "rough": (rough * (outside + 0.2 * inside)).mean(),
        "outside": yes_or_no(person["outside"], np.where(samples.placed, ~in_crop, np.nan)),
        "uncertainty": (
            _surprise(miss, found.fine_log_std) * inside + _surprise(rough_miss, found.rough_log_std) * outside
        ).mean(),
        "visible": yes_or_no(found.visible_logit, samples.visible),
        "depth": (depth_error * tensor(np.isfinite(samples.depths))).mean(),
        "silhouette": yes_or_no(patch["silhouette"], samples.silhouette),
        "person": yes_or_no(person["person"][:, 0], samples.is_person),
        "age": one_of(person["age"] + tensor(np.log(age_shares)), samples.age),
        "build": (build_error.square() * tensor(np.isfinite(samples.build))).mean(),
        "rest": one_of(person["rest"], samples.rest),
        "up": up_surprise.mean(),
    }


def _surprise(miss: Tensor, log_std: Tensor) -> Tensor:
    """The negative log-likelihood of a miss under Student's t in the plane, with four degrees of freedom."""
    return 3 * (1 + (miss.detach() * (-log_std).exp()).square() / 4).log() + 2 * log_std
