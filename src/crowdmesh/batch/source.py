"""One item of a collection."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from crowdmesh.batch.fingerprints import content_digest, digest, people_digest
from crowdmesh.errors import InputError
from crowdmesh.photo import Photo, open_photo
from crowdmesh.pipeline.outputs import Medium
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.clips import Clip, frames_in, open_clip
from crowdmesh.readers.keypoints import ImageRecord


@dataclass(frozen=True)
class Source:
    """What one result is made from: a photo or a video, its keypoints, or both."""

    name: PurePosixPath
    """The file's name, under any folders that lie between it and the folder that was given."""
    path: Path | None = None
    """None for a photo of which there is only a record."""
    record: ImageRecord | None = None
    fault: InputError | None = None
    """Why it cannot be used, if that is known before it is opened."""
    kind: Literal["photo", "video", "frames", "keypoints"] = "photo"
    """What is at `path`. All but the first are videos."""
    records: Sequence[ImageRecord] | None = None
    """A video's keypoints or boxes."""

    def __str__(self) -> str:
        return str(self.path or self.name)

    @property
    def medium(self) -> Medium:
        return "photo" if self.kind == "photo" else "video"

    @cached_property
    def content(self) -> str:
        """A digest that outlasts a move or a new name: of the pixels, or without them of the keypoints."""
        if self.kind == "keypoints":
            return self.listed
        if self.path and self.kind == "frames":
            return digest(*((frame.name, content_digest(frame)) for frame in frames_in(self.path)))
        if self.path:
            return content_digest(self.path)
        if self.record is None:
            return ""
        seen = self.record.observations
        return digest(self.record.name, people_digest(seen) if len(seen) else self.record.image_id)

    @cached_property
    def listed(self) -> str:
        """A digest of a video's records."""
        return digest(*((r.image_id, r.name, r.size, people_digest(r.observations)) for r in self.records or ()))

    def fingerprint(self) -> str:
        """A digest of all that a result takes from it."""
        if self.medium == "video":
            return digest(self.name.name, self.content, self.listed)
        record = self.record
        listed = record and (record.image_id, record.size, record.segmentations, people_digest(record.observations))
        return digest(self.name.name, self.content, listed, record and record.ids)

    def open(self) -> Photo | None:
        return None if self.path is None else open_photo(self.path)

    def open_clip(self, settings: Settings) -> Clip:
        return open_clip(None if self.kind == "keypoints" else self.path, settings, self.records)
