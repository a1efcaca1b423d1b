"""From what `crowdmesh train` is given to the files that it leaves."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from filelock import FileLock
from PIL import Image

from crowdmesh.body.model import mannequin
from crowdmesh.files import replacing
from crowdmesh.relation.architecture import Network
from crowdmesh.render.curves import draw_curves
from crowdmesh.simulation.imitation import Imitator
from crowdmesh.simulation.mocap import mocap_files
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import simulated
from crowdmesh.training.checkpoints import History
from crowdmesh.training.loop import Settings, train

CURVES_FILE = "curves.png"
Progress: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Passes items on, and may show how far they have got under a title."""


@dataclass(frozen=True)
class Material:
    """What to learn from."""

    mocap: Path
    pictures: int = 0


def run_course(
    material: Material, settings: Settings, out: Path, start: Network | None, device: str, progress: Progress
) -> History:
    model, files = mannequin(), mocap_files(material.mocap)
    repertoire = Repertoire.build(model, progress(files, "Reading motion"), np.random.default_rng(settings.seed))
    imitator = _imitator(repertoire, material.pictures, out, settings.seed, progress) if material.pictures else None
    data = [f"{len(files)} BVH files ({_checksum(map(Path.read_bytes, files))}) and {material.pictures} pictures"]
    if start:
        data.append(f"initial weights ({_checksum(start.weights[name].tobytes() for name in sorted(start.weights))})")
    return train(
        simulated(repertoire, imitator),
        model,
        replace(settings, data=", ".join(data)),
        out,
        start,
        device,
        progress=lambda steps: progress(steps, "Training"),
        on_save=lambda history: _write_curves(history, out / CURVES_FILE),
    )


def _imitator(repertoire: Repertoire, pictures: int, out: Path, seed: int, progress: Progress) -> Imitator:
    from crowdmesh.training.rehearsal import learn_imitator

    # Of torchrun's processes, the first one here paints; the others wait, then read its files.
    with FileLock(out / ".rehearsal.lock"):
        return learn_imitator(
            repertoire, pictures, out / "rehearsal", seed, lambda files: progress(files, "Rehearsing")
        )


def _checksum(contents: Iterable[bytes]) -> str:
    return f"{zlib.crc32(np.array([zlib.crc32(content) for content in contents], '<u4').tobytes()):08x}"


def _write_curves(history: History, path: Path) -> None:
    names = ["total", *(name for name in history[-1] if name not in ("step", "total"))]
    curves = {name: [row[name] for row in history] for name in names}
    with replacing(path) as partial:
        Image.fromarray(draw_curves([row["step"] for row in history], curves)).save(partial)
