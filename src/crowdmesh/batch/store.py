"""The output folder of a collection: which result is where, and replacing one without harm to anything else.

`OUT/.crowdmesh/` holds a manifest for each result. A file is ours only if a manifest has the digest of its content.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path, PurePosixPath

import msgspec
from filelock import FileLock, Timeout

from crowdmesh.batch.fingerprints import digest, file_digest
from crowdmesh.batch.origins import Origin
from crowdmesh.batch.source import Source
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export.batch import is_result, start_of
from crowdmesh.export.measures import is_measure
from crowdmesh.export.pages import SIGNATURE
from crowdmesh.files import replacing
from crowdmesh.pipeline.outputs import DEMO_PHOTO, DEMO_VIDEO, FILES, PERSON_FOLDERS, VIDEO_FILES
from crowdmesh.readers.names import portable
from crowdmesh.scene.video_storage import VIDEO_FILE

_INDEX = ".crowdmesh"
_SCENE, _VIEWER = FILES["scene"], FILES["viewer"]
_STORED, _DEMOS = (_SCENE, VIDEO_FILE), (DEMO_PHOTO, DEMO_VIDEO)
_NAMES = [name for name in chain(FILES.values(), *VIDEO_FILES.values(), _DEMOS) if name not in PERSON_FOLDERS]
_RESERVED = {*_NAMES, "index.html", _INDEX, ".", ".."}


class Manifest(msgspec.Struct, frozen=True):
    """Written before its files appear, so that they are known as ours after a kill at any moment."""

    folder: str
    identities: tuple[str, ...]
    """The first is its source's `Origin.place`."""
    fingerprint: str
    """Of the input and the settings."""
    files: dict[str, str]
    """The digest of each."""
    replaced: dict[str, str]
    """The same for the files that these took over from."""
    content: str = ""
    origin: str = ""
    """These two are `Origin.content` and `Origin.encrypted`."""
    folders: dict[str, str] = {}
    """The outputs that are folders of files, even of none; and a digest of whatever else they were made from."""


class ResultStore:
    def __init__(self, out: Path, sources: Sequence[Source]) -> None:
        """Give each source a folder: the one that it had before, or else the first free one."""
        nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            cause = "no permission, or a read-only disk" if nearest.is_dir() else "not a folder"
            raise CrowdmeshError(f"{out}: cannot write there: {cause}")
        self.out = out
        self._taken: set[str] = set()
        self._origins = [Origin.of(source, out) for source in sources]
        self._sources = sources
        manifests = self._manifests()
        earlier = {manifest.identities[0]: manifest.folder for manifest in manifests}
        folders = {i: self._take(earlier[own.place]) for i, own in enumerate(self._origins) if own.place in earlier}
        moved = {(manifest.content, _key(stem)): manifest for manifest, stem in self._orphans(manifests)}
        for index, own in enumerate(self._origins):
            if index not in folders and (manifest := moved.pop((own.content, _key(own.stem)), None)):
                folders[index] = self._take(manifest.folder)
                with self._locked():
                    self._write_manifest(index, manifest)
        self._folders = [folders.get(index) or self._free(index) for index in range(len(sources))]

    def folder(self, index: int) -> Path:
        return self.out / self._folders[index]

    def results(self, videos: bool = True) -> list[Path]:
        """The folders of all results here, from any run, but for the demos' painted people."""
        left_out = {*_DEMOS} if videos else {*_DEMOS, VIDEO_FILE}
        folders = (
            (self.out / manifest.folder, manifest.files)
            for manifest in self._manifests()
            if left_out.isdisjoint(manifest.files)
        )
        return sorted(folder for folder, names in folders if any((folder / name).exists() for name in names))

    def missing(self, index: int, fingerprint: str, names: Sequence[str], folders: Mapping[str, str] = {}) -> list[str]:
        """Those of the names that are still to be written. Raises if that would destroy someone's work.

        Some of them may be `folders`, as in `Manifest`.
        """
        manifest = _read_manifest(self.out, self._folders[index])
        if manifest is None or not self._owns(index, manifest):
            return list(names)
        ours = self._our_files(self.folder(index), manifest, [n for n in names if n not in folders], force=False)
        if manifest.fingerprint != fingerprint:
            return list(names)
        whole = {*manifest.files, *(name for name, made in folders.items() if manifest.folders.get(name) == made)}
        whole -= {_top(name) for name, written in manifest.files.items() if ours.get(name) != written}
        return [name for name in names if name not in whole]

    def put(
        self,
        index: int,
        fingerprint: str,
        files: Mapping[str, bytes | Path],
        force: bool,
        folders: Mapping[str, str] = {},
    ) -> None:
        """A new folder appears whole. In an old one the stored result goes first and comes last; no stale file stays.

        Files that are given as paths, in a `workspace`, are moved. `folders` are those that they fill anew.
        """
        new = {name: file_digest(each) if isinstance(each, Path) else digest(each) for name, each in files.items()}
        with self._locked():
            manifest = _read_manifest(self.out, self._folders[index])
            if not (self._owns(index, manifest) if manifest else self._is_vacant(index, self._folders[index])):
                self._folders[index], manifest = self._free(index), None  # Another run got there first.
            folder = self.folder(index)
            old = self._our_files(folder, manifest, list(files), force) if manifest else {}
            kept, kept_folders = {}, {}
            if manifest and manifest.fingerprint == fingerprint and not force:
                same = {name: written for name, written in manifest.files.items() if old.get(name) == written}
                kept = {name: same[name] for name in same if name not in files and _top(name) not in folders}
                broken = set(map(_top, manifest.files.keys() - same.keys()))
                kept_folders = {name: made for name, made in manifest.folders.items() if name not in broken}

            staging = self.out / _INDEX / "staging"
            shutil.rmtree(staging, ignore_errors=True)
            try:
                staging.mkdir()
                for name, content in files.items():
                    with replacing(staging / name) as partial:
                        content.rename(partial) if isinstance(content, Path) else partial.write_bytes(content)
                own = Manifest(
                    self._folders[index], (), fingerprint, kept | new, old, folders={**kept_folders, **folders}
                )
                self._write_manifest(index, own)
                _move_in(staging, list(files), folder, [name for name in old if name not in kept])
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def workspace(self, index: int) -> Iterator[Path]:
        """A folder for a source's unfinished work, which outlasts a kill. One run at a time has it."""
        folder = self._workspace(index)
        lock = FileLock(folder / "lock", timeout=0)
        with self.writing():
            folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(self._sources[index], f"another run is reconstructing it into {self.out}") from None
        try:
            yield folder
        finally:
            lock.release()

    def remove_workspace(self, index: int) -> None:
        shutil.rmtree(self._workspace(index), ignore_errors=True)

    def remove_superseded(self) -> None:
        """Remove the old results of renamed sources that now have new ones. Edited files stay, as the user's own."""
        manifests = self._manifests()
        current = {manifest.content for manifest in manifests if _key(manifest.folder) in self._taken}
        for manifest, _ in self._orphans(manifests):
            if manifest.content in current:
                with self._locked():
                    folder = self.out / manifest.folder
                    _remove(folder, self._our_files(folder, manifest, (), force=True))
                    _manifest_path(self.out, manifest.folder).unlink(missing_ok=True)
                    with suppress(OSError):
                        os.removedirs(folder)

    @contextmanager
    def rewriting(self, name: str) -> Iterator[None]:
        """Around writing a table of the whole collection. Refuses if someone has edited the last one."""
        table, record = self.out / name, self.out / _INDEX / f"{name}.digest"
        with self._locked():
            if table.is_file() and record.is_file() and record.read_text() != digest(table.read_bytes()):
                raise InputError(table, "not written, because it has been edited; move it away")
            record.unlink(missing_ok=True)
            yield
            with replacing(record) as partial:
                partial.write_text(digest(table.read_bytes()))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around work that writes here. A full disk stops the whole run."""
        try:
            yield
        except OSError as error:
            raise CrowdmeshError(f"{self.out}: cannot write there: {str(error.strerror).lower()}") from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self.writing():
            (self.out / _INDEX).mkdir(parents=True, exist_ok=True)
            with FileLock(self.out / _INDEX / "lock"):
                yield

    def _workspace(self, index: int) -> Path:
        return self.out / _INDEX / f"unfinished-{self._origins[index].place}"

    def _manifests(self) -> list[Manifest]:
        manifests = (_decode(self.out, path) for path in (self.out / _INDEX).glob("[!.]*.json"))
        return [manifest for manifest in manifests if manifest]

    def _owns(self, index: int, manifest: Manifest) -> bool:
        return manifest.identities[0] == self._origins[index].place

    def _orphans(self, manifests: Sequence[Manifest]) -> Iterator[tuple[Manifest, str]]:
        """The results whose sources are gone, but had the content of one of ours; and the stems of those sources."""
        by_content = {origin.content: origin for origin in self._origins if origin.key}
        for manifest in manifests:
            if (origin := by_content.get(manifest.content)) and _key(manifest.folder) not in self._taken:
                stem = origin.former_stem(manifest.origin, manifest.identities[0], self.out)
                if stem is not None:
                    yield manifest, stem

    def _write_manifest(self, index: int, manifest: Manifest) -> None:
        origin = self._origins[index]
        own = {"identities": [origin.place], "content": origin.content, "origin": origin.encrypted()}
        with replacing(_manifest_path(self.out, manifest.folder)) as partial:
            # Unlike msgspec, json takes names that are not UTF-8.
            partial.write_bytes(json.dumps(msgspec.structs.asdict(manifest) | own).encode())

    def _take(self, folder: str) -> str:
        self._taken.add(_key(folder))
        return folder

    def _free(self, index: int) -> str:
        name = self._sources[index].name
        parent = name.parent if self._may_hold_folders(name.parent) else PurePosixPath()
        leaves = chain([name.stem], (f"{name.stem}-{number}" for number in count(2)))
        folders = ((parent / leaf).as_posix() for leaf in leaves if leaf and _key(leaf) not in _RESERVED)
        return self._take(next(f for f in folders if _key(f) not in self._taken and self._is_vacant(index, f)))

    def _may_hold_folders(self, relative: PurePosixPath) -> bool:
        return not any(_is_other_than_folder(self.out / part) for part in (relative, *relative.parents))

    def _is_vacant(self, index: int, folder: str) -> bool:
        path = self.out / folder
        if _read_manifest(self.out, folder) or _is_other_than_folder(path):
            return False
        names = [*_NAMES, *PERSON_FOLDERS] if self._sources[index].medium == "video" else _NAMES
        return not any(os.path.lexists(path / name) for name in names)

    def _our_files(self, folder: Path, manifest: Manifest, wanted: Sequence[str], force: bool) -> dict[str, str]:
        """Their digests. With `force`, those that are wanted count even if changed since we wrote them."""
        ours = {}
        for name in dict.fromkeys([*_NAMES, *manifest.files, *manifest.replaced, *wanted]):
            path = folder / name
            if name in wanted and _is_other_than_folder(path.parent):
                raise InputError(path.parent, "not made by this command, and in the way; move it")
            if not os.path.lexists(path):
                continue
            known = manifest.files.get(name), manifest.replaced.get(name)
            found = file_digest(path) if path.is_file() else digest(b"")
            made_by_view = name == _VIEWER and not known[0] and SIGNATURE in start_of(path)
            if found in known or made_by_view or (force and known[0] and name in wanted):
                ours[name] = found
            elif known[0] and not force:
                raise InputError(folder / name, "changed since it was written; move it away, or run with --force")
            elif name in wanted:
                raise InputError(folder / name, "not made by this command, and in the way; move it")
        return ours


def is_output(file: Path) -> bool:
    """Whether a picture or a video is one that crowdmesh wrote, here or in any other output folder."""
    if file.name not in _NAMES:
        return is_measure(file)
    folder = file.absolute().parent
    for out in folder.parents:
        if (manifest := _read_manifest(out, folder.relative_to(out).as_posix())) and file.name in manifest.files:
            return True
    with suppress(OSError):
        return any(is_result(folder / name) for name in _STORED)
    return False


def _move_in(staging: Path, names: Sequence[str], folder: Path, old: Sequence[str]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not folder.exists():
        staging.rename(folder)
        return
    _remove(folder, old)
    for name in sorted(names, key=lambda name: name in _STORED):
        (folder / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(folder / name)


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in sorted(names, key=lambda name: name not in _STORED):
        (folder / name).unlink()
        if _top(name) != name:
            with suppress(OSError):
                (folder / _top(name)).rmdir()


def _top(name: str) -> str:
    """The file itself, or the folder of its output."""
    return name.partition("/")[0]


def _is_other_than_folder(path: Path) -> bool:
    return os.path.lexists(path) and not path.is_dir()


def _key(folder: str) -> str:
    """Some file systems do not tell capitals or the forms of accents apart."""
    return portable(folder).as_posix().casefold()


def _manifest_path(out: Path, folder: str) -> Path:
    return out / _INDEX / f"{digest(_key(folder))}.json"


def _read_manifest(out: Path, folder: str) -> Manifest | None:
    return _decode(out, _manifest_path(out, folder))


def _decode(out: Path, path: Path) -> Manifest | None:
    """None if there is none, or if its folder is gone."""
    try:
        manifest = msgspec.convert(json.loads(path.read_bytes()), Manifest)
        paths = map(PurePosixPath, [manifest.folder, *manifest.files, *manifest.replaced])
        inside = not any(each.is_absolute() or ".." in each.parts for each in paths)
        return manifest if inside and manifest.identities and (out / manifest.folder).is_dir() else None
    except (OSError, ValueError, msgspec.ValidationError):
        return None
