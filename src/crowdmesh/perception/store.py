"""The model files: where they come from, and the folder that keeps them after the first use."""

import hashlib
import os
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.files import replacing

_CONNECT_AND_READ_SECONDS = (15, 300)


@dataclass(frozen=True)
class Model:
    """One pinned file. With a `member`, the address is that of a zip or tar archive that holds it."""

    name: str
    purpose: str
    licence: str
    size: int
    """In bytes, as kept."""
    sha256: str
    suffix: str
    url: str
    member: str | None = None

    @property
    def path(self) -> Path:
        return home() / self.name / f"{self.sha256[:16]}{self.suffix}"

    @property
    def cached(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size


_HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
_MEDIAPIPE_WHEEL = (
    "https://files.pythonhosted.org/packages/ad/83/56f760fecdc60de84c529d6c05c9dfc7d972617c6632bd254d5e021e5b16/"
    "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
)

MODELS = (
    Model(
        "detr-resnet-50",
        "person boxes",
        "Apache-2.0",
        166_587_896,
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
        ".safetensors",
        f"{_HUB}/facebook/detr-resnet-50/resolve/1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b/model.safetensors",
    ),
    Model(
        "blazepose-full",
        "keypoints",
        "Apache-2.0",
        6_440_512,
        "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
        ".tflite",
        _MEDIAPIPE_WHEEL,
        "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
    ),
    Model(
        "blazepose-heavy",
        "keypoints, where they are hard",
        "Apache-2.0",
        27_709_200,
        "59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
        ".tflite",
        "https://registry.npmjs.org/@mediapipe/pose/-/pose-0.5.1675469404.tgz",
        "package/pose_landmark_heavy.tflite",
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
    from filelock import FileLock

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
    import requests
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    host = urlsplit(model.url).netloc
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    download = target.with_suffix(".download") if model.member else target
    try:
        with (
            requests.get(model.url, stream=True, timeout=_CONNECT_AND_READ_SECONDS) as response,
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
            download.open("wb") as file,
        ):
            response.raise_for_status()
            total = int(response.headers.get("Content-Length", model.size))
            task = progress.add_task(f"Downloading {model.name}", total=total)
            for chunk in response.iter_content(2**20):
                progress.advance(task, file.write(chunk))
        if model.member:
            _extract(download, model.member, target)
    except requests.RequestException as error:
        cause = "no connection" if error.response is None else f"HTTP {error.response.status_code}"
        raise CrowdmeshError(
            f"cannot download {model.name} from {host} ({cause}); the first use needs the network, later ones do not"
        ) from error
    except (zipfile.BadZipFile, tarfile.TarError, KeyError, EOFError) as error:
        raise CrowdmeshError(f"the download of {model.name} from {host} is damaged; try again") from error
    finally:
        target.with_suffix(".download").unlink(missing_ok=True)
    with target.open("rb") as written:
        if hashlib.file_digest(written, "sha256").hexdigest() != model.sha256:
            raise CrowdmeshError(f"the download of {model.name} from {host} has the wrong SHA-256 sum; try again")


def _extract(archive: Path, member: str, target: Path) -> None:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            target.write_bytes(zipped.read(member))
        return
    with tarfile.open(archive) as tarred:
        file = tarred.extractfile(member)
        target.write_bytes(file.read() if file else b"")
