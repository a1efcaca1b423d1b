"""From pixels to `Observations`: the detector proposes, and the person network reads and decides."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import in_photo, left_to_right
from crowdmesh.perception.detect import find_people, load_detector
from crowdmesh.perception.person.network import PersonNetwork, load_person_network
from crowdmesh.perception.person.observing import observations_of, read_boxes
from crowdmesh.perception.verification import verify
from crowdmesh.perception.vitpose import load_vitpose
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Observations

Name = str | os.PathLike[str] | None


def perceive(
    photo: Photo, detector: Name = None, pose: Name = None, device: str = "auto", boxes: Floats | None = None
) -> Observations:
    """Everyone in the photo, from left to right.

    `pose` is a file of weights for the person network, or a ViTPose model, whose keypoints then replace the network's.
    Given `boxes` (N, 4) replace the detector's, and each is taken for a person.
    """
    network, own_weights = person_network(detector, pose, device), _own_weights(pose)
    vitpose = load_vitpose(os.fspath(pose), device) if pose and not own_weights else None

    if boxes is None:
        detect = load_detector(os.fspath(detector) if detector else None, device)
        boxes, scores = find_people(photo, detect, uncertain=True)
        rows, readings = verify(network, photo, boxes, scores, detect.thresholds.likely)
        boxes, scores = boxes[rows], scores[rows]
    else:
        readings, scores = read_boxes(network, photo, boxes), np.ones(len(boxes))
    seen = observations_of(readings, boxes, scores, (photo.width, photo.height))
    if own_weights:  # The relation network knows only the shipped network's feature.
        seen = replace(seen, evidence=replace(seen.evidence, feature=0 * seen.evidence.feature))
    if vitpose:
        found = vitpose.read(photo, seen.boxes)
        in_frame = in_photo(found[..., :2], (photo.width, photo.height))
        seen = replace(
            seen, keypoints=found[..., :2], confidence=found[..., 2] * in_frame, keypoint_std=0 * seen.keypoint_std
        )
    return replace(seen[left_to_right(seen.boxes)], ids=np.arange(len(seen)))


def person_network(detector: Name = None, pose: Name = None, device: str = "auto") -> PersonNetwork:
    """The one that `perceive` uses."""
    weights = _own_weights(pose)
    # PyTorch may have a device that ONNX Runtime lacks.
    return load_person_network(weights, "auto" if device != "cpu" and (detector or (pose and not weights)) else device)


def _own_weights(pose: Name) -> Path | None:
    suffix = Path(pose).suffix.lower() if pose else ""
    if suffix == ".tflite":
        raise InputError(pose, "BlazePose models are no longer read; leave pose out, for the person network")
    return Path(pose) if pose and suffix == ".safetensors" else None


def prefetch() -> None:
    """Download and prepare the default models, so that later runs need neither the network nor a writable cache."""
    load_detector()
    load_person_network()
