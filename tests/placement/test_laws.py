"""What must hold in any scene, however odd."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from placement.staging import CAMERA, scattered, stage

from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.likelihood import People
from crowdmesh.likelihood.unit_bodies import UnitBodies, lowest_point
from crowdmesh.placement import Known
from crowdmesh.scene.calibration import LOG_SLOPE_START, UNKNOWNS

UNCERTAIN = replace(CAMERA, source="assumed", focal_log_std=0.5)


@pytest.mark.parametrize("count", [2, 9, 70])
def test_the_order_of_people_changes_nothing(count):
    scene = stage(*scattered(count), noise=1)
    order = np.random.default_rng(1).permutation(count)[::-1]
    placed, shuffled = scene.place(camera=UNCERTAIN), scene.among(order).place(camera=UNCERTAIN)
    assert shuffled.bodies.pelvis == pytest.approx(placed.bodies.pelvis[order], abs=1e-5)
    assert shuffled.places.distance_std == pytest.approx(placed.places.distance_std[order], abs=1e-5)
    assert (shuffled.places.support == placed.places.support[order]).all()


def test_the_starting_heights_change_nothing():
    scene = stage(*scattered(6), noise=1)
    factor = np.linspace(0.5, 3, 6)
    bodies = replace(scene.bodies, height=scene.bodies.height * factor, pelvis=scene.bodies.pelvis * factor[:, None])
    assert replace(scene, bodies=bodies).place().bodies.pelvis == pytest.approx(scene.place().bodies.pelvis, abs=1e-5)


def test_the_photos_resolution_changes_little():
    small, large = (stage(*scattered(6), camera=camera, noise=1) for camera in (CAMERA, CAMERA.resized(6400, 4800)))
    assert small.place().bodies.pelvis == pytest.approx(large.place().bodies.pelvis, abs=0.03)


@pytest.mark.parametrize("use_ground", [True, False])
def test_nobody_is_a_valid_scene(use_ground):
    placed = stage(*scattered(2)).among(np.arange(0)).place(camera=UNCERTAIN, use_ground=use_ground)
    assert len(placed.bodies) == len(placed.places) == 0
    assert placed.ground is None
    assert placed.camera.source == "assumed"


def test_a_large_crowd_is_placed_from_a_sample():
    spots = [(1.1 * column, 30 + 1.1 * row) for row in range(30) for column in range(-15, 15)]
    scene = stage(spots, scattered(len(spots))[1], camera_height=20, pitch=22, noise=1)
    assert np.median(scene.errors(scene.place())) < 0.02


@pytest.mark.parametrize("sloped", [False, True])
def test_the_gradient_is_that_of_the_cost(sloped):
    spots, heights = scattered(6)
    scene = stage([*spots, (0, 9, 0.6)], [*heights, 1.2], noise=1)
    points, sole = scene.bodies.keypoints() / 1.7, lowest_point(scene.bodies.outline(), scene.cues.up) / 1.7
    hidden = np.linspace(0, 1, 7)
    seen, left = scene.observations.confidence, 0 * sole
    bodies = UnitBodies(points, seen, sole, points[:, :2], points[:, 0], hidden, 0 * hidden, scene.cues, seen, left)
    objective = Objective(People.of(bodies, CAMERA.fx, Known({0: 1.8}), straightened=True), ())
    priors = ScenePriors.of(UNCERTAIN, Known())
    priors = priors[priors.sloped == sloped][:1].with_platforms()
    at, nudges = priors.mean + 0.3 * priors.std, 1e-7 * np.eye(UNKNOWNS)
    at[:, LOG_SLOPE_START] = np.log(8) if sloped else at[:, LOG_SLOPE_START]
    ahead, behind = (objective.cost(at + sign * nudges, priors[np.zeros(UNKNOWNS, int)]) for sign in (1, -1))
    assert objective.quadratic(at, priors).gradient[0] == pytest.approx((ahead - behind) / 2e-7, rel=1e-3, abs=1e-3)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    count=st.sampled_from([1, 2, 3, 12]),
    layout=st.sampled_from(["one spot", "along the axis", "in a row", "anywhere"]),
    distance=st.sampled_from([0.3, 3.0, 40.0, 3000.0]),
    std=st.sampled_from([0.0, 0.03, 50.0]),
    confidence=st.sampled_from([0.0, 1.0]),
    up=st.sampled_from([(0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1), (1, 0, 0)]),
    contact=st.sampled_from([0.0, 1.0]),
    child_log_odds=st.sampled_from([-1e3, 0.0, 1e3]),
    camera=st.sampled_from([CAMERA, UNCERTAIN]),
    known=st.sampled_from([Known(), Known({0: 0.5}), Known(camera_height=500, pitch_degrees=-90)]),
    use_ground=st.booleans(),
)
def test_degenerate_scenes_give_sound_numbers(
    count, layout, distance, std, confidence, up, contact, child_log_odds, camera, known, use_ground
):
    scene = stage(*scattered(count)).with_cues(
        slice(None), up=up, up_std=std, sole_std=std, size_std=std, contact=contact, child_log_odds=child_log_odds
    )
    spread = {"one spot": (0, 0, 0), "along the axis": (0, 0, 1), "in a row": (1, 0, 0), "anywhere": (1, 1, 1)}[layout]
    pelvis = distance * (np.random.default_rng(count).uniform(-0.6, 0.6, (count, 3)) * spread + np.eye(3)[2])
    seen = replace(scene.observations, confidence=np.full_like(scene.observations.confidence, confidence))
    scene = replace(scene, bodies=replace(scene.bodies, pelvis=pelvis), observations=seen)
    with patch("crowdmesh.calibration.calibrating.check_constraints"):  # The solver must bear even what is refused.
        placed = scene.place(camera=camera, known=known, use_ground=use_ground)
    for values in (placed.bodies.keypoints(), placed.places.position, placed.places.distance_std, placed.camera.fx):
        assert np.isfinite(values).all()
    assert (placed.places.distance_std > 0).all() and (placed.places.height_std > 0).all()
    assert ((placed.bodies.height > 0.35) & (placed.bodies.height < 2.5)).all()
    assert (placed.bodies.pelvis[:, 2] > 0).all()
