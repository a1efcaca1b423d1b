"""Small scenes for the tests of pictures."""

import numpy as np

from crowdmesh.body.model import mannequin
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector
from crowdmesh.scene.reconstruction import Places, Reconstruction
from crowdmesh.scene.records import Bodies

CAMERA = Camera.centred(240, 160, 200.0)
GROUND = Ground(up_from_tilt(0.1, 0.02), 1.6)


def standing(places, camera=CAMERA, ground=GROUND):
    """People 1.7 m tall who face the camera, with their feet at `places` (N, 3) in the world frame."""
    places = np.reshape(places, (-1, 3)).astype(float)
    count, camera_from_world = len(places), ground.world_from_camera.inv()
    pose, height = np.zeros((count, 24, 3)), np.full(count, 1.7)
    pose[:, 0] = rotation_vector(camera_from_world.rotation.as_matrix() @ rotation_matrix(np.array([np.pi / 2, 0, 0])))
    position = camera_from_world.apply(places)
    bodies = Bodies(pose, np.zeros((count, mannequin().shape_size)), height, position + 0.88 * ground.normal)
    spread = 0.05 * np.linalg.norm(position, axis=1)
    return Reconstruction(
        camera,
        ground,
        bodies,
        Places(position, spread, np.full(count, 0.05), (places[:, 2] > 0).astype(int)),
        box_around(camera.project(bodies.outline())),
        np.ones(count),
        np.arange(count),
        np.ones(count, bool),
    )
