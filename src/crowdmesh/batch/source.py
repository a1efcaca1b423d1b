"""One item of a collection."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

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

    def open(self) -> Photo | None:
        return None if self.photo is None else open_photo(self.photo)
