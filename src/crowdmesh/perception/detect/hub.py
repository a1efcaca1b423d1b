"""Any object detector that `transformers` can load."""

from pathlib import Path

import numpy as np
from PIL import Image

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.errors import InputError
from crowdmesh.perception.detect.views import SIGMOID_THRESHOLDS, SOFTMAX_THRESHOLDS
from crowdmesh.perception.pretrained import load_pretrained

_PERSON_LABELS = ("person", "pedestrian", "human", "people")
_SOFTMAX_MODELS = ("detr", "yolos")


class HubDetector:
    def __init__(self, name: str | Path, device: str) -> None:
        self._model, self._processor = load_pretrained("AutoModelForObjectDetection", name, device)
        config = self._model.config
        self._people = [int(index) for index, label in config.id2label.items() if label.lower() in _PERSON_LABELS]
        if not self._people:
            raise InputError(name, f"none of its labels is one of {', '.join(_PERSON_LABELS)}")
        self.thresholds = SOFTMAX_THRESHOLDS if config.model_type in _SOFTMAX_MODELS else SIGMOID_THRESHOLDS

    def __call__(self, pixels: Pixels) -> tuple[Floats, Floats]:
        import torch

        inputs = self._processor(images=Image.fromarray(pixels), return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device, self._model.dtype))
        [found] = self._processor.post_process_object_detection(outputs, threshold=self.thresholds.possible)
        people = np.isin(found["labels"].cpu().numpy(), self._people)
        return found["boxes"].float().cpu().numpy()[people], found["scores"].float().cpu().numpy()[people]
