"""Running many independent jobs, in this process or on a Ray cluster."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from crowdmesh.errors import CrowdmeshError, InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

_RETRIES = 3
_CONNECT_SECONDS = 10
_QUEUED_PER_CORE = 2


def run_jobs(
    work: Callable[[Job], Result], jobs: Iterable[Job], ray_address: str | None = None
) -> Iterator[tuple[Job, Result | Exception]]:
    """Yield each job with its result, or with the error that it raised, as it finishes.

    Jobs are drawn only a little ahead of their turn. On Ray, `work`, the jobs and the results are pickled, a job whose
    worker dies runs again, and a file that a job reads must have the same path on every machine.
    """
    if ray_address is None:
        return ((job, attempt(work, job)) for job in jobs)
    return _on_ray(work, iter(jobs), ray_address)


def attempt(work: Callable[[Job], Result], job: Job) -> Result | Exception:
    try:
        return work(job)
    except Exception as error:
        return error


def _attempt_in(folder: Path, work: Callable[[Job], Result], job: Job) -> tuple[Result | Exception]:
    with suppress(OSError):  # Only relative paths need the folder, and they then fail by name.
        os.chdir(folder)
    outcome = attempt(work, job)
    if isinstance(outcome, Exception):
        try:
            pickle.loads(pickle.dumps(outcome))
        except Exception:  # Ray would report its failure to send the error, and not the error.
            outcome = RuntimeError(_described(outcome))
    return (outcome,)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _check_reachable(address: str) -> None:
    """Ray takes minutes to give up on an address, and for some it starts a cluster that reaches out to the network."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("that is not HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _on_ray(
    work: Callable[[Job], Result], jobs: Iterator[Job], address: str
) -> Iterator[tuple[Job, Result | Exception]]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        cause = "in the checkout, pip install '.[ray]'" if error.name == "ray" else _described(error)
        raise CrowdmeshError(f"a cluster needs the ray extra: {cause}") from error

    ours = not ray.is_initialized()
    if ours:
        try:
            _check_reachable(address)
        except (OSError, ValueError) as error:
            advice = "give the HOST:PORT of a running one, or auto"
            raise InputError(address, f"no Ray cluster answers there ({error}); {advice}") from error
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            raise InputError(address, f"cannot join a Ray cluster: {_described(error)}") from error
    running: dict[Any, Job] = {}
    try:
        remote: Any = ray.remote(max_retries=_RETRIES)(_attempt_in)
        while True:
            room = _QUEUED_PER_CORE * max(int(ray.cluster_resources().get("CPU", 0)), 1) - len(running)
            running |= {remote.remote(Path.cwd(), work, job): job for job in islice(jobs, max(room, 0))}
            if not running:
                return
            (finished,), _ = ray.wait(list(running))
            try:
                (outcome,) = ray.get(finished)
            except ray.exceptions.RayTaskError as error:  # A job's own errors come back as values.
                raise CrowdmeshError(f"a worker cannot run crowdmesh: {_described(error.cause)}") from error
            except ray.exceptions.RayError as error:
                outcome = error
            yield running.pop(finished), outcome
    finally:
        with suppress(Exception):  # With the cluster gone this fails too, and would hide why.
            for unfinished in running:
                ray.cancel(unfinished)
        if ours:
            ray.shutdown()
