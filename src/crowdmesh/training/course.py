"""From what `crowdmesh train` is given to the files that it leaves."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from filelock import FileLock

from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.errors import InputError
from crowdmesh.export.pictures import encode_png
from crowdmesh.files import replacing
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.relation.architecture import Network, is_silent, load_network
from crowdmesh.render.curves import draw_curves
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.album import Album, browsing, labelled_album, painted_album
from crowdmesh.training.appearance import PREFIX, crop_features, crop_side, is_frozen
from crowdmesh.training.batches import Source, mixed, simulated
from crowdmesh.training.checkpoints import History
from crowdmesh.training.loop import WEIGHTS_FILE, Settings, choose_device, processes, train
from crowdmesh.training.rehearsal import learn_imitator
from crowdmesh.training.starting import starting_network

CURVES_FILE, PRETRAINING_FOLDER = "curves.png", "pretraining"
_PEOPLE_PER_CROWD = 4
Progress: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Passes items on, and may show how far they have got under a title."""


@dataclass(frozen=True)
class Course:
    """What to learn from, and what to start with."""

    mocap: Path | None = None
    pictures: int = 0
    labels: Sequence[Path] = ()
    mix: Sequence[float] = ()
    """A weight for the mocap, if any, and for each folder of labels. They are equal if none is given."""
    init: Network | None = None
    backbone: tuple[str, int] | None = None
    """The name of a ResNet to add, and the side of its crops."""
    pretraining_steps: int = 0
    body: Path | None = None

    def __post_init__(self) -> None:
        if not self.source_count:
            raise InputError("train", "give --mocap, --labels or both")
        if self.mix and (len(self.mix) != self.source_count or not all(0 < weight < np.inf for weight in self.mix)):
            raise InputError("mix", f"needs {self.source_count} weights above 0: for --mocap, then for each --labels")
        if self.body and (self.labels or self.sees):
            raise InputError("body", "labels and painted pictures are of the mannequin; SMPL learns from --mocap alone")
        if self.init and ("body" in self.init.notes) != bool(self.body):
            raise InputError("init", f"these weights are for {'the mannequin' if self.body else 'SMPL: give --body'}")
        if self.sees and self.mocap and not self.pictures:
            raise InputError("pictures", "the image path learns from them, so there must be some")

    @property
    def source_count(self) -> int:
        return bool(self.mocap) + len(self.labels)

    @property
    def sees(self) -> bool:
        """Whether this is the image path."""
        return bool(self.backbone or (self.init and self.init.architecture.appearance_size))


def run_course(course: Course, settings: Settings, out: Path, device: str, progress: Progress) -> History:
    place, model = choose_device(device), read_smpl(course.body) if course.body else mannequin()
    files = mocap_files(course.mocap) if course.mocap else []
    reading = partial(_titled, progress, "Reading labels")
    albums = [labelled_album(folder, course.sees, reading) for folder in course.labels]
    hinted = bool(files and course.pictures and not course.sees)
    architecture = replace(settings.architecture, shape_size=model.shape_size)
    start = starting_network(architecture, settings.seed, course.init, course.backbone, hinted)
    if course.sees or not files:
        # Only simulated keypoints come with a ground. A second look that is not trained along would go stale.
        start.weights["ground.weight"] = np.zeros_like(start.weights["ground.weight"])
    start = replace(start, notes=start.notes | ({"body": "smpl"} if course.body else {}))
    motion = _checksum(map(Path.read_bytes, files))
    settings = replace(settings, architecture=start.architecture, data=_describe(course, len(files), motion, albums))

    def repertoire(body: BodyModel) -> Repertoire:
        return Repertoire.build(body, progress(files, "Reading motion"), np.random.default_rng(settings.seed))

    sources = []
    if files:
        stock, imitator, painting = repertoire(model), None, partial(_titled, progress, "Painting crowds")
        # Of torchrun's processes, the first one here paints; the others wait, then read its files.
        with FileLock(out / ".painting.lock"):
            if course.sees:
                albums.insert(
                    0, painted_album(stock, course.pictures, out / "painted" / motion, settings.seed, painting)
                )
            elif course.pictures:
                painted = repertoire(mannequin()) if course.body else stock
                imitator = learn_imitator(painted, course.pictures, out / "rehearsal", settings.seed, painting)
        sources = [] if course.sees else [simulated(stock, imitator)]
    if course.sees and all(
        is_frozen(name, settings.frozen_stages) for name in start.weights if name.startswith(PREFIX)
    ):
        encoding = partial(_titled, progress, "Encoding crops")
        albums = [replace(album, features=crop_features(start, album.crops, place, encoding)) for album in albums]
    crop_px = crop_side(start) if course.sees else None

    def stage(title: str, parts: Sequence[Source], settings: Settings, folder: Path, start: Network) -> History:
        source = mixed(parts, course.mix or [1] * len(parts)) if len(parts) > 1 else parts[0]
        steps, curves = partial(_titled, progress, title), partial(_write_curves, folder / CURVES_FILE)
        return train(source, model, settings, folder, start, device, progress=steps, on_save=curves)

    with processes(device):
        if course.pretraining_steps:
            singles = replace(settings, steps=course.pretraining_steps, crowds=settings.crowds * _PEOPLE_PER_CROWD)
            parts = [browsing(album, crop_px, alone=True) for album in albums]
            stage("Pretraining", parts, singles, out / PRETRAINING_FOLDER, start)
            start = load_network(out / PRETRAINING_FOLDER / WEIGHTS_FILE)
        return stage("Training", sources + [browsing(album, crop_px) for album in albums], settings, out, start)


def _titled(progress: Progress, title: str, items: Sequence[Any]) -> Iterable[Any]:
    return progress(items, title)


def _describe(course: Course, file_count: int, motion: str, albums: Sequence[Album]) -> str:
    """It goes into the weights, so it holds no path."""
    parts = [f"{file_count} BVH files ({motion}) and {course.pictures} pictures"] if file_count else []
    parts += [f"{len(album.truth)} labels ({_checksum([album.truth.pelvis.tobytes()])})" for album in albums]
    if course.mix:
        parts.append(f"mixed {':'.join(f'{weight:g}' for weight in course.mix)}")
    if init := course.init:
        # The layers that a file of format 1 is given on loading must not change the description of its runs.
        own = [name for name, values in init.weights.items() if not is_silent(name) or values.any()]
        parts.append(f"initial weights ({_checksum(init.weights[name].tobytes() for name in sorted(own))})")
    if course.backbone:
        parts.append(f"{Path(course.backbone[0]).name} at {course.backbone[1]} px")
    if course.pretraining_steps:
        parts.append(f"{course.pretraining_steps} steps of pretraining")
    return ", ".join(parts)


def _checksum(contents: Iterable[bytes]) -> str:
    return f"{zlib.crc32(np.array([zlib.crc32(content) for content in contents], '<u4').tobytes()):08x}"


def _write_curves(path: Path, history: History) -> None:
    names = ["total", *(name for name in history[-1] if name not in ("step", "total"))]
    curves = draw_curves([row["step"] for row in history], {name: [row[name] for row in history] for name in names})
    with replacing(path) as partial_file:
        partial_file.write_bytes(encode_png(curves))
