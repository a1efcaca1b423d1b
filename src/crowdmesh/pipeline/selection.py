"""Who is in the scene, and by which number. Numbers are given first, so nobody's changes when others are left out."""

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.pipeline.settings import Settings
from crowdmesh.readers.boxes import as_region
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import Observations


def kept_people(everyone: Observations, camera: Camera, settings: Settings) -> Bools:
    """(N,): not dropped, and with the middle of their box's lower edge in the region."""
    kept = np.ones(len(everyone), bool)
    for number in () if settings.drop is None else settings.drop:
        if number not in range(len(kept)):
            raise InputError(f"drop {number!r}", f"the photo has {len(kept)} people, numbered from 0")
        kept[int(number)] = False
    return kept & in_region(everyone.boxes, camera, settings)


def in_region(boxes: Floats, camera: Camera, settings: Settings) -> Bools:
    if settings.region is None:
        return np.ones(len(boxes), bool)
    polygon = as_region(settings.region).astype(np.float32)
    feet = np.c_[boxes[:, ::2].mean(axis=1), boxes[:, 3]].clip(0, (camera.width - 1, camera.height - 1))
    return np.array([cv2.pointPolygonTest(polygon, foot, False) >= 0 for foot in feet.tolist()], bool)


def for_kept(constraints: Constraints, kept: Bools) -> Constraints:
    """With the heights by row, not by number."""
    heights = constraints.heights_of(len(kept))
    for number in np.flatnonzero(np.isfinite(heights) & ~kept)[:1]:
        raise InputError(f"height of person {number}", "they are dropped, or outside the region")
    return constraints.by_row(np.flatnonzero(kept))
