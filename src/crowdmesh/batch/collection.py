"""Reconstructing many photos into one output folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from crowdmesh.batch.fingerprints import digest, settings_digest
from crowdmesh.batch.jobs import attempt, run_jobs
from crowdmesh.batch.source import Source
from crowdmesh.batch.store import ResultStore
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export.batch import write_batch
from crowdmesh.pipeline.inputs import constraints, given_calibration
from crowdmesh.pipeline.outputs import FILES
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.readers.boxes import as_region
from crowdmesh.readers.cameras import read_camera

Result: TypeAlias = tuple[str, dict[str, bytes]]
"""A line that sums it up, and the content of each file."""

_GATHERED = {"csv": "people.csv", "coco": "coco.json", "viewer": "index.html"}
_SHARED_SETTINGS = ("camera", "camera height", "pitch", "ground", "weights")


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


def reconstruct_sources(
    settings: Settings, outputs: Sequence[str], sources: Sequence[Source]
) -> list[Result | Exception]:
    def reconstruct(source: Source) -> Result:
        scene = solve_scene(source.open(), source.record, settings)
        return scene.summary(), scene.encode(outputs, settings.body)

    return [attempt(reconstruct, source) for source in sources]


class Collection:
    def __init__(
        self,
        sources: Sequence[Source],
        out: Path,
        settings: Settings,
        outputs: Sequence[str],
        work: Callable[[Settings, Sequence[str], Sequence[Source]], list[Result | Exception]] = reconstruct_sources,
        work_settings: object = None,
        together: int = 1,
    ) -> None:
        """`work` does so many photos `together`. The `repr` of `work_settings` is whatever else decides a result."""
        settings.require_one_photo(len(sources))
        if settings.region is not None:
            settings = replace(settings, region=as_region(settings.region).tolist())
        self._sources, self._settings, self._outputs = sources, settings, outputs
        self._settings_digest = digest(settings_digest(settings), work_settings)
        constraints(settings)  # A faulty file is named once, and not for each photo.
        settings = replace(settings, calibration=given_calibration(settings))
        self._work = partial(_do, partial(work, settings, outputs))
        self._together = together
        self._store = ResultStore(out, sources)

    def __len__(self) -> int:
        return len(self._sources)

    def run(self, force: bool = False, ray_address: str | None = None) -> Iterator[Outcome]:
        """Yield one outcome for each source. Trouble that every photo would meet is raised instead."""
        jobs = []
        for index, source in enumerate(self._sources):
            try:
                if source.fault:
                    raise source.fault
                fingerprint = digest(self._settings_digest, source.fingerprint())
                names = [FILES[output] for output in self._outputs]
                if force or not self._store.is_finished(index, fingerprint, names):
                    jobs.append(_Job(index, source, fingerprint))
                else:
                    yield Outcome(source, self._store.folder(index))
            except InputError as error:
                yield Outcome(source, self._store.folder(index), error=error)

        for job, result in self._results(jobs, ray_address if jobs else None):
            try:
                if isinstance(result, Exception):
                    raise result
                self._store.put(job.index, job.fingerprint, result[1], force)
            except Exception as error:
                if self._stops_all(error):
                    raise
                yield Outcome(job.source, self._store.folder(job.index), error=error)
            else:
                yield Outcome(job.source, self._store.folder(job.index), result[0])
        self._store.remove_superseded()

    def gather(self, always: bool) -> Iterator[Path | InputError]:
        """Write the tables and the index over all results in the output folder, from any run.

        They are made if there are several results or `always`, and those already there are brought up to date.
        """
        out, results = self._store.out, self._store.results()
        for output, name in _GATHERED.items():
            wanted = output in self._outputs and (always or len(results) > 1)
            if results and (wanted or (out / name).exists()):
                folders = [folder for folder in results if output == "viewer" or (folder / FILES[output]).exists()]
                try:
                    # `crowdmesh view` rewrites the index too, and nobody keeps work in it.
                    with nullcontext() if output == "viewer" else self._store.rewriting(name):
                        written = write_batch(out, folders, [output])
                    yield from written
                except InputError as error:
                    if wanted or error.args[0] != str(out / name):
                        yield error

    def _results(self, jobs: list[_Job], ray_address: str | None) -> Iterator[tuple[_Job, Result | Exception]]:
        parts = [jobs[start : start + self._together] for start in range(0, len(jobs), self._together)]
        for part, results in run_jobs(self._work, parts, ray_address):
            yield from zip(part, [results] * len(part) if isinstance(results, Exception) else results, strict=True)

    def _stops_all(self, error: Exception) -> bool:
        if not isinstance(error, InputError):
            return isinstance(error, CrowdmeshError)
        settings = self._settings
        if error.args[0] == str(settings.camera):
            try:
                read_camera(error.args[0])
            except InputError as with_no_photo:
                return with_no_photo.args == error.args
        models = settings.weights, settings.detector, settings.pose, settings.depth_model, settings.ground_model
        names = [str(name) for name in (*models, settings.body, settings.device, *_SHARED_SETTINGS) if name]
        return error.args[0] in names or Path(error.args[0]) in [Path(name).expanduser().resolve() for name in names]


def _do(work: Callable[[list[Source]], list[Result | Exception]], jobs: list[_Job]) -> list[Result | Exception]:
    return work([job.source for job in jobs])
