import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import files_under, write_keypoints
from ray_cluster import cluster  # noqa: F401

import crowdmesh
from crowdmesh.batch import collection
from crowdmesh.batch.jobs import run_jobs
from crowdmesh.errors import CrowdmeshError, InputError


@pytest.mark.parametrize("on_ray", [False, True])
def test_each_job_comes_back_with_its_result_or_its_error(request, on_ray):
    def work(number):
        if number == 3:
            raise InputError("three", "is odd")
        return number**2

    results = dict(run_jobs(work, range(7), request.getfixturevalue("cluster") if on_ray else None))
    error = results.pop(3)
    assert (type(error), str(error)) == (InputError, "three: is odd")
    assert results == {number: number**2 for number in (0, 1, 2, 4, 5, 6)}


def test_rays_reason_for_refusing_to_join_is_shown(monkeypatch):
    def init(*_, **__):
        raise RuntimeError("Version mismatch:\n the cluster has Ray 2.9")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=bool, init=init))
    with pytest.raises(InputError, match=r"Version mismatch: the cluster has Ray 2\.9"):
        list(run_jobs(abs, [1], "auto"))


def test_a_workers_own_trouble_is_shown(cluster):  # noqa: F811
    class Unsendable(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    class Missing:
        def __reduce__(self):
            return __import__, ("a_package_that_workers_lack",)

    def work(_):
        raise Unsendable("this", "that")

    ((_, error),) = run_jobs(work, [0], cluster)
    assert "Unsendable: this and that" in str(error)
    with pytest.raises(CrowdmeshError, match=r"a worker cannot run .*a_package_that_workers_lack"):
        list(run_jobs(abs, [Missing()], cluster))


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(command, cluster, monkeypatch):  # noqa: F811
    line = "reconstruct --outputs scene,csv --keypoints k.json -o"
    write_keypoints("k.json", ["a.jpg", "b.jpg", "a.png", "c.jpg"])
    command(line, "here").succeeded()

    def dying_once(work, settings, watching, jobs):
        if jobs[0].index == 2 and not Path("killed").exists():
            Path("killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return work([job.source for job in jobs])

    monkeypatch.setattr(collection, "_do_job", dying_once)
    command(line, "there", "--ray", cluster).succeeded()
    assert int(Path("killed").read_text()) != os.getpid()
    assert files_under("there").keys() == files_under("here").keys()
    for folder in ("a", "b", "a-2", "c"):
        here, there = (crowdmesh.load(Path(out, folder)) for out in ("here", "there"))
        assert there.image == here.image
        # A worker has one thread, and sums in another order.
        np.testing.assert_allclose(there.bodies.vertices(), here.bodies.vertices(), atol=1e-5)
