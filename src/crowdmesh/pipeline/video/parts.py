"""The costly half of the work: seeing and linking people, in parts of a video that do not depend on each other.

A part is what a killed run keeps and what a cluster shares out. It holds nothing of anyone's looks.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, unit
from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.chains import Chains
from crowdmesh.errors import InputError
from crowdmesh.footage import Frame
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate
from crowdmesh.likelihood import people_from_bodies
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.perception.appearance import appearance_of
from crowdmesh.perception.following import Follower
from crowdmesh.perception.people import Models, perceive
from crowdmesh.photo import Photo
from crowdmesh.photo.pyramid import MemoryLevel
from crowdmesh.pipeline import inputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.relation.guesses import Guesses, mannequins_in_camera
from crowdmesh.relation.sequence import guess_bodies
from crowdmesh.relation.views import pelvis_from_place, view_people
from crowdmesh.scene.archive import read_array, read_rows, write_array, write_rows
from crowdmesh.scene.records import Bodies, Observations, Rows
from crowdmesh.threads import single_threaded_blas
from crowdmesh.tracking.camera import GREY_SIDE, BackgroundTracker, Features, camera_turns
from crowdmesh.tracking.existence import at_side, overlap_of, support_of
from crowdmesh.tracking.linking import LONGEST_GAP_SECONDS, Sightings, link
from crowdmesh.tracking.sides import with_steady_sides

PART_SECONDS = 45.0
_THINNED_SECONDS = 0.3


@dataclass(frozen=True)
class Readings(Rows):
    """People in the frames that were read, by id and then by frame."""

    seen: Observations
    guesses: Guesses
    support: Floats
    missed: Bools
    """(N,): since the person's last row, there were frames that were read without finding them."""

    @classmethod
    def merged(cls, parts: Sequence["Readings"]) -> "Readings":
        joined = cls.concatenate(parts)
        return joined[np.lexsort((joined.seen.frames, joined.seen.ids))]

    def chains(self, times: Floats) -> Chains:
        return Chains(self.seen.ids, times[self.seen.frames])

    def thinned(self, times: Floats) -> "Readings":
        """A few a second."""
        moments = np.c_[self.seen.ids, times[self.seen.frames] // _THINNED_SECONDS]
        return self[np.unique(moments, axis=0, return_index=True)[1]]

    def unit_bodies(
        self, camera: Camera, model: BodyModel, up: Floats | None = None
    ) -> tuple[Bodies, UnitBodies, Floats]:
        """Each row fitted on its own, and its shape in the `model`. `up` (N, 3) is gravity's, if it is known."""
        views = view_people(self.seen, camera)
        guesses = self.guesses if up is None else self.guesses.upright(views, up)
        estimate = guesses.fitted(views, model)
        bodies = mannequins_in_camera(estimate, guesses.height, views, model)
        return (
            bodies,
            people_from_bodies(bodies, guesses.cues_in_camera(views), self.seen, camera).bodies,
            estimate.shape,
        )


@dataclass(frozen=True)
class Segment:
    """What a part holds of one shot. Its ids are its own."""

    start: int
    stop: int
    readings: Readings
    features: Features


def part_ranges(times: Floats) -> list[range]:
    """The frames of each part. It begins within the one before, so that whoever is hidden between them is linked."""
    count = max(round((times[-1] - times[0]) / PART_SECONDS), 1)
    ends = np.linspace(times[0], times[-1], count + 1)
    stops = np.unique(np.searchsorted(times, ends[1:], side="right"))
    starts = np.searchsorted(times, times[stops[:-1] - 1] - LONGEST_GAP_SECONDS)
    return [range(start, stop) for start, stop in zip([0, *starts.tolist()], stops.tolist(), strict=True)]


def camera_of(clip: Clip, settings: Settings) -> Camera:
    return inputs.choose_camera(settings, None, clip.size, inputs.given_calibration(settings), clip.camera)


@single_threaded_blas()
def observe_part(clip: Clip, frames: range, settings: Settings, advance: Callable[[], object] = bool) -> list[Segment]:
    """`advance` is called after each frame."""
    camera = camera_of(clip, settings)
    if "backbone" in inputs.network_in(settings.weights).notes:
        raise InputError(settings.weights, "these weights have their own image encoder, which only photos can use")
    segments, stride = [], _given_stride(clip)
    for shot, read, features in _shots(clip, frames, camera, settings, advance):
        seen, steps = Observations.concatenate(read), np.repeat(np.arange(len(read)) // stride, list(map(len, read)))
        turns = camera_turns(features, clip.times[shot.start : shot.stop], camera, find_focal=False).first_from_camera
        readings = _linked(seen, steps, turns[seen.frames - shot.start], clip, camera, settings)
        segments.append(Segment(shot.start, shot.stop, readings, features))
    return segments


def write_part(segments: list[Segment], file: Path | IO[bytes]) -> None:
    with ZipFile(file, "w") as archive:
        write_array(archive, "frames", np.array([(segment.start, segment.stop) for segment in segments]))
        for index, segment in enumerate(segments):
            write_rows(archive, f"{index}/readings", segment.readings)
            write_rows(archive, f"{index}/features", segment.features)


def read_part(file: Path | IO[bytes]) -> list[Segment]:
    with ZipFile(file) as archive:
        return [
            Segment(
                start,
                stop,
                read_rows(archive, f"{i}/readings", Readings),
                read_rows(archive, f"{i}/features", Features),
            )
            for i, (start, stop) in enumerate(read_array(archive, "frames").tolist())
        ]


def photo_of(frame: Frame, name: str) -> Photo:
    return Photo(name, MemoryLevel(frame.pixels()))


def _shots(
    clip: Clip, frames: range, camera: Camera, settings: Settings, advance: Callable[[], object]
) -> Iterator[tuple[range, list[Observations], Features]]:
    """Each shot's frames, the people in those that were read, and the features of its background."""
    size, models = (camera.width, camera.height), Models(settings.detector, settings.pose, settings.device)
    pictures = clip.footage.frames(frames.start, frames.stop) if clip.footage else None
    start, background, follower = frames.start, BackgroundTracker(size), Follower(models)
    given: list[Observations] = []
    for index in frames:
        time, photo = float(clip.times[index]), None
        if pictures:
            frame = next(pictures)
            grey, photo = frame.grey(GREY_SIDE), partial(photo_of, frame, clip.name)
            if (step := background.step(grey, time, given[-1].boxes if given else follower.boxes)).cut:
                yield range(start, index), given or follower.finish(), background.features()
                start, background, follower, given = index, BackgroundTracker(size), Follower(models), []
                step = background.step(grey, time, follower.boxes)
        if clip.records is not None:
            given.append(_given_people(clip, index, photo() if photo else None, size, settings))
        elif photo:
            follower.step(index, time, photo, step.homography)
        advance()
    yield range(start, frames.stop), given or follower.finish(), background.features()


def _given_people(
    clip: Clip, index: int, photo: Photo | None, size: tuple[int, int], settings: Settings
) -> Observations:
    record = clip.records[index] if clip.records else None
    seen = record.for_photo(size).observations if record else Observations.none()
    if photo and settings.boxes is not None:
        seen = perceive(photo, None, settings.pose, settings.device, seen.boxes)
    seen = replace(seen, frames=np.full(len(seen), index))
    return replace(seen, appearance=appearance_of(photo, seen)) if photo else seen


def _given_stride(clip: Clip) -> int:
    """A file that has people only in every nth frame says nothing of those between."""
    peopled = np.flatnonzero([bool(record and len(record.observations)) for record in clip.records or ()])
    return max(int(np.gcd.reduce(np.diff(peopled))), 1)


def _linked(seen: Observations, steps: Ints, turns: Floats, clip: Clip, camera: Camera, settings: Settings) -> Readings:
    """For each row, `steps` count the frames that were read, and `turns` (N, 3, 3) undo the camera's."""
    network, times = inputs.network_in(settings.weights), clip.times[seen.frames]
    model = inputs.trained_body(network, settings) or mannequin()
    guesses, views = guess_bodies(seen, camera, network, model), view_people(seen, camera)

    steady = turns @ views.camera_from_view
    pelvis, up = rotate(steady, pelvis_from_place(guesses.prior.place, views.size)), rotate(steady, guesses.cues.up)
    likely = Models(settings.detector, device=settings.device).likely if clip.records is None else None
    size_std, at_edge = guesses.cues.size_std, at_side(seen.boxes, camera.width)
    support = support_of(seen, size_std, likely) if settings.boxes is None else np.ones(len(seen))
    sightings = Sightings(steps, times, pelvis, size_std, support, at_edge, overlap_of(seen), seen.appearance)
    ids = link(sightings, unit(up.sum(axis=0)))

    order = np.lexsort((steps, ids))[np.sum(ids < 0) :]
    chains, by_frame = Chains(ids[order], times[order]), order.argsort()
    seen = with_steady_sides(replace(seen, ids=ids)[order], chains)
    # Sides may have been swapped, so the network is asked again.
    guesses = guess_bodies(seen[by_frame], camera, network, model)[by_frame.argsort()]
    missed = steps[order] - steps[order][chains.shifted(np.array([-1]))[:, 0]] != 1
    return Readings(seen, guesses, support[order], missed)
