"""From pixels to `Observations`: the detector proposes, and the person network reads and decides."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import in_photo, left_to_right
from crowdmesh.perception.detect import Detector, find_people, load_detector
from crowdmesh.perception.person.network import PersonNetwork, Reading, load_person_network
from crowdmesh.perception.person.observing import observations_of, read_boxes
from crowdmesh.perception.verification import verify
from crowdmesh.perception.vitpose import load_vitpose
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Observations

Name = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Models:
    """Each is loaded at its first use.

    `pose` is a file of weights for the person network, or a ViTPose model, whose keypoints then replace the network's.
    """

    detector: Name = None
    pose: Name = None
    device: str = "auto"

    @cached_property
    def network(self) -> PersonNetwork:
        weights = _own_weights(self.pose)
        # PyTorch may have a device that ONNX Runtime lacks.
        uses_torch = self.detector or (self.pose and not weights)
        return load_person_network(weights, "auto" if self.device != "cpu" and uses_torch else self.device)

    @property
    def likely(self) -> float:
        """The score from which the detector believes a box."""
        return self._detector.thresholds.likely

    @property
    def _detector(self) -> Detector:
        return load_detector(os.fspath(self.detector) if self.detector else None, self.device)

    def detect(self, photo: Photo) -> tuple[Floats, Floats]:
        """Boxes and scores, the uncertain ones included."""
        return find_people(photo, self._detector, uncertain=True)

    def observations(self, photo: Photo, readings: Sequence[Reading], boxes: Floats, scores: Floats) -> Observations:
        seen = observations_of(readings, boxes, scores, (photo.width, photo.height))
        if _own_weights(self.pose):  # The relation network knows only the shipped network's feature.
            return replace(seen, evidence=replace(seen.evidence, feature=0 * seen.evidence.feature))
        if not self.pose:
            return seen
        found = load_vitpose(os.fspath(self.pose), self.device).read(photo, seen.boxes)
        confidence = found[..., 2] * in_photo(found[..., :2], (photo.width, photo.height))
        return replace(seen, keypoints=found[..., :2], confidence=confidence, keypoint_std=0 * seen.keypoint_std)


def perceive(
    photo: Photo, detector: Name = None, pose: Name = None, device: str = "auto", boxes: Floats | None = None
) -> Observations:
    """Everyone in the photo, from left to right. Given `boxes` (N, 4) replace the detector's, and each is a person."""
    models = Models(detector, pose, device)
    if boxes is None:
        network, (boxes, scores) = models.network, models.detect(photo)
        rows, readings = verify(network, photo, boxes, scores, models.likely)
        boxes, scores = boxes[rows], scores[rows]
    else:
        readings, scores = read_boxes(models.network, photo, boxes), np.ones(len(boxes))
    seen = models.observations(photo, readings, boxes, scores)
    return replace(seen[left_to_right(seen.boxes)], ids=np.arange(len(seen)))


def _own_weights(pose: Name) -> Path | None:
    suffix = Path(pose).suffix.lower() if pose else ""
    if suffix == ".tflite":
        raise InputError(pose, "BlazePose models are no longer read; leave pose out, for the person network")
    return Path(pose) if pose and suffix == ".safetensors" else None


def prefetch() -> None:
    """Download and prepare the default models, so that later runs need neither the network nor a writable cache."""
    load_detector()
    load_person_network()
