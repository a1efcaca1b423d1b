"""Bodies are recovered again once the lens and the ground are known."""

from collections import Counter

import numpy as np
import pytest
from placement.staging import CAMERA, scattered, stage

import crowdmesh
from crowdmesh.pipeline import stages
from crowdmesh.relation import recovery
from crowdmesh.relation.architecture import Network


@pytest.fixture(scope="module")
def crowd():
    return stage(*scattered(10, 5, 16), camera_height=7, pitch=35, activities="walk")


def keypoints_of(crowd):
    return crowd.observations.keypoints[:, :17] + np.random.default_rng(0).normal(0, 1, (len(crowd.truth), 17, 2))


@pytest.fixture
def passes(monkeypatch):
    """Gets the first pass's result, the ground that the second was told of, and the second's result."""
    seen, real = [], stages.recover_on_ground

    def watched(first, observations, camera, ground, *rest):
        seen.extend([first, ground, real(first, observations, camera, ground, *rest)])
        return seen[-1]

    monkeypatch.setattr(stages, "recover_on_ground", watched)
    return seen


def test_it_is_told_the_ground_and_keeps_the_cues_that_the_ground_came_from(crowd, passes):
    scene = crowdmesh.reconstruct(keypoints=keypoints_of(crowd), camera=CAMERA)
    first, told, second = passes
    assert (np.abs(told.clearance - crowd.ground.offset) < 0.4).all() and np.isfinite(told.clearance_std).all()
    before, after = (np.linalg.norm(each.cues.up - crowd.ground.normal, axis=1).mean() for each in (first, second))
    assert after < before / 2
    for name in vars(first.cues).keys() - {"up"}:
        np.testing.assert_array_equal(getattr(second.cues, name), getattr(first.cues, name))
    np.testing.assert_array_equal(scene.bodies.pose[:, 1:], second.bodies.pose[:, 1:])


def test_on_stands_it_is_told_nobodys_level(passes):
    seats = [(0.9 * column, 12 + 0.75 * row, 0.45 * row) for row in range(8) for column in range(-4, 5)]
    stands = stage(seats, scattered(72)[1], pitch=-2)
    crowdmesh.reconstruct(keypoints=keypoints_of(stands), camera=CAMERA, pitch=-2)
    assert np.isinf(passes[1].clearance_std).all() and np.isfinite(passes[1].up_std).all()


def test_it_fits_the_bodies_through_the_lens_that_was_found(crowd, monkeypatch):
    def reprojection_error():
        scene = crowdmesh.reconstruct(keypoints=keypoints_of(crowd), camera=too_long)
        assert scene.camera.source == "estimated"
        misses = scene.camera.project(scene.bodies.keypoints()) - scene.observations.keypoints
        return np.linalg.norm(misses[:, :17], axis=-1).mean()

    too_long = crowdmesh.Camera.centred(1600, 1200, 3000, "assumed", 0.6)
    twice = reprojection_error()
    monkeypatch.setattr(Network, "heeds_ground", False)
    assert twice < reprojection_error()


@pytest.mark.parametrize(("ground", "runs"), [("people", 2), ("none", 1)])
def test_only_the_network_and_the_fit_run_again(crowd, monkeypatch, ground, runs):
    calls = Counter()

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.update([name]) or real(*a, **k))

    for name in ("predict", "view_people", "nearest_neighbours"):
        count(recovery, name)
    count(stages, "calibrate")
    crowdmesh.reconstruct(keypoints=keypoints_of(crowd), camera=CAMERA, ground=ground)
    assert calls == {"predict": runs, "view_people": 1, "nearest_neighbours": 1, "calibrate": 1}
