"""The bodies on the photo."""

import numpy as np

from crowdmesh.arrays import Pixels
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.render.canvas import PAPER, Canvas, place_badges
from crowdmesh.render.crowd import pixel_boxes
from crowdmesh.render.palette import colours_of
from crowdmesh.render.shading import draw_bodies
from crowdmesh.render.view import paint_floor
from crowdmesh.scene.reconstruction import Reconstruction

_LONGEST_SIDE_WITHOUT_PHOTO = 1600
_BADGE_SHIFTS = np.array([(0, 0), (0.6, 0), (-0.6, 0), (0, -1), (1.5, 0.5), (-1.5, 0.5)])


def draw_overlay(reconstruction: Reconstruction, pixels: Pixels | None, numbered: bool = True) -> Pixels:
    """The bodies on `pixels` (H, W, 3), the upright photo at any size; on a gridded ground if there is none."""
    bodies = reconstruction.bodies
    backdrop = _stand_in(reconstruction) if pixels is None else pixels
    camera = reconstruction.camera.resized(backdrop.shape[1], backdrop.shape[0])
    colours = colours_of(reconstruction.numbers)
    drawn = draw_bodies(backdrop, bodies, colours, camera)
    if not (numbered and len(bodies)):
        return drawn

    boxes = pixel_boxes(camera, bodies.outline())
    size = int(np.clip(np.median(boxes[:, 3] - boxes[:, 1]) / 6, 14, max(16, max(drawn.shape) / 45)))
    heads = camera.project(bodies.keypoints()[:, keypoint_pair("ear")].mean(axis=1))
    above = np.stack([heads[:, 0], np.maximum(boxes[:, 1] - 0.7 * size, size / 2)], axis=-1)
    choices = above[:, None] + size * _BADGE_SHIFTS
    # No number covers a head or another number. Where there is no room for all, the nearest people get theirs.
    order, canvas = np.argsort(bodies.pelvis[:, 2], kind="stable"), Canvas.of(drawn)
    place_badges(canvas, size, choices[order], colours[order], heads, reconstruction.numbers[order])
    return canvas.pixels()


def _stand_in(reconstruction: Reconstruction) -> Pixels:
    size = np.array([reconstruction.camera.width, reconstruction.camera.height])
    camera = reconstruction.camera.resized(
        *np.ceil(size * min(_LONGEST_SIDE_WITHOUT_PHOTO / size.max(), 1)).astype(int).tolist()
    )
    if reconstruction.ground is None:
        return Canvas.blank(camera.width, camera.height, PAPER).pixels()
    return paint_floor(reconstruction.bodies, camera, reconstruction.to_ground)[0]
