"""Reconstructions with exact truth, for the tests of the files."""

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector
from crowdmesh.scene.reconstruction import Places, Reconstruction
from crowdmesh.scene.records import Bodies

CENTRED = Camera.centred(960, 640, 900.0)
OFF_CENTRE = Camera(960, 640, 900.0, 915.0, 455.0, 338.0)
GROUND = Ground(up_from_tilt(0.2, 0.04), 2.6)
AWKWARD_NAMES = [
    '=HYPERLINK("x") 写真.jpg',
    "</script><img src=x onerror=\"document.title='ran'\"><!-- $title & 'co'.jpg",
    'comma, "quote"\nand {"box": line.jpg',
]


def standing_at(spots, heights, bearings, camera=CENTRED, ground=GROUND, image="street.jpg"):
    """People whose lowest points touch the ground at `spots` (N, 2) of the world. Bearings are in degrees."""
    spots, heights = np.reshape(spots, (-1, 2)).astype(float), np.array(heights, float)
    count, camera_from_world = len(spots), ground.world_from_camera.inv()
    pose = np.random.default_rng(0).normal(0, 0.06, (count, len(JOINTS), 3))
    pose[:, [JOINTS.index(name) for name in ("spine1", "spine2", "spine3", "left_collar", "right_collar")]] = 0
    pose[:, [JOINTS.index("left_shoulder"), JOINTS.index("right_shoulder")], 2] += -0.55, 0.55
    turns = rotation_matrix(np.outer(np.pi - np.radians(bearings), [0, 0, 1])) @ rotation_matrix(
        np.eye(3)[0] * np.pi / 2
    )
    pose[:, 0] = rotation_vector(camera_from_world.rotation.as_matrix() @ turns)
    shape = mannequin().typical_shape(heights)
    lowest = (Bodies(pose, shape, heights, np.zeros((count, 3))).outline() @ ground.normal).min(axis=1)
    position = camera_from_world.apply(np.column_stack([spots, np.zeros(count)]))
    bodies = Bodies(pose, shape, heights, position - lowest[:, None] * ground.normal)
    places = Places(position, 0.04 * np.linalg.norm(position, axis=1), 0.03 * heights, np.zeros(count, int))
    boxes, scores = box_around(camera.project(bodies.outline())), np.linspace(0.99, 0.6, count)
    return Reconstruction(
        camera, ground, bodies, places, boxes, scores, np.arange(count) // 2, np.ones(count, bool), image
    )


def four(**changes):
    """The first two are 3 by 4, so 5 metres, apart."""
    return standing_at([(-2, 6), (1, 10), (2, 7), (-0.5, 7.5)], [1.8, 1.65, 1.2, 1.72], [180, 90, 225, 0], **changes)


def crowd(count, **changes):
    rng, side = np.random.default_rng(1), np.ceil(np.sqrt(count))
    spots = np.column_stack(np.divmod(np.arange(count), side)) * 1.5 + (-0.75 * side, 5 + 1.5 * side)
    spots += rng.uniform(-0.4, 0.4, spots.shape)
    return standing_at(spots, rng.uniform(1.3, 1.9, count), rng.uniform(0, 360, count), **changes)
