"""Which bodies a view sees, and with which mesh."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.model import Detail, Mesh, mannequin
from crowdmesh.geometry.boxes import box_area, box_around
from crowdmesh.geometry.camera import perspective
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector
from crowdmesh.render.raster import WIDEST_DISTORTED, Orthographic, View
from crowdmesh.scene.records import Bodies

CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
EMPTY_SCENE: Floats = CUBE * (2, 3, 1) + (0, 3, 1)
"""Corners of the space in front of the camera that is shown when nobody is found, in the world frame."""
_REACH = 0.9  # From the pelvis to a raised hand, in standing heights.
_FACES_PER_BATCH = 50_000


@dataclass(frozen=True)
class Batch:
    people: Ints
    """(N,) rows of the bodies."""
    mesh: Mesh
    vertices: Floats
    """(N, V, 3)"""


def batches(bodies: Bodies, view: View, fine_above_px: float) -> Iterator[Batch]:
    """The meshes of the bodies that may be in view, a few at a time, nearest first."""
    order = np.argsort(bodies.pelvis[:, 2], kind="stable")
    order = order[near_view(bodies, view, _REACH)[order]]
    tall = (bodies.height * pixels_per_metre(view, bodies.pelvis))[order] > fine_above_px
    levels: dict[Detail, Ints] = {"fine": order[tall], "coarse": order[~tall]}
    for detail, people in levels.items():
        mesh = mannequin().mesh(detail)
        size = max(_FACES_PER_BATCH // len(mesh.faces), 1)
        for start in range(0, len(people), size):
            rows = people[start : start + size]
            yield Batch(rows, mesh, bodies[rows].vertices(detail))


def near_view(bodies: Bodies, view: View, reach: float) -> Bools:
    """(N,): something within `reach` standing heights of the pelvis may be in view."""
    return box_area(pixel_boxes(view, bodies.pelvis[:, None] + reach * bodies.height[:, None, None] * CUBE)) > 0


def pixel_boxes(view: View, points: Floats) -> Floats:
    """Boxes (N, 4) of whole pixels around point sets (N, P, 3), cut to the picture. Empty behind the camera."""
    if isinstance(view, Orthographic) or view.fisheye:
        boxes = box_around(view.project(points))
    else:
        plane = perspective(points)
        if any(view.dist):
            plane = plane.clip(-WIDEST_DISTORTED, WIDEST_DISTORTED)
        boxes = box_around(view.project(np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)))
    if not isinstance(view, Orthographic):
        boxes[points[..., 2].max(axis=1) <= 0] = -1
    whole: Floats = (np.floor(boxes) + np.array([0, 0, 1, 1])).clip(0, [view.width, view.height] * 2)
    return whole


def pixels_per_metre(view: View, points: Floats) -> Floats:
    """The picture's scale (N,) at points (N, 3)."""
    if isinstance(view, Orthographic):
        return np.full(len(points), view.pixels_per_metre)
    scale: Floats = view.fy / points[:, 2].clip(0.1)
    return scale


def moved(bodies: Bodies, frame_from_camera: RigidTransform) -> Bodies:
    """The bodies in another frame."""
    pose = bodies.pose.copy()
    pose[:, 0] = rotation_vector(frame_from_camera.rotation.as_matrix() @ rotation_matrix(pose[:, 0]))
    return replace(bodies, pose=pose, pelvis=frame_from_camera.apply(bodies.pelvis))
