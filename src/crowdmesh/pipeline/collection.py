"""Reconstructing many photos into one output folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.pipeline.fingerprints import digest, settings_digest, source_digest
from crowdmesh.pipeline.outputs import FILES, encode_outputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.shelf import Shelf
from crowdmesh.pipeline.sources import Source
from crowdmesh.pipeline.spreading import spread
from crowdmesh.pipeline.stages import solve_scene

_GATHERED = {"csv": "people.csv", "coco": "coco.json", "viewer": "index.html"}


@dataclass(frozen=True)
class Outcome:
    source: Source
    folder: Path
    summary: str | None = None
    """None if nothing was written: the result was there already, or there is an error."""
    error: Exception | None = None


@dataclass(frozen=True)
class _Job:
    index: int
    source: Source
    fingerprint: str


class Collection:
    def __init__(self, sources: Sequence[Source], out: Path, settings: Settings, outputs: Sequence[str]) -> None:
        if len(sources) > 1 and (settings.heights or settings.depth is not None):
            raise InputError(
                "height" if settings.heights else "depth", f"is for one photo, but there are {len(sources)}"
            )
        self._sources, self._settings, self._outputs = sources, settings, outputs
        self._settings_digest = settings_digest(settings)
        self._shelf = Shelf(out, sources)

    def run(self, force: bool = False, ray_address: str | None = None) -> Iterator[Outcome]:
        """Yield one outcome for each source. Trouble that every photo would meet is raised instead."""
        jobs = []
        for index, source in enumerate(self._sources):
            try:
                if source.fault:
                    raise source.fault
                fingerprint = digest(self._settings_digest, source_digest(source))
                names = [FILES[output] for output in self._outputs]
                if force or not self._shelf.is_finished(index, fingerprint, names):
                    jobs.append(_Job(index, source, fingerprint))
                else:
                    yield Outcome(source, self._shelf.folder(index))
            except InputError as error:
                yield Outcome(source, self._shelf.folder(index), error=error)

        work = partial(_reconstruct, self._settings, self._outputs)
        for job, result in spread(work, jobs, ray_address if jobs else None):
            try:
                if isinstance(result, Exception):
                    raise result
                self._shelf.put(job.index, job.fingerprint, result[1], force)
            except Exception as error:
                if self._stops_all(error):
                    raise
                yield Outcome(job.source, self._shelf.folder(job.index), error=error)
            else:
                yield Outcome(job.source, self._shelf.folder(job.index), result[0])

    def gather(self, always: bool) -> list[Path]:
        """Write the table and the index over all results in the output folder, if there are several or `always`."""
        out, results = self._shelf.out, self._shelf.results()
        written = []
        for output, name in _GATHERED.items():
            if (output in self._outputs and (always or len(results) > 1)) or (out / name).exists():
                from crowdmesh.export.batch import write_batch

                folders = [folder for folder in results if output == "viewer" or (folder / FILES[output]).exists()]
                written += write_batch(out, folders, [output]) if results else []
        return written

    def _stops_all(self, error: Exception) -> bool:
        if not isinstance(error, InputError):
            return isinstance(error, CrowdmeshError)
        settings = self._settings
        shared = settings.weights, settings.detector, settings.pose, settings.depth_model, settings.ground_model
        return error.args[0] in {*map(str, shared), settings.device, "camera height", "pitch", "ground"}


def _reconstruct(settings: Settings, outputs: Sequence[str], job: _Job) -> tuple[str, dict[str, bytes]]:
    photo = None
    if job.source.photo:
        from crowdmesh.photo import open_photo

        photo = open_photo(job.source.photo)
    scene = solve_scene(photo, job.source.record, settings)
    return scene.summary(), encode_outputs(scene, outputs)
