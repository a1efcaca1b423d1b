"""Making 3D labels of one photo: reconstruct it from its true keypoints, then tune the network on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Ints
from crowdmesh.batch.collection import Result
from crowdmesh.batch.source import Source
from crowdmesh.errors import InputError
from crowdmesh.perception import keypoints
from crowdmesh.photo import Photo
from crowdmesh.pipeline.inputs import network_in
from crowdmesh.pipeline.outputs import FILES
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import left_to_right, solve_scene
from crowdmesh.readers.keypoints import ImageRecord
from crowdmesh.readers.masks import person_map
from crowdmesh.training.annotator import annotate
from crowdmesh.training.appearance import crop_features
from crowdmesh.training.crops import cut_crops
from crowdmesh.training.labels import encode_labels

_MASK_PERSON_PX, _LARGEST_MASK_PX = 64, 4096


@dataclass(frozen=True)
class Annotator:
    steps: int = 260
    learning_rate: float = 1e-5
    use_masks: bool = True

    def __call__(self, settings: Settings, outputs: Sequence[str], source: Source) -> Result:
        assert source.record
        photo, network = source.open(), network_in(settings.weights)
        if "body" in network.notes:
            raise InputError("weights", "they are for SMPL, and labels are of the mannequin")
        scene = solve_scene(photo, source.record, settings)
        masks = _masks(scene, source.record, photo) if self.use_masks else None
        crops = cut_crops(photo, scene.boxes) if photo else None
        appearance = (
            crop_features(network, crops) if crops is not None and network.architecture.appearance_size else None
        )
        seen = scene.observations
        assert seen is not None
        scene = annotate(scene, seen, network, masks, appearance, self.steps, self.learning_rate, settings.device)
        files = scene.encode(outputs) | {FILES["scene"]: encode_labels(scene, seen, crops)}
        unordered = self.use_masks and masks is None and len(seen) > 1
        return scene.summary() + unordered * "; no depth ordering without segmentations or the photo", files


def _masks(scene: Scene, record: ImageRecord, photo: Photo | None) -> Ints | None:
    """The file's segmentations if it has any, or else the keypoint model's."""
    if len(scene.boxes) < 2:
        return None
    width, height = scene.camera.width, scene.camera.height
    person_px = np.median((scene.boxes[:, 2:] - scene.boxes[:, :2]).max(axis=1))
    zoom = min(1, _MASK_PERSON_PX / person_px, _LARGEST_MASK_PX / max(width, height))
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    if any(record.segmentations):
        order = left_to_right(record.observations.boxes)
        outlines = tuple(record.segmentations[row] for row in order)
        return person_map(replace(record, size=(width, height), segmentations=outlines), size)
    if photo is None:
        return None
    return keypoints.instance_mask(photo, scene.boxes, size)
