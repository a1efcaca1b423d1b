"""From pixels to a box and keypoints for each person."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdmesh.photo import Photo
    from crowdmesh.scene.records import Observations

__all__ = ["perceive"]


def perceive(
    photo: Photo, detector: str | Path | None = None, pose: str | Path | None = None, device: str = "auto"
) -> Observations:
    """Everyone in the photo, from left to right. `detector` and `pose` name models in place of the default ones."""
    from crowdmesh.perception.detect import find_people
    from crowdmesh.perception.keypoints import observe

    boxes, scores = find_people(photo, detector, device)
    return observe(photo, boxes, scores, pose, device)
