"""The parts of a video joined into shots, with one id for each person. Parts are read again when they are needed."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.pipeline.selection import in_region
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.parts import Readings, Segment, part_ranges
from crowdmesh.scene.records import Observations
from crowdmesh.tracking.existence import Sighted, in_view
from crowdmesh.tracking.stitching import same_people


@dataclass(frozen=True)
class Piece:
    """The frames of a shot that one segment answers for."""

    part: int
    segment: int
    frames: range
    ids: dict[int, int]
    """From the segment's to those of the whole video, before they are put in order."""


class Timeline:
    def __init__(self, parts: Sequence[list[Segment]], times: Floats, camera: Camera, settings: Settings) -> None:
        self._part, self.times = lru_cache(3)(parts.__getitem__), times
        self.shots: list[list[Piece]] = []
        sighted: list[Sighted] = []
        fresh, frame_seconds = count(), float(np.median(np.diff(times))) if len(times) > 1 else 0.0
        for part, index, frames in self._shares():
            segment = self._part(part)[index]
            if segment.start == frames.start:
                self.shots.append([])
            piece = Piece(part, index, frames, self._ids(segment, fresh))
            self.shots[-1].append(piece)
            seen, support = _in_view(segment.readings, piece, camera)
            sighted.append(Sighted.of(seen, times, support, in_region(seen.boxes, camera, settings), frame_seconds))
        self._number, self._spans = self._numbered(Sighted.concatenate(sighted).merged(), next(fresh), settings)
        self._people: list[dict[int, range]] = [{} for _ in self.shots]
        stops = [pieces[-1].frames.stop for pieces in self.shots]
        for person, span in self._spans.items():
            self._people[bisect_right(stops, span.start)][person] = span

    def frames(self, shot: int) -> range:
        return range(self.shots[shot][0].frames.start, self.shots[shot][-1].frames.stop)

    def segment(self, piece: Piece) -> Segment:
        return self._part(piece.part)[piece.segment]

    def people(self, shot: int) -> dict[int, range]:
        """The frames of each person who is kept."""
        return self._people[shot]

    def readings(self, pieces: Sequence[Piece], frames: range | None = None) -> Readings:
        """Of the people who are kept, in these frames of the pieces, with their final ids."""
        found, frames = [], frames or range(len(self.times))
        for piece in pieces:
            if (first := max(frames.start, piece.frames.start)) < (end := min(frames.stop, piece.frames.stop)):
                readings = self.segment(piece).readings
                local, row = np.unique(readings.seen.ids, return_inverse=True)
                ids = self._number[[piece.ids[person] for person in local.tolist()]]
                spans = [self._spans.get(person, range(0)) for person in ids.tolist()]
                low, high = np.array([(span.start, span.stop) for span in spans]).reshape(-1, 2).clip(first, end)[row].T
                kept = (readings.seen.frames >= low) & (readings.seen.frames < high)
                found.append(replace(readings, seen=replace(readings.seen, ids=ids[row]))[kept])
        return Readings.merged(found)

    def _shares(self) -> Iterator[tuple[int, int, range]]:
        """Each part's segments, and the frames that they answer for.

        A part hands over halfway through its overlap with the next, and after its own last cut. The next may have
        missed that one, if it began within a fade.
        """
        start = 0
        for part, following in enumerate([*(each.start for each in part_ranges(self.times)[1:]), len(self.times)]):
            segments = self._part(part)
            seam = (max(following, segments[-1].start, start) + segments[-1].stop + 1) // 2
            for index, segment in enumerate(segments):
                if frames := range(max(segment.start, start), min(segment.stop, seam)):
                    yield part, index, frames
            start = seam

    def _ids(self, segment: Segment, fresh: Iterator[int]) -> dict[int, int]:
        seen, ids = segment.readings.seen, {}
        if self.shots[-1]:
            last = self.shots[-1][-1]
            same = same_people(self.segment(last).readings.seen, seen, self.times, last.frames.stop)
            ids = {new: last.ids[old] for new, old in same.items()}
        return ids | {person: next(fresh) for person in np.unique(seen.ids).tolist() if person not in ids}

    def _numbered(self, tracks: Sighted, id_count: int, settings: Settings) -> tuple[Ints, dict[int, range]]:
        """Numbers are given first, so nobody's changes when others are left out."""
        bounds = np.array([(frames[0], frames[-1]) for frames in map(self.frames, range(len(self.shots)))])
        shot_seconds = np.diff(self.times[bounds])[np.searchsorted(bounds[:, 1], tracks.first), 0]
        tracks = tracks[tracks.credible(self.times, shot_seconds)]
        tracks = tracks[np.lexsort((tracks.first_x, tracks.first))]
        number = np.full(id_count, -1)
        number[tracks.ids] = np.arange(len(tracks))
        spans = {person: range(first, last + 1) for person, (first, last) in enumerate(tracks.inside.tolist())}
        dropped, measured = list(() if settings.drop is None else settings.drop), settings.heights or {}
        for what, people in (("drop", dropped), ("height of person", measured)):
            for person in people:
                if person not in spans:
                    raise InputError(f"{what} {person!r}", f"the video has {len(spans)} people, numbered from 0")
        spans = {person: span for person, span in spans.items() if span and person not in dropped}
        for person in measured.keys() - spans.keys():
            raise InputError(f"height of person {person}", "they are dropped, or outside the region")
        return number, spans


def _in_view(readings: Readings, piece: Piece, camera: Camera) -> tuple[Observations, Floats]:
    """The piece's readings with which a track may begin or end, by the whole video's ids, and their support."""
    frames, whole = readings.seen.frames, in_view(readings.seen.boxes, camera.width)
    whole |= ~np.isin(readings.seen.ids, readings.seen.ids[whole])
    own = readings[(frames >= piece.frames.start) & (frames < piece.frames.stop) & whole]
    seen = replace(own.seen, ids=np.array([piece.ids[person] for person in own.seen.ids.tolist()], int))
    return seen, own.support
