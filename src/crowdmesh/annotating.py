"""Making 3D labels of photos: reconstruct each from its true keypoints, then tune the network on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from crowdmesh.arrays import Ints
from crowdmesh.batch.collection import Result
from crowdmesh.batch.jobs import attempt
from crowdmesh.batch.source import Source
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import left_to_right
from crowdmesh.perception.person.network import Reading, load_person_network
from crowdmesh.perception.person.observing import instance_mask, observations_of, read_labelled
from crowdmesh.photo import Photo
from crowdmesh.pipeline.inputs import network_in
from crowdmesh.pipeline.outputs import FILES
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.readers.keypoints import ImageRecord
from crowdmesh.readers.masks import person_map
from crowdmesh.readers.observations import VISIBLE_CONFIDENCE
from crowdmesh.scene.records import Observations
from crowdmesh.training.annotator import annotate
from crowdmesh.training.crops import cut_crops
from crowdmesh.training.labels import encode_labels

PHOTOS_AT_ONCE = 64
_MASK_PERSON_PX, _LARGEST_MASK_PX = 64, 4096


@dataclass(frozen=True)
class _Reconstructed:
    scene: Scene
    seen: Observations
    masks: Ints | None
    crops: NDArray[np.bytes_] | None


@dataclass(frozen=True)
class Annotator:
    steps: int = 260
    learning_rate: float = 1e-5
    use_masks: bool = True

    def __call__(
        self, settings: Settings, outputs: Sequence[str], sources: Sequence[Source]
    ) -> list[Result | Exception]:
        network = network_in(settings.weights)
        if "body" in network.notes:
            raise InputError("weights", "they are for SMPL, and labels are of the mannequin")
        attempts = [attempt(partial(self._reconstructed, settings), source) for source in sources]
        photos = [(each.scene, each.seen, each.masks) for each in attempts if not isinstance(each, Exception)]
        tuned = iter(annotate(photos, network, self.steps, self.learning_rate, settings.device))
        return [each if isinstance(each, Exception) else self._result(next(tuned), each, outputs) for each in attempts]

    def _reconstructed(self, settings: Settings, source: Source) -> _Reconstructed:
        """The keypoints are the file's. The person network adds depth, age, build and outlines."""
        assert source.record
        photo, record, readings = source.open(), source.record, []
        if photo:
            size = photo.width, photo.height
            record = record.for_photo(size)
            given = record.observations
            readings = read_labelled(load_person_network(), photo, given)
            evidence = observations_of(readings, given.boxes, given.scores, size).evidence
            evidence.visibility[:, :-1][given.confidence >= VISIBLE_CONFIDENCE] = 1, 0, 0  # The labels know better.
            record = replace(record, observations=replace(given, evidence=evidence))
        scene = solve_scene(photo, record, settings)
        assert scene.observations is not None
        masks = _masks(scene, record, photo, readings) if self.use_masks else None
        return _Reconstructed(scene, scene.observations, masks, cut_crops(photo, scene.boxes) if photo else None)

    def _result(self, scene: Scene, first: _Reconstructed, outputs: Sequence[str]) -> Result:
        files = scene.encode(outputs) | {FILES["scene"]: encode_labels(scene, first.seen, first.crops)}
        unordered = self.use_masks and first.masks is None and len(first.seen) > 1
        return scene.summary() + unordered * "; no depth ordering without segmentations or the photo", files


def _masks(scene: Scene, record: ImageRecord, photo: Photo | None, readings: Sequence[Reading]) -> Ints | None:
    """The file's segmentations if it has any, or else the person network's silhouettes."""
    if len(scene.boxes) < 2:
        return None
    width, height = scene.camera.width, scene.camera.height
    person_px = np.median((scene.boxes[:, 2:] - scene.boxes[:, :2]).max(axis=1))
    zoom = min(1, _MASK_PERSON_PX / person_px, _LARGEST_MASK_PX / max(width, height))
    size, order = (max(round(width * zoom), 1), max(round(height * zoom), 1)), left_to_right(record.observations.boxes)
    if any(record.segmentations):
        outlines = tuple(record.segmentations[row] for row in order)
        return person_map(replace(record, size=(width, height), segmentations=outlines), size)
    return instance_mask([readings[row] for row in order], photo, size) if photo else None
