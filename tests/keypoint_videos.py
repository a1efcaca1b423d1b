"""A simulated video as a keypoint file, which needs no person network, and as pixels."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from crowdmesh.export.mp4 import write_mp4
from crowdmesh.simulation.filming import PaintedFootage
from crowdmesh.simulation.videos import simulate_video

FPS, SIZE = 5, (320, 240)


@cache
def truth(seconds=4):
    rng = np.random.default_rng(1)
    return simulate_video(rng, seconds, FPS, 3, size=SIZE, actions=("stand", "walk", "wave"), distances=(5, 8))


@cache
def _annotations(seconds):
    video, annotations = truth(seconds), []
    for rows in video.motion():
        points = video.shots[0].camera.project(rows.bodies.keypoints()[:, :17]).round(2)
        for frame, box, own in zip(rows.frames.tolist(), rows.boxes.round(2).tolist(), points, strict=True):
            if video.shots[0].camera.holds(own).all():
                bbox, triples = [*box[:2], box[2] - box[0], box[3] - box[1]], np.c_[own, np.full(17, 2)]
                annotations.append({"image_id": frame, "bbox": bbox, "keypoints": triples.ravel().tolist()})
    return annotations


def write_keypoint_video(path, seconds=4, first=0, left_out=()):
    """The frames are called `first`.png and onwards."""
    frames = [frame for frame in range(seconds * FPS) if frame not in left_out]
    images = [{"id": i, "file_name": f"{i + first}.png", "width": SIZE[0], "height": SIZE[1]} for i in frames]
    annotations = [each for each in _annotations(seconds) if each["image_id"] in frames]
    Path(path).write_text(json.dumps({"images": images, "annotations": annotations}))
    return Path(path)


@cache
def pictures():
    return [frame.pixels() for frame in PaintedFootage(truth()).frames()]


def write_clip(path, frames=None):
    write_mp4(pictures()[:frames], truth().times[:frames], Path(path))
    return Path(path)
