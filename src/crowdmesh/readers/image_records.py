"""What a keypoint file says of one image, whichever tool wrote it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from crowdmesh.errors import InputError
from crowdmesh.readers.names import portable
from crowdmesh.readers.observations import require_in_photo
from crowdmesh.scene.records import Observations

_ID_KEYS = ("track_id", "person_id", "idx", "id")
"""What follows a person from frame to frame comes before what names one annotation."""


def person_ids(values: Sequence[Any]) -> tuple[int | str, ...]:
    """The values as ids, if they tell everyone apart. Tools that do not track write −1, or 0 for all."""
    words = [str(value[0] if isinstance(value, list) and len(value) == 1 else value) for value in values]
    ids = tuple(
        int(word.removesuffix(".0")) if re.fullmatch(r"(0|[1-9][0-9]{0,17})(\.0)?", word) else word for word in words
    )
    return ids if len(set(ids)) == len(ids) and not {"None", "", "-1", "-1.0"} & set(ids) else ()


def listed_ids(people: Sequence[Mapping[str, Any]]) -> tuple[int | str, ...]:
    """The ids of one image's people, under the first key that has them."""
    return next(filter(None, (person_ids([person.get(key) for person in people]) for key in _ID_KEYS)), ())


@dataclass(frozen=True)
class ImageRecord:
    source: Path
    image_id: str
    """COCO's id as text, a frame's number, or the stem of the photo that the file is named after."""
    name: str | None
    """The photo's file name, with any folders that the file gives."""
    size: tuple[int, int] | None
    """Width and height."""
    observations: Observations
    segmentations: tuple[Any, ...] = ()
    """COCO's polygons or run lengths for each person, or None. `readers.masks.person_map` draws them."""
    in_fractions: bool = False
    """Coordinates are fractions of the width and the height, until `for_photo` is told those."""
    file_reach: float = 0.0
    """The largest coordinate in the file's other images, which shows that small ones here are pixels too."""
    ids: tuple[int | str, ...] = ()
    """What the file calls each person, if it tells them apart."""

    @property
    def stem(self) -> str:
        """A name for this image's results: one path component, whatever the file holds."""
        stem = portable(self.name).stem if self.name else portable(self.image_id).name
        return stem if stem.strip(".") else "image"

    def for_photo(self, size: tuple[int, int]) -> Self:
        """The record in the pixels of a photo of this width and height. One that cannot be that photo's is refused."""
        if self.size and self.size != size:
            sizes = f"{self.size[0]}×{self.size[1]} pixels, but the photo is {size[0]}×{size[1]}"
            raise InputError(self.source, f"the keypoints are for {sizes}")
        seen = self.observations
        if self.in_fractions:
            scaled = replace(seen, boxes=seen.boxes * np.tile(size, 2), keypoints=seen.keypoints * size)
            return replace(self, size=size, observations=scaled, in_fractions=False)
        source = f"{self.source}, image {self.name or self.image_id}" if self.image_id else self.source
        require_in_photo(seen.boxes, size, source, self.file_reach)
        return self


def with_reach(records: Sequence[ImageRecord]) -> list[ImageRecord]:
    """The records of one file, each with its `file_reach`."""
    reach = max((record.observations.boxes.max(initial=0) for record in records), default=0)
    return [replace(record, file_reach=float(reach)) for record in records]
