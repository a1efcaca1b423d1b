"""Painted crowds as a COCO file, with exact labels of what photos lack: hidden limbs, feet, depth and silhouettes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_pair
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.files import replacing
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.descent import Progress
from crowdmesh.training.painting import PaintedCrowd, painted_crowd
from crowdmesh.training.person.people import HIDDEN, VISIBLE


def paint_people(repertoire: Repertoire, pictures: int, path: Path, seed: int, progress: Progress) -> None:
    """Write the COCO file `path`, and its pictures beside it."""
    images, annotations = [], []
    for number in progress(range(pictures), "Painting crowds"):
        crowd, name = painted_crowd(repertoire, np.random.default_rng([seed, number])), f"{number}.jpg"
        with replacing(path.with_name(name)) as partial:
            partial.write_bytes(encode_jpeg(crowd.pixels))
        images.append({"id": number, "file_name": name, "width": crowd.camera.width, "height": crowd.camera.height})
        annotations += [{"image_id": number} | labels for labels in _labels(crowd)]
    with replacing(path) as partial:
        partial.write_text(json.dumps({"images": images, "annotations": annotations}))


def _labels(crowd: PaintedCrowd) -> Iterator[dict[str, Any]]:
    truth, triples = crowd.truth, np.dstack([crowd.points.round(1), np.where(crowd.visible, VISIBLE, HIDDEN)])
    behind = np.linalg.norm(truth.keypoints, axis=-1) / np.linalg.norm(truth.pelvis, axis=-1, keepdims=True) - 1
    for row, box in enumerate(crowd.boxes):
        feet = np.zeros((2, 3, 3))
        feet[:, 0], feet[:, 2] = triples[row, keypoint_pair("toe")], triples[row, keypoint_pair("heel")]
        contours, _ = cv2.findContours(
            (crowd.person == row).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        yield {
            "bbox": [*box[:2], *(box[2:] - box[:2])],
            "keypoints": triples[row, : len(COCO_KEYPOINTS)].ravel().tolist(),
            "foot_kpts": feet.ravel().tolist(),
            "head_top": triples[row, -1].tolist(),
            "depths": (behind[row] * crowd.camera.fx).round(1).tolist(),
            "segmentation": [(cv2.approxPolyDP(contour, 0.7, True) + 0.5).ravel().tolist() for contour in contours],
        }
