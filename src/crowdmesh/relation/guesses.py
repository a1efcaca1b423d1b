"""The network's word on each body, before it is fitted. It is in each person's own view, and so suits any lens."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, dot, sigmoid
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.body.transfer import transfer
from crowdmesh.geometry.rotations import rotate, rotation_between
from crowdmesh.relation.fit import Estimate, Uncertainty, fit_bodies
from crowdmesh.relation.network import CHILD_SHARE, Prediction
from crowdmesh.relation.views import Views, pelvis_from_place
from crowdmesh.scene.records import RESTS, Bodies, BodyCues, Evidence, Rows
from crowdmesh.threads import on_all_cores

_FIT_CHUNK = 128
"""People fitted at once: few enough that their Jacobians stay in the processor's cache."""
_SHAPE_STD = 0.5
_SEEN_KEYPOINT_FACTOR = 0.5
"""On the stds of keypoints in a photo. A body then lies closer to its pixels, for about 2 mm of 3D error."""


@dataclass(frozen=True)
class Guesses(Rows):
    prior: Estimate
    std: Uncertainty
    height: Floats
    cues: BodyCues
    """With `up` in the view."""

    @classmethod
    def of(cls, prediction: Prediction, views: Views, evidence: Evidence, model: BodyModel) -> Self:
        angles = articulation(model).limited(prediction.angles)
        shape = _of_build(prediction.shape, prediction.height, views.build, model)
        prior = Estimate(*(part.astype(float) for part in (prediction.root, angles, prediction.place, shape)))
        spread = np.c_[
            prediction.root_std, prediction.angle_std, prediction.place_std, np.full(prior.shape.shape, _SHAPE_STD)
        ]
        tightening = np.where(evidence.given, _SEEN_KEYPOINT_FACTOR, 1)[:, None]
        cues = BodyCues(
            up=prediction.up,
            up_std=prediction.up_std,
            contact=sigmoid(prediction.contact_logit),
            sole_std=prediction.sole_std,
            size_std=prediction.place_std[:, 2],
            # Where age is seen, the network's odds mostly repeat it.
            child_log_odds=(prediction.child_logit - np.log(CHILD_SHARE / (1 - CHILD_SHARE))) * ~evidence.given,
            age=evidence.age,
            mounted=evidence.rest[:, RESTS.index("mount")],
        )
        std = Uncertainty(spread, prediction.keypoint_std * tightening, prediction.edge_std)
        return cls(prior, std, prediction.height.astype(float), cues)

    def cues_in_camera(self, views: Views) -> BodyCues:
        return replace(self.cues, up=rotate(views.camera_from_view, self.cues.up))

    def upright(self, views: Views, up: Floats) -> Self:
        """Each body turned from where the network takes gravity to be, to the camera frame's `up` (N, 3)."""
        up = rotate(views.camera_from_view.mT, up)
        # Where the two are far apart the network has misread the scene, and its pose is no guide to the right one.
        wanted = self.cues.up + (up - self.cues.up) * (dot(up, self.cues.up) > 0.7)[:, None]
        root = rotation_between(self.cues.up, wanted) @ self.prior.root
        return replace(self, prior=replace(self.prior, root=root), cues=replace(self.cues, up=up))

    def fitted(self, views: Views, model: BodyModel) -> Estimate:
        """Each row on its own."""
        chunks = [slice(start, start + _FIT_CHUNK) for start in range(0, len(views), _FIT_CHUNK)]
        parts = on_all_cores(lambda rows: fit_bodies(self.prior[rows], self.std[rows], views[rows], model), chunks)
        return Estimate.concatenate(parts or [self.prior])


def bodies_in_camera(estimate: Estimate, heights: Floats, views: Views, model: BodyModel) -> Bodies:
    pose = articulation(model).pose(views.camera_from_view @ estimate.root, estimate.angles)
    pelvis = rotate(views.camera_from_view, pelvis_from_place(estimate.place, views.size))
    return Bodies(pose, estimate.shape, heights, pelvis * heights[:, None])


def mannequins_in_camera(estimate: Estimate, heights: Floats, views: Views, model: BodyModel) -> Bodies:
    bodies = bodies_in_camera(estimate, heights, views, model)
    if model is mannequin():
        return bodies
    pose, shape = transfer(bodies.pose, bodies.shape, model, mannequin(), np.ones(len(bodies)))
    return replace(bodies, pose=pose, shape=shape)


def _of_build(shape: Floats, heights: Floats, builds: Floats, model: BodyModel) -> Floats:
    """The nearest shapes that have the build that was seen, where one was."""
    change: Floats = np.nan_to_num(builds - model.build(shape, heights))[:, None] * model.girth
    return shape + change / (model.girth @ model.girth)
