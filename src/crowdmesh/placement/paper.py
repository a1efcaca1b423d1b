"""The method of Ugrinovic et al., "Body Size and Depth Disambiguation in Multi-Person Reconstruction" (3DV 2021).

It is here as a named baseline. Equation and section numbers are the paper's.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from crowdmesh.arrays import Array, Floats, Ints, dot, like, namespace, unit
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.planes import Ground
from crowdmesh.scene.foreign import ForeignBodies

Terms = Literal["both", "reprojection", "plane"]

FOCAL_PX = 1000.0
STEPS, LEARNING_RATE = 600, 0.01
PLANE_WEIGHT = 1000.0
"""Lambda of equation 5, in pixels a metre. The paper gives no value. With this one, two ankles pull about as hard as
the joints' reprojection does at room distances. With a tenth of it, Adam stalls before the ankles reach the plane."""
_DECAYS, _EPSILON = (0.9, 0.999), 1e-8
_SMOOTHING_PX = 1e-6


@dataclass(frozen=True)
class Loss:
    """Equation 5, of unknowns (N, 4): each pelvis in the camera frame, then the body's scale."""

    offsets: Floats
    """(N, J, 3): the joints, from the pelvis."""
    targets: Floats
    """(N, J, 2): the keypoints on the plane z = 1."""
    confidence: Floats
    """(N, J)"""
    focal_px: Floats
    """(2,)"""
    ankles: list[int]
    plane: Ground
    """Through the reference person's ankle."""
    plane_weight: float

    @classmethod
    def of(cls, bodies: ForeignBodies, camera: Camera, up: Floats, terms: Terms, plane_weight: float) -> Self:
        """Without keypoints, the targets are the starting joints' own projections, as in section 4.3."""
        projected, focal_px = perspective(bodies.joints), np.array([camera.fx, camera.fy])
        targets, confidence = projected, np.ones(projected.shape[:2])
        if bodies.keypoints is not None:
            targets, confidence = camera.rays(bodies.keypoints[..., :2])[..., :2], bodies.keypoints[..., 2]
        ankles = [bodies.joint_names.index(name) for name in ("left_ankle", "right_ankle")]

        misses = np.linalg.norm((projected - targets) * focal_px, axis=2)
        error = (dot(confidence, misses) + 1e-9) / confidence.sum(axis=1).clip(1e-18)
        reference = np.lexsort((bodies.pelvis[:, 2], error))[:1]
        anchor = (bodies.joints[reference][:, ankles] @ up).min(axis=1).sum()
        return cls(
            bodies.joints - bodies.pelvis[:, None],
            targets,
            confidence * (terms != "plane"),
            focal_px,
            ankles,
            Ground(up, -float(anchor)),
            plane_weight * (terms != "reprojection"),
        )

    def __call__(self, unknowns: Array) -> Array:
        """Takes a PyTorch tensor as well, so that autograd can check `gradient`."""
        _, _, distance_px, elevation = self._residuals(unknowns)
        return (like(self.confidence, unknowns) * distance_px).sum() + self.plane_weight * abs(elevation).sum()

    def gradient(self, unknowns: Floats) -> Floats:
        joints, miss_px, distance_px, elevation = self._residuals(unknowns)
        by_xy = miss_px * self.focal_px * (self.confidence / distance_px / joints[..., 2].clip(1e-3))[..., None]
        by_joint = np.concatenate([by_xy, -dot(by_xy, perspective(joints))[..., None]], axis=-1)
        by_joint[:, self.ankles] += self.plane_weight * np.sign(elevation)[..., None] * self.plane.normal
        return np.column_stack([by_joint.sum(axis=1), dot(by_joint, self.offsets).sum(axis=1)])

    def _residuals(self, unknowns: Array) -> tuple[Array, Array, Array, Array]:
        """Joints (equation 7), their misses in the photo with their lengths (4), and the ankles' elevations (6)."""
        joints = unknowns[:, None, 3:] * like(self.offsets, unknowns) + unknowns[:, None, :3]
        miss_px = (perspective(joints) - like(self.targets, unknowns)) * like(self.focal_px, unknowns)
        distance_px = namespace(unknowns).sqrt((miss_px * miss_px).sum(-1) + _SMOOTHING_PX**2)
        elevation = joints[:, self.ankles] @ like(self.plane.normal, unknowns) + self.plane.offset
        return joints, miss_px, distance_px, elevation


def place_on_plane(
    bodies: ForeignBodies, camera: Camera, up: Floats, terms: Terms = "both", plane_weight: float = PLANE_WEIGHT
) -> ForeignBodies:
    """Fit a translation and a scale to each body, given the ground's normal `up` (3,). Other `terms` are table 2's."""
    loss = Loss.of(bodies, camera, unit(up), terms, plane_weight)
    unknowns = _adam(loss, np.column_stack([bodies.pelvis, np.ones(len(bodies))]), free=np.ones(4))
    return bodies.moved(unknowns[:, 3], unknowns[:, :3])


def place_at_mask_depth(bodies: ForeignBodies, camera: Camera, depth: Floats, instances: Ints) -> ForeignBodies:
    """The baseline of section 4.4: hold each person at the mean `depth` (H, W) of their mask, and fit the rest.

    `depth` is in metres, and `instances` (H, W) has each pixel's person or -1. Whoever has no mask keeps their depth.
    """
    usable = (instances >= 0) & np.isfinite(depth) & (depth > 0)
    area = np.bincount(instances[usable], minlength=len(bodies))
    mean_depth = np.bincount(instances[usable], depth[usable], len(bodies)) / area.clip(1)
    scale = np.where(area > 0, mean_depth / bodies.pelvis[:, 2], 1)
    loss = Loss.of(bodies, camera, np.zeros(3), "reprojection", 0)
    unknowns = _adam(loss, np.column_stack([bodies.pelvis * scale[:, None], scale]), free=np.array([1.0, 1, 0, 1]))
    return bodies.moved(unknowns[:, 3], unknowns[:, :3])


def _adam(loss: Loss, unknowns: Floats, free: Floats) -> Floats:
    first, second = np.zeros_like(unknowns), np.zeros_like(unknowns)
    for step in range(1, STEPS + 1):
        gradient = loss.gradient(unknowns) * free
        first += (1 - _DECAYS[0]) * (gradient - first)
        second += (1 - _DECAYS[1]) * (gradient**2 - second)
        spread = np.sqrt(second / (1 - _DECAYS[1] ** step)) + _EPSILON
        unknowns = unknowns - LEARNING_RATE * first / (1 - _DECAYS[0] ** step) / spread
    return unknowns
