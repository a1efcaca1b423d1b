"""Scenes with exact truth, handed to placement as an estimator would hand them: on their pixels, at a wrong size."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.placement import place_bodies
from crowdmesh.scene.foreign import JOINT_ORDERS, ForeignBodies
from crowdmesh.scene.reconstruction import SUPPORTS
from crowdmesh.scene.records import Bodies, BodyCues, Observations
from crowdmesh.simulation.crowds import arrange_people

CAMERA = Camera.centred(1600, 1200, 1300)


@dataclass(frozen=True)
class Stage:
    camera: Camera
    ground: Ground
    truth: Bodies
    positions: np.ndarray
    bodies: Bodies
    cues: BodyCues
    observations: Observations

    def place(self, **options):
        return place_bodies(self.bodies, self.cues, self.observations, options.pop("camera", self.camera), **options)

    def among(self, rows):
        names = "truth", "positions", "bodies", "cues", "observations"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def with_cues(self, rows, **values):
        changed = {name: getattr(self.cues, name).copy() for name in values}
        for name, value in values.items():
            changed[name][rows] = value
        return replace(self, cues=replace(self.cues, **changed))

    def errors(self, placed):
        """Of each pelvis, relative to its distance."""
        gap = np.linalg.norm(placed.bodies.pelvis - self.truth.pelvis, axis=1)
        return gap / np.linalg.norm(self.truth.pelvis, axis=1)

    def tilt_error(self, placed):
        return np.degrees(np.arccos(min(placed.ground.normal @ self.ground.normal, 1)))


def stage(spots, heights, *, camera_height=1.5, pitch=4, roll=0, camera=CAMERA, activities="stand", noise=0.0, seed=0):
    """`spots` are x, y and optionally z in the world frame. `noise` 1 makes the errors as large as the cues say."""
    rng, count = np.random.default_rng(seed), len(heights)
    spots = np.array([(*spot, 0)[:3] for spot in spots], dtype=float)
    ground = Ground(up_from_tilt(*np.radians([pitch, roll])), camera_height)
    truth = arrange_people(ground, spots, np.array(heights, dtype=float), rng, activities)
    size_std, sole_std, up_std = 0.025, 0.012, np.radians(4)
    pelvis = truth.pelvis / truth.height[:, None] * np.exp(noise * rng.normal(0, size_std, (count, 1)))
    pelvis += noise * rng.normal(0, sole_std, (count, 3))
    bodies = replace(truth, height=np.full(count, 1.7), pelvis=1.7 * pelvis)
    up = ground.normal + noise * rng.normal(0, up_std, (count, 3))
    same = np.ones(count)
    cues = BodyCues(
        up / np.linalg.norm(up, axis=1, keepdims=True),
        up_std * same,
        0.97 * same,
        sole_std * same,
        size_std * same,
        0 * same,
    )
    pixels = camera.project(truth.keypoints())
    seen = ((pixels >= 0) & (pixels <= (camera.width, camera.height))).all(axis=2)
    boxes = box_around(camera.project(truth.outline()))
    observations = Observations(boxes, same, same > 0, pixels, 0.9 * seen)
    positions = ground.world_from_camera.inv().apply(spots)
    return Stage(camera, ground, truth, positions, bodies, cues, observations)


def scattered(count, near=5, far=14, seed=0):
    """Spots in view of a level camera, no two within a pace of each other, and heights that favour no distance."""
    rng = np.random.default_rng(seed)
    ahead = np.linspace(near, far, count)
    across = ahead * 0.8 * ((np.arange(count) * 0.618 + rng.random()) % 1 - 0.5)
    return np.c_[across, ahead].tolist(), np.resize([1.72, 1.81, 1.62, 1.64, 1.8, 1.73], count).tolist()


def supports(placed):
    return [SUPPORTS[index] for index in placed.places.support]


def foreign(bodies, order="coco", vertices=False):
    """Our bodies as another estimator would give them."""
    joints = bodies.keypoints()[:, :17] if order == "coco" else bodies.placed(bodies.posed().joints)
    return ForeignBodies(joints, JOINT_ORDERS[order], bodies.vertices("coarse") if vertices else None)
