"""A surveyed site: a frame with coordinates as large as UTM's, and control points in it."""

import numpy as np
from placement.staging import scattered, stage
from scipy.spatial.transform import RigidTransform, Rotation

SITE = RigidTransform.from_components((512_345.678, 5_412_987.654, 412.3), Rotation.from_euler("z", 130, degrees=True))
"""From the frame on the ground under the camera."""
SPOTS = np.array([(-3, 8, 0), (3.5, 9, 0), (6, 20, 0), (-7, 19, 0), (0.5, 12, 0), (-1, 16, 0)])


def site_stage():
    return stage(*scattered(8, 8, 20), camera_height=6, pitch=22, roll=2)


def control_rows(scene, spots=SPOTS, site=SITE):
    pixels = scene.camera.project(scene.ground.world_from_camera.inv().apply(spots))
    return np.c_[pixels, site.apply(spots)]
