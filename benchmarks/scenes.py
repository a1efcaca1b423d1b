"""Large simulated inputs with exact truth, written once into a folder."""

import json
from dataclasses import asdict

import numpy as np
import pyvips

from crowdmesh.files import replacing
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render.raster import window
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.pictures import paint_crowd

CAMERA = Camera.centred(40_000, 25_000, 56_000.0)
GROUND = Ground(up_from_tilt(np.radians(13), 0.0), 50.0)
PERSON_PX = 40, 800
_TILE = 2500


def crowd(count, seed):
    """People in ones, twos and threes, spread evenly over the part of the ground where they are 40 to 800 px tall."""
    rng = np.random.default_rng(seed)
    rays = CAMERA.rays(rng.uniform(0.02, 0.995, (3 * count, 2)) * (CAMERA.width, CAMERA.height))
    rays = rays[rays @ GROUND.normal < -0.01]
    spots = GROUND.world_from_camera.apply(rays * (-GROUND.offset / (rays @ GROUND.normal))[:, None])
    party = np.repeat(np.arange(len(spots)), rng.choice([1, 1, 2, 3], len(spots)))[: 2 * count]
    spots = spots[party] + np.outer(np.arange(len(party)) - np.searchsorted(party, party), (0.85, 0.3, 0))
    activities = rng.choice(["walk", "stand"], len(party))[party]
    bodies = arrange_people(GROUND, spots, rng.normal(1.7, 0.09, len(party)), rng, activities)
    boxes = box_around(CAMERA.project(bodies.outline()))
    tall = boxes[:, 3] - boxes[:, 1]
    kept = np.flatnonzero((tall >= PERSON_PX[0]) & (tall <= PERSON_PX[1]) & (boxes[:, 2] < CAMERA.width))[:count]
    return bodies[kept], boxes[kept]


def _describe(folder, image, bodies, boxes):
    (folder / "cameras").mkdir(parents=True, exist_ok=True)
    (folder / "cameras" / "camera.json").write_text(json.dumps({**asdict(CAMERA), "dist": [0.0] * 5}))
    positions = bodies.pelvis - GROUND.elevation(bodies.pelvis)[:, None] * GROUND.normal
    people = [
        {"box": box.tolist(), "position": position.tolist(), "height": height}
        for box, position, height in zip(boxes, positions, bodies.height, strict=True)
    ]
    (folder / "truth.json").write_text(json.dumps({"frames": [{"image": image, "camera": "camera", "people": people}]}))


def keypoint_scene(folder, count):
    """`keypoints.json`, with a pixel of noise, `cameras/camera.json` and `truth.json`."""
    bodies, boxes = crowd(count, seed=count)
    _describe(folder, "crowd.jpg", bodies, boxes)
    pixels = CAMERA.project(bodies.keypoints()[:, :17]) + np.random.default_rng(0).normal(size=(count, 17, 2))
    rows = np.concatenate([pixels, np.full((count, 17, 1), 0.9)], axis=-1).reshape(count, -1).round(2)
    sized = np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]].round(2)
    people = [
        {"image_id": 0, "category_id": 1, "keypoints": row.tolist(), "bbox": box.tolist()}
        for row, box in zip(rows, sized, strict=True)
    ]
    images = [{"id": 0, "file_name": "crowd.jpg", "width": CAMERA.width, "height": CAMERA.height}]
    (folder / "keypoints.json").write_text(json.dumps({"images": images, "annotations": people}))


def gigapixel_scene(folder, count=1000):
    """`crowd.jpg`, a plain JPEG of a billion pixels, with its camera and truth. It needs 3 GB of memory to paint."""
    if (folder / "crowd.jpg").exists():
        return
    bodies, boxes = crowd(count, seed=0)
    _describe(folder, "crowd.jpg", bodies, boxes)
    pixels = np.empty((CAMERA.height, CAMERA.width, 3), np.uint8)
    for y in range(0, CAMERA.height, _TILE):
        for x in range(0, CAMERA.width, _TILE):
            tile = window(CAMERA, x, y, x + _TILE, y + _TILE)
            pixels[y : y + _TILE, x : x + _TILE] = paint_crowd(bodies, GROUND, tile, np.random.default_rng(0)).pixels
    with replacing(folder / "crowd.jpg") as partial:
        pyvips.Image.new_from_memory(pixels, CAMERA.width, CAMERA.height, 3, "uchar").jpegsave(str(partial), Q=90)
