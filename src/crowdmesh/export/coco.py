"""COCO's format for keypoint results."""

import re
from pathlib import PurePath

import msgspec
import numpy as np

from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.scene.reconstruction import Reconstruction

_PERSON_CATEGORY = 1
_NUMBERED_STEM = re.compile(r"(?:COCO_[a-z-]+20[0-9]{2}_)?([0-9]+)")


def image_id_from_name(name: str) -> int | str:
    """COCO names a photo by its id. Any other photo's id is its file name."""
    numbered = _NUMBERED_STEM.fullmatch(PurePath(name).stem)
    return int(numbered[1]) if numbered else name


def encode_coco(reconstruction: Reconstruction, image_id: int | str | None = None) -> bytes:
    """A result for each person: their 3D keypoints, projected through the camera."""
    pixels = reconstruction.camera.project(reconstruction.bodies.keypoints()[:, : len(COCO_KEYPOINTS)])
    keypoints = np.concatenate([pixels, np.ones_like(pixels[..., :1])], axis=-1).round(2)
    boxes = reconstruction.boxes.astype(float)
    corners_and_sizes = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1).round(2)
    shared = {
        "image_id": image_id_from_name(reconstruction.image) if image_id is None else image_id,
        "file_name": reconstruction.image,
        "category_id": _PERSON_CATEGORY,
    }
    return msgspec.json.encode(
        [
            shared
            | {
                "bbox": box.tolist(),
                "keypoints": points.ravel().tolist(),
                "score": float(score),
                "person": number,
                "person_id": name,
            }
            for box, points, score, number, name in zip(
                corners_and_sizes,
                keypoints,
                reconstruction.scores,
                reconstruction.numbers.tolist(),
                reconstruction.ids,
                strict=True,
            )
        ]
    )
