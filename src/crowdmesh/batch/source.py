"""One item of a collection."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from crowdmesh.batch.fingerprints import content_digest, digest, people_digest
from crowdmesh.errors import InputError
from crowdmesh.photo import Photo, open_photo
from crowdmesh.readers.keypoints import ImageRecord


@dataclass(frozen=True)
class Source:
    """What one result is made from: a photo, a record of keypoints, or both."""

    name: PurePosixPath
    """The file's name, under any folders that lie between it and the folder that was given."""
    photo: Path | None = None
    record: ImageRecord | None = None
    fault: InputError | None = None
    """Why it cannot be used, if that is known before it is opened."""

    def __str__(self) -> str:
        return str(self.photo or self.name)

    @cached_property
    def content(self) -> str:
        """A digest that outlasts a move or a new name: of the photo, or without one of the keypoints."""
        if self.photo:
            return content_digest(self.photo)
        if self.record is None:
            return ""
        seen = self.record.observations
        return digest(self.record.name, people_digest(seen) if len(seen) else self.record.image_id)

    def fingerprint(self) -> str:
        """A digest of all that a result takes from it."""
        record = self.record
        listed = record and (record.image_id, record.size, record.segmentations, people_digest(record.observations))
        return digest(self.name.name, self.content, listed, record and record.ids)

    def open(self) -> Photo | None:
        return None if self.photo is None else open_photo(self.photo)
