"""Keypoints from a ViTPose checkpoint, through `transformers`."""

import functools

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.perception.keypoints.skeletons import Skeleton, peaks
from crowdmesh.perception.pretrained import load_pretrained
from crowdmesh.photo import Photo

_PADDING = 1.25
_BATCH = 16
_COCO_EXPERT = 0


class VitPose:
    """It gives COCO's 17 keypoints and no hints. A confidence is the height of the heatmap's peak."""

    def __init__(self, name: str, device: str) -> None:
        self._model, self._processor = load_pretrained("VitPoseForPoseEstimation", name, device)
        config = self._model.config
        if config.model_type != "vitpose":
            raise InputError(name, f"it is a {config.model_type} model, not ViTPose")
        if config.num_labels != len(COCO_KEYPOINTS):
            raise InputError(name, f"it gives {config.num_labels} keypoints, not COCO's 17")
        height, width = config.backbone_config.image_size
        self._size = np.array([width, height])

    def read(self, photo: Photo, boxes: Floats) -> list[Skeleton]:
        batches = (boxes[start : start + _BATCH] for start in range(0, len(boxes), _BATCH))
        return [skeleton for batch in batches for skeleton in self._read_batch(photo, batch)]

    def _read_batch(self, photo: Photo, boxes: Floats) -> list[Skeleton]:
        # The first and last pixel of a crop, and of its heatmap, lie on the edges of the padded box.
        spans = _PADDING * self._size * ((boxes[:, 2:] - boxes[:, :2]) / self._size).max(axis=1, keepdims=True)
        centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, spans * self._size / (self._size - 1) / 2
        regions = np.hstack([centres - reach, centres + reach])
        crops = np.array([photo.region(region, tuple(self._size.tolist())) for region in regions])
        skeletons = [Skeleton.missing() for _ in boxes]
        for skeleton, heatmaps, centre, span in zip(skeletons, self._heatmaps(crops), centres, spans, strict=True):
            cells, heights = peaks(heatmaps)
            last_cell = np.array(heatmaps.shape[:0:-1]) - 1
            skeleton.keypoints[: len(cells)] = centre + (cells / last_cell - 0.5) * span
            skeleton.confidence[: len(cells)] = heights.clip(0, 1)
        return skeletons

    def _heatmaps(self, crops: Pixels) -> Floats:
        import torch

        pixels = (crops / 255 - self._processor.image_mean) / self._processor.image_std
        with torch.inference_mode():
            batch = torch.tensor(pixels.transpose(0, 3, 1, 2), dtype=self._model.dtype, device=self._model.device)
            experts = torch.full((len(batch),), _COCO_EXPERT, device=self._model.device)
            heatmaps: Floats = self._model(batch, dataset_index=experts).heatmaps.float().cpu().numpy()
        return heatmaps


@functools.cache
def load_vitpose(name: str, device: str) -> VitPose:
    return VitPose(name, device)
