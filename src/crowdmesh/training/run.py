"""From what `crowdmesh train` is given to the files that it leaves, for either network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from crowdmesh.body.model import BodyModel, mannequin
from crowdmesh.errors import InputError
from crowdmesh.files import checksum
from crowdmesh.perception import store
from crowdmesh.perception.person.network import load_person_network
from crowdmesh.perception.person.weights import BASE_MODEL, load_person_weights, read_backbone
from crowdmesh.readers.smpl import read_smpl
from crowdmesh.relation.architecture import Network
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import Source, mixed, simulated
from crowdmesh.training.checkpoints import History
from crowdmesh.training.datasets import labelled_dataset, painted_dataset
from crowdmesh.training.descent import Progress, choose_device, processes
from crowdmesh.training.loop import Settings, train
from crowdmesh.training.person.loop import PersonSettings, train_person_network
from crowdmesh.training.person.painted import paint_people
from crowdmesh.training.person.people import read_people

_PAINTED_SHARE = 0.12
"""Of the relation network's crowds from motion capture, with images. The rest have no pixels, and never repeat."""


@dataclass(frozen=True)
class Data:
    """What to learn from."""

    mocap: Path | None
    pictures: int
    labelled: Sequence[Path]
    """Folders of 3D labels for the relation network, or COCO files for the person network."""
    mix: Sequence[float]
    """A weight for the mocap, if any, and for each of the others. They are equal if none is given."""

    def __post_init__(self) -> None:
        count = bool(self.mocap) + len(self.labelled)
        if not count:
            raise InputError("train", "give --mocap, --labels or both; or --people")
        if self.mix and (len(self.mix) != count or not all(0 < weight < np.inf for weight in self.mix)):
            raise InputError("mix", f"needs {count} weights above 0: for --mocap, then for each --labels or --people")

    @property
    def weights(self) -> Sequence[float]:
        return self.mix or [1] * (bool(self.mocap) + len(self.labelled))

    def motion_files(self) -> list[Path]:
        return mocap_files(self.mocap) if self.mocap else []

    def described(self, labelled: Sequence[str], start: str) -> str:
        """It goes into the weights, so it holds no path."""
        files = self.motion_files()
        motion = checksum(map(Path.read_bytes, files))
        parts = [f"{len(files)} BVH files ({motion}) and {self.pictures} pictures"] * bool(files) + [*labelled]
        parts += [f"mixed {':'.join(f'{weight:g}' for weight in self.mix)}"] * bool(self.mix)
        return ", ".join(parts + [f"initial weights ({start})"] * bool(start))

    def repertoire(self, model: BodyModel, seed: int, progress: Progress) -> Repertoire:
        return Repertoire.build(model, progress(self.motion_files(), "Reading motion"), np.random.default_rng(seed))


def train_relation(
    data: Data, settings: Settings, start: Network | None, body: Path | None, out: Path, device: str, progress: Progress
) -> History:
    sees = bool(settings.architecture.appearance_size)
    if body and (data.labelled or sees):
        raise InputError("body", "labels and painted pictures are of the mannequin; SMPL learns from --mocap alone")
    if start and ("body" in start.notes) != bool(body):
        raise InputError("init", f"these weights are for {'the mannequin' if body else 'SMPL: give --body'}")
    place, model = choose_device(device), read_smpl(body) if body else mannequin()
    person_network = load_person_network() if sees and (data.labelled or data.pictures) else None
    datasets = [labelled_dataset(folder, person_network, progress) for folder in data.labelled]
    sources: list[Source] = [dataset.source(exact=False) for dataset in datasets]
    if data.mocap:
        repertoire = data.repertoire(model, settings.seed, progress)
        sources.insert(0, simulated(repertoire))
        if person_network and data.pictures:
            painted = painted_dataset(repertoire, data.pictures, person_network, settings.seed, progress)
            sources[0] = mixed([sources[0], painted.source(exact=True)], [1 - _PAINTED_SHARE, _PAINTED_SHARE])

    labelled = [f"{len(each.truth)} labels ({checksum([each.truth.pelvis.tobytes()])})" for each in datasets]
    architecture = replace(settings.architecture, shape_size=model.shape_size)
    settings = replace(
        settings, architecture=architecture, data=data.described(labelled, start.checksum if start else "")
    )
    start = Network(architecture, start.weights if start else {}, {"body": "smpl"} if body else {})
    with processes(place):
        return train(mixed(sources, data.weights), model, settings, out, start, device, progress)


def train_person(
    data: Data, settings: PersonSettings, init: Path | None, out: Path, device: str, progress: Progress
) -> History:
    place, start = choose_device(device), load_person_weights(init) if init else None
    sets = [read_people(path) for path in data.labelled]
    labelled = [f"{len(people)} people ({checksum(person.points.tobytes() for person in people)})" for people in sets]
    settings = replace(settings, data=data.described(labelled, checksum([init.read_bytes()]) if init else ""))
    if data.mocap:
        if not data.pictures:
            raise InputError("pictures", "the person network learns from --mocap through them, so there must be some")
        path = out / "painted" / checksum([f"{settings.data} {settings.seed}".encode()]) / "keypoints.json"
        # Of torchrun's processes, the first one here paints; the others wait, then read its files.
        with FileLock(out / ".painting.lock"):
            if not path.exists():
                repertoire = data.repertoire(mannequin(), settings.seed, progress)
                paint_people(repertoire, data.pictures, path, settings.seed, progress)
        sets.insert(0, read_people(path))
    backbone = read_backbone(store.fetch(BASE_MODEL))
    with processes(place):
        return train_person_network(sets, data.weights, backbone, settings, out, start, place, progress)
