"""From pixels to a box and keypoints for each person."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdmesh.photo import Photo
    from crowdmesh.scene.records import Observations

__all__ = ["perceive", "prefetch"]


def perceive(
    photo: Photo, detector: str | Path | None = None, pose: str | Path | None = None, device: str = "auto"
) -> Observations:
    """Everyone in the photo, from left to right. `detector` and `pose` name models in place of the default ones."""
    from crowdmesh.perception.detect import find_people
    from crowdmesh.perception.keypoints import observe

    boxes, scores = find_people(photo, detector, device)
    return observe(photo, boxes, scores, pose, device)


def prefetch() -> None:
    """Download and prepare the default models, so that later runs need neither the network nor a writable cache."""
    from crowdmesh.perception import store
    from crowdmesh.perception.detect.detr import model_file
    from crowdmesh.perception.runtime import provider_for

    for model in store.MODELS:
        store.fetch(model.name)
    model_file(provider_for("auto"))
