"""The truth about a video: our own `truth.json`, and MOTChallenge's `gt.txt`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.errors import InputError
from crowdmesh.evaluation.truth import LabelledPerson, Number, true_people
from crowdmesh.readers.documents import read_json, typed
from crowdmesh.readers.tables import read_table
from crowdmesh.scene.records import Rows

_MOT_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_MOT_LATER_COLUMNS = ("consider", "class", "visibility", "z")
_MOST_MOT_ROWS = 5_000_000
_PEDESTRIANS = (1, -1)
_DISTRACTORS = (2, 7, 8, 12)
"""A person on a vehicle, a static person, a likeness and a reflection."""
_MOT20_DISTRACTORS = (*_DISTRACTORS, 6)


@dataclass(frozen=True)
class Labels(Rows):
    """One row for each labelled box, by frame. Whatever has no label is NaN."""

    frames: Ints
    """From 0 at the start of the file."""
    ids: Ints
    """From 0."""
    boxes: Floats
    scored: Bools
    distractor: Bools
    """(N,): not scored, and a box found on it is no error."""
    position: Floats
    """(N, 3) in the camera frame."""
    world: Floats
    """(N, 2) on the ground, in a frame that stays put."""
    joints: Floats
    """(N, 17, 3), or (N, 0, 3) if the format has none."""


@dataclass(frozen=True)
class TrueTracks:
    labels: Labels
    frame_count: int | None = None
    """None if the format does not say."""
    fps: float | None = None
    ignore: Mapping[int, Floats] = field(default_factory=dict)
    """By frame: boxes (B, 4) in which people have no labels."""
    partial: bool = False
    """People may lack labels anywhere."""


def read_true_tracks(path: Path) -> TrueTracks:
    """From a `truth.json` or a `gt.txt`, or from a sequence's folder."""
    if path.is_dir():
        files = [path / name for name in ("truth.json", "gt/gt.txt", "gt.txt")]
        path = next((file for file in files if file.exists()), files[0])
    truth = _read_own(path) if path.suffix.lower() == ".json" else _read_mot(path)
    labels = truth.labels[truth.labels.scored]
    if not len(labels):
        raise InputError(path, "has no labelled people")
    keys, counts = np.unique(np.c_[labels.frames, labels.ids], axis=0, return_counts=True)
    for frame, _ in keys[counts > 1][:1]:
        raise InputError(path, f"gives two people one id in frame {frame + 1}, counting from 1")
    return truth


class _Person(LabelledPerson, kw_only=True):
    id: int | str
    world: tuple[Number, Number] | None = None


class _Frame(Struct):
    people: list[_Person]
    ignore: tuple[tuple[Number, Number, Number, Number], ...] = ()


class _Truth(Struct):
    frames: Annotated[list[_Frame], Meta(min_length=1)]
    fps: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    partial: bool = False


def _read_own(path: Path) -> TrueTracks:
    truth, parts = typed(read_json(path), _Truth, path), []
    numbers: defaultdict[int | str, int] = defaultdict(count().__next__)
    for index, frame in enumerate(truth.frames):
        people, everyone = true_people(frame.people, f"{path}, frames[{index}]"), np.ones(len(frame.people), bool)
        ids = np.array([numbers[person.id] for person in frame.people], int)
        world = np.array([person.world or (np.nan, np.nan) for person in frame.people]).reshape(-1, 2)
        parts.append(
            Labels(index * everyone, ids, people.boxes, everyone, ~everyone, people.position, world, people.joints)
        )
    ignore = {index: np.array(frame.ignore) for index, frame in enumerate(truth.frames) if frame.ignore}
    return TrueTracks(Labels.concatenate(parts), len(parts), truth.fps, ignore, truth.partial)


def _read_mot(path: Path) -> TrueTracks:
    table = read_table(path, _MOT_COLUMNS, _MOT_LATER_COLUMNS, _MOST_MOT_ROWS)
    rows = table.numbers(*_MOT_COLUMNS)
    for row in np.flatnonzero((rows[:, 0] < 1) | (rows[:, 0] % 1 != 0) | (rows[:, 4:] < 0).any(axis=1))[:1]:
        cause = "must be a frame counted from 1, an id, and a box's left, top, width and height"
        raise InputError(path, f"line {table.lines[row]} {cause}")

    def column(name: str) -> Floats:
        return table.numbers(name)[:, 0] if name in table.columns else np.ones(len(rows))

    # MOT15 has a tenth column, and a world position where later years have the class.
    classes = np.ones(len(rows)) if any(table.text("z") or ()) else column("class")
    corner, unknown = rows[:, 2:4] - 1, np.full((len(rows), 3), np.nan)
    labels = Labels(
        frames=rows[:, 0].astype(int) - 1,
        ids=np.unique(rows[:, 1], return_inverse=True)[1],
        boxes=np.hstack([corner, corner + rows[:, 4:]]),
        scored=(column("consider") != 0) & np.isin(classes, _PEDESTRIANS),
        distractor=np.isin(classes, _MOT20_DISTRACTORS if "MOT20-" in str(path.absolute()) else _DISTRACTORS),
        position=unknown,
        world=unknown[:, :2],
        joints=np.zeros((len(rows), 0, 3)),
    )
    return TrueTracks(labels[np.argsort(labels.frames, kind="stable")])
