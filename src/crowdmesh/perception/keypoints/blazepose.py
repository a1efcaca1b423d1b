"""One pass of a BlazePose landmark model over one crop."""

import functools
import math
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats, sigmoid
from crowdmesh.body.skeleton import MIRRORED_KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.perception.keypoints.crops import CROP_PX, Crop, cut, mask_over_box
from crowdmesh.perception.keypoints.skeletons import Skeleton, bump, peaks
from crowdmesh.photo import Photo

_LANDMARKS = np.array([0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, *range(23, 33)])
"""BlazePose's number for each of `KEYPOINTS`."""
_HIP_CENTRE, _ABOVE_HEAD = 33, 34
_SIDE_OVER_RADIUS = 2.5
_HEATMAP_CELLS = 64
_OUTPUT_SHAPES = ((1, 195), (1, 117), (1, _HEATMAP_CELLS, _HEATMAP_CELLS, 39), (1, CROP_PX, CROP_PX, 1))
_REGRESSION_STD_CELLS = 10
_EAR_SPREAD = 1.3
"""BlazePose marks where an ear joins the cheek, and COCO the ear itself."""
_opening = threading.Lock()


@dataclass(frozen=True)
class Reading(Skeleton):
    """In the photo's pixels and axes. `confidence` is the height of each heatmap peak."""

    visibility: Floats
    regressed: Floats
    """(21, 2): where the head that gives the hints puts the keypoints."""
    mask: Floats
    crop: Crop
    wanted: Crop
    """The crop that the model asks for next."""


class BlazePose:
    """Threads may share it: each pass borrows a single-threaded interpreter."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle = [_open(path)]

    def read(self, photo: Photo, box: Floats, crop: Crop, hidden: Floats | None = None) -> Reading:
        landmarks, world, heatmaps, mask = self._run(cut(photo, box, crop, hidden))
        order = _LANDMARKS[MIRRORED_KEYPOINTS] if crop.mirrored else _LANDMARKS
        landmarks, world = landmarks.reshape(-1, 5).astype(float), world.reshape(-1, 3)[order].astype(float)
        heatmaps = sigmoid(heatmaps.transpose(2, 0, 1)[order])
        cell_px = CROP_PX / _HEATMAP_CELLS
        cells, heights = peaks(heatmaps, bump(landmarks[order, :2] / cell_px, _REGRESSION_STD_CELLS, heatmaps.shape))
        hips, above_head = crop.to_photo(landmarks[[_HIP_CENTRE, _ABOVE_HEAD], :2])
        right, down = above_head - hips
        longest = float((box[2:] - box[:2]).max())
        side = min(max(_SIDE_OVER_RADIUS * math.hypot(right, down), longest), 6 * longest)
        return Reading(
            keypoints=_with_coco_ears(crop.to_photo(cells * cell_px)),
            confidence=heights.astype(float),
            hints=_with_coco_ears(np.column_stack([world[:, :2] @ crop.axes.T, world[:, 2]])),
            visibility=sigmoid(landmarks[order, 3]),
            regressed=crop.to_photo(landmarks[order, :2]),
            mask=mask_over_box(sigmoid(mask[..., 0]), box, crop),
            crop=crop,
            wanted=Crop(hips, side, math.atan2(right, -down), not crop.mirrored),
        )

    def _run(self, picture: Floats) -> list[Floats]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = _open(self._path)
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], picture[None])
        interpreter.invoke()
        outputs = [interpreter.get_tensor(index)[0] for index in _outputs(interpreter)]
        self._idle.append(interpreter)
        return outputs


@functools.cache
def load_blazepose(path: Path) -> BlazePose:
    return BlazePose(path)


def _with_coco_ears(points: Floats) -> Floats:
    ears, moved = keypoint_pair("ear"), points.copy()
    moved[ears] += (_EAR_SPREAD - 1) * (points[ears] - points[ears].mean(axis=0))
    return moved


def _outputs(interpreter: Any) -> list[int]:
    by_shape = {tuple(output["shape"]): output["index"] for output in interpreter.get_output_details()}
    return [by_shape[shape] for shape in _OUTPUT_SHAPES]


def _open(path: Path) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    if not path.is_file():
        raise InputError(path, "no such file")
    with suppress(ValueError, RuntimeError, KeyError), _opening:
        interpreter = Interpreter(str(path), num_threads=1)
        (picture,) = interpreter.get_input_details()
        if tuple(picture["shape"]) == (1, CROP_PX, CROP_PX, 3) and picture["dtype"] == np.float32:
            _outputs(interpreter)
            _allocate_quietly(interpreter)
            return interpreter
    raise InputError(path, "not a BlazePose landmark model, such as pose_landmark_heavy.tflite")


def _allocate_quietly(interpreter: Any) -> None:
    """LiteRT announces its delegate on the standard error, and has no setting to stop it."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            interpreter.allocate_tensors()
    finally:
        os.dup2(saved, 2)
        os.close(saved)
