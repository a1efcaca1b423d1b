"""Reconstructing many photos and videos into one output folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from crowdmesh.batch.fingerprints import digest, settings_digest
from crowdmesh.batch.jobs import attempt, run_jobs
from crowdmesh.batch.source import Source
from crowdmesh.batch.store import ResultStore
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export.batch import write_batch
from crowdmesh.pipeline.inputs import check_files, given_calibration
from crowdmesh.pipeline.outputs import FILES, Medium, choose_outputs
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.readers.boxes import as_region
from crowdmesh.readers.cameras import read_camera
from crowdmesh.readers.smpl import read_smpl

if TYPE_CHECKING:
    from crowdmesh.batch.videos import PartJob, Progress, VideoRun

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
        outputs: str | None,
        work: Callable[[Settings, Sequence[str], Sequence[Source]], list[Result | Exception]] = reconstruct_sources,
        work_settings: object = None,
        together: int = 1,
    ) -> None:
        """`work` does so many photos `together`. The `repr` of `work_settings` is whatever else decides a result."""
        media: set[Medium] = {source.medium for source in sources if not source.fault} or {"photo", "video"}
        self._outputs = {each: choose_outputs(outputs, settings.body, each, media) or ("scene",) for each in media}
        if settings.region is not None:
            settings = replace(settings, region=as_region(settings.region).tolist())
        self.sources, self._settings = sources, settings
        self._digests = {each: digest(settings_digest(settings, each), work_settings) for each in media}
        check_files(settings)  # A faulty file is named once, and not for each photo.
        if settings.body and "video" in media:
            read_smpl(Path(settings.body))
        self._ready = replace(settings, calibration=given_calibration(settings))
        self._work = partial(work, self._ready, self._outputs.get("photo", ()))
        self._together = together
        self._store = ResultStore(out, sources)

    def run(
        self, force: bool = False, ray_address: str | None = None, progress: Progress = lambda *_: None
    ) -> Iterator[Outcome]:
        """Yield one outcome for each source. Trouble that every source would meet is raised instead."""
        photos, videos, store = [], {}, self._store
        for index, source in enumerate(self.sources):
            try:
                if source.fault:
                    raise source.fault
                fingerprint = digest(self._digests[source.medium], source.fingerprint())
                outputs = self._outputs[source.medium]
                if source.medium == "video":
                    from crowdmesh.batch.videos import VideoRun  # Photos need not wait for its stages.

                    video = VideoRun(store, index, source, fingerprint, self._ready, outputs, force, progress)
                    if video.missing:
                        videos[index] = video
                        continue
                elif force or store.missing(index, fingerprint, [FILES[output] for output in outputs]):
                    photos.append(_Job(index, source, fingerprint))
                    continue
                yield Outcome(source, store.folder(index))
            except InputError as error:
                yield Outcome(source, store.folder(index), error=error)
        try:
            if photos or videos:
                yield from self._do(photos, videos, force, ray_address)
        finally:
            for video in videos.values():
                video.close()
        store.remove_superseded()

    def gather(self, always: bool) -> Iterator[Path | InputError]:
        """Write the tables and the index over all results in the output folder, from any run.

        They are made if there are several results or `always`, and those already there are brought up to date.
        """
        out, asked = self._store.out, {*chain(*self._outputs.values())}
        for output, name in _GATHERED.items():
            results = self._store.results(videos=output == "viewer")  # A video's table has other columns.
            wanted = output in asked and (always or len(results) > 1)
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

    def _do(
        self, photos: list[_Job], videos: dict[int, VideoRun], force: bool, ray_address: str | None
    ) -> Iterator[Outcome]:
        """Photos and the parts of videos are jobs alike. A video is finished here, when its last part is back."""

        def put(job: _Job, result: Result | Exception) -> str:
            if isinstance(result, Exception):
                raise result
            self._store.put(job.index, job.fingerprint, result[1], force)
            return result[0]

        groups = [photos[start : start + self._together] for start in range(0, len(photos), self._together)]
        with_outputs = bool(ray_address) and len(videos) > 1
        parts = chain.from_iterable(videos[index].jobs(with_outputs) for index in list(videos))
        jobs: Iterator[list[_Job] | PartJob] = chain(groups, parts)
        work = partial(_do_job, self._work, self._ready, {} if ray_address else videos)
        for job, result in run_jobs(work, jobs, ray_address):
            if isinstance(job, list):
                for photo, own in zip(
                    job, [result] * len(job) if isinstance(result, Exception) else result, strict=True
                ):
                    yield self._outcome(photo.index, partial(put, photo, own))
                continue
            if ray_address and job.frames:
                videos[job.index].advance(len(job.frames))
            if videos[job.index].take(job, result):
                outcome = self._outcome(job.index, videos[job.index].finish)
                videos.pop(job.index).close()
                yield outcome

    def _outcome(self, index: int, finish: Callable[[], str]) -> Outcome:
        try:
            summary = finish()
        except Exception as error:
            if self._stops_all(error):
                raise
            return Outcome(self.sources[index], self._store.folder(index), error=error)
        return Outcome(self.sources[index], self._store.folder(index), summary)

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


def _do_job(
    work: Callable[[list[Source]], list[Result | Exception]],
    settings: Settings,
    watching: Mapping[int, VideoRun],
    job: list[_Job] | PartJob,
) -> Any:
    if isinstance(job, list):
        return work([photo.source for photo in job])
    return job.run(settings, watching[job.index].advance if watching else bool)
