"""Keypoints from a ViTPose checkpoint, through `transformers`."""

import functools

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.body.skeleton import COCO_KEYPOINTS, KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.perception.pretrained import load_pretrained
from crowdmesh.photo import Photo

_PADDING = 1.25
_BATCH = 16
_COCO_EXPERT = 0
_PEAK_WIDTH_CELLS = 1.5


class VitPose:
    """It gives COCO's 17 keypoints. A confidence is the height of the heatmap's peak."""

    def __init__(self, name: str, device: str) -> None:
        self._model, self._processor = load_pretrained("VitPoseForPoseEstimation", name, device)
        config = self._model.config
        if config.model_type != "vitpose":
            raise InputError(name, f"it is a {config.model_type} model, not ViTPose")
        if config.num_labels != len(COCO_KEYPOINTS):
            raise InputError(name, f"it gives {config.num_labels} keypoints, not COCO's 17")
        height, width = config.backbone_config.image_size
        self._size = np.array([width, height])

    def read(self, photo: Photo, boxes: Floats) -> Floats:
        """(N, 21, 3): x, y and confidence."""
        found = np.zeros((len(boxes), len(KEYPOINTS), 3))
        for rows in (slice(start, start + _BATCH) for start in range(0, len(boxes), _BATCH)):
            found[rows, : len(COCO_KEYPOINTS)] = self._read_batch(photo, boxes[rows])
        return found

    def _read_batch(self, photo: Photo, boxes: Floats) -> Floats:
        # The first and last pixel of a crop, and of its heatmap, lie on the edges of the padded box.
        spans = _PADDING * self._size * ((boxes[:, 2:] - boxes[:, :2]) / self._size).max(axis=1, keepdims=True)
        centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, spans * self._size / (self._size - 1) / 2
        regions = np.hstack([centres - reach, centres + reach])
        crops = np.array([photo.region(region, tuple(self._size.tolist())) for region in regions])
        heatmaps = self._heatmaps(crops)
        cells, heights = _peaks(heatmaps)
        shares = cells / (np.array(heatmaps.shape[:1:-1]) - 1) - 0.5
        return np.dstack([centres[:, None] + shares * spans[:, None], heights.clip(0, 1)])

    def _heatmaps(self, crops: Pixels) -> Floats:
        import torch

        pixels = (crops / 255 - self._processor.image_mean) / self._processor.image_std
        with torch.inference_mode():
            batch = torch.tensor(pixels.transpose(0, 3, 1, 2), dtype=self._model.dtype, device=self._model.device)
            experts = torch.full((len(batch),), _COCO_EXPERT, device=self._model.device)
            heatmaps: Floats = self._model(batch, dataset_index=experts).heatmaps.float().cpu().numpy()
        return heatmaps


def _peaks(heatmaps: Floats) -> tuple[Floats, Floats]:
    """The place (N, K, 2), in cells, and the height (N, K) of the best peak in each heatmap (N, K, H, W)."""
    cells = np.indices(heatmaps.shape[2:])[::-1].reshape(2, -1).T
    heat = heatmaps.reshape(*heatmaps.shape[:2], -1).clip(1e-6)
    squared = np.square(cells - cells[heat.argmax(axis=-1)][..., None, :]).sum(axis=-1)
    weights = heat**2 * np.exp(-squared / _PEAK_WIDTH_CELLS**2)
    return weights @ cells / weights.sum(axis=-1, keepdims=True), heat.max(axis=-1)


@functools.cache
def load_vitpose(name: str, device: str) -> VitPose:
    return VitPose(name, device)
