"""A calibration's covariance, and pooling and reusing it."""

from dataclasses import replace

import numpy as np
import pytest
from placement.staging import CAMERA, scattered, stage

from crowdmesh.calibration import calibrate
from crowdmesh.geometry.planes import tilt_from_up
from crowdmesh.likelihood import People, people_from_bodies
from crowdmesh.placement import place_mannequins

UNCERTAIN = replace(CAMERA, source="assumed", focal_log_std=0.3)


def frame(seed, count=3):
    rng = np.random.default_rng(seed)
    spots = scattered(count, *rng.uniform((6, 15), (10, 28)), seed)[0]
    return stage(spots, rng.normal(1.72, 0.09, count), camera_height=5, pitch=22, noise=1, seed=seed)


def people_in(scene):
    return people_from_bodies(scene.bodies, scene.cues, scene.observations, CAMERA)


def misses(calibration):
    """Of pitch, roll, log focal length and log camera height."""
    found = [*tilt_from_up(calibration.ground.normal), np.log(calibration.camera.fx), np.log(calibration.ground.offset)]
    return np.array(found) - [np.radians(22), 0, np.log(CAMERA.fx), np.log(5)]


def test_the_covariance_tells_the_errors():
    calibrations = [calibrate(people_in(frame(seed, 8)), UNCERTAIN) for seed in range(12)]
    scores = np.array([misses(each) / np.sqrt(np.diag(each.covariance)) for each in calibrations])
    assert np.mean(np.abs(scores) < 2) > 0.9
    assert (scores.std(axis=0) > 0.3).all()


def test_pooled_frames_calibrate_better_than_single_ones():
    frames = [people_in(frame(seed)) for seed in range(12)]
    singles, pooled = [calibrate(each, UNCERTAIN) for each in frames], calibrate(People.concatenate(frames), UNCERTAIN)
    assert np.linalg.norm(misses(pooled)) < 0.7 * np.mean([np.linalg.norm(misses(each)) for each in singles])
    assert all((np.diag(pooled.covariance) < np.diag(each.covariance)).all() for each in singles)


def test_a_reused_calibration_tells_a_lone_child_from_a_far_adult():
    calibration = calibrate(people_in(frame(0, 20)), CAMERA)
    child = stage([(1, 12)], [1.15], camera_height=5, pitch=22)
    assert child.place().bodies.height[0] > 1.5
    assert place_mannequins(child.bodies, people_in(child), calibration).bodies.height[0] == pytest.approx(
        1.15, abs=0.08
    )
