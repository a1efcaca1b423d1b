"""The model files: where they come from, and the folder that keeps them after the first use."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.files import replacing


@dataclass(frozen=True)
class Model:
    """The `model.safetensors` of one revision of a repository on the Hugging Face hub."""

    name: str
    purpose: str
    licence: str
    size: int
    """In bytes."""
    sha256: str
    repository: str
    revision: str

    @property
    def path(self) -> Path:
        return home() / self.name / f"{self.sha256[:16]}.safetensors"

    @property
    def cached(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size


MODELS = (
    Model(
        "detr-resnet-50",
        "person boxes",
        "Apache-2.0",
        166_587_896,
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
        "facebook/detr-resnet-50",
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    ),
    Model(
        "dinov2-small",
        "the person network's base",
        "Apache-2.0",
        88_249_960,
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ),
)


def home() -> Path:
    """The folder that keeps the models: `CROWDMESH_HOME`, or else the user's cache folder."""
    return Path(os.environ.get("CROWDMESH_HOME") or user_cache_path("crowdmesh")).expanduser()


def fetch(name: str) -> Path:
    """The file of a model in `MODELS`. Only the first call on a machine opens a connection."""
    model = next((model for model in MODELS if model.name == name), None)
    if model is None:
        raise InputError(name, f"no such model; there are {', '.join(model.name for model in MODELS)}")
    return keep(model.path, lambda partial: _download(model, partial), model.size)


def keep(path: Path, write: Callable[[Path], None], size: int | None = None) -> Path:
    """`path`, written first if absent or not of `size` bytes. Of several processes, one writes and the rest wait."""

    def sound() -> bool:
        return path.is_file() and size in (None, path.stat().st_size)

    if sound():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / ".lock"):
            for left_by_a_kill in path.parent.glob(".partial-*"):
                left_by_a_kill.unlink()
            if not sound():
                with replacing(path) as partial:
                    write(partial)
    except OSError as error:
        raise CrowdmeshError(
            f"cannot write models to {home()}: {error.strerror or error}; CROWDMESH_HOME names another folder"
        ) from error
    return path


def _download(model: Model, target: Path) -> None:
    from crowdmesh.perception.download import append_rest

    incomplete = model.path.with_suffix(".incomplete")
    with incomplete.open("a+b") as file:
        if file.tell() < model.size:
            append_rest(file, model.repository, model.revision, "model.safetensors")
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != model.sha256:
        incomplete.unlink()
        raise CrowdmeshError(f"the download of {model.repository} has the wrong SHA-256 sum; try again")
    incomplete.replace(target)
