from functools import cache

import numpy as np
import pytest

from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.simulation.gait import GRAVITY, Actor
from crowdmesh.simulation.routes import ACTIONS, STAY_SECONDS, random_route

FPS = 60
TIMES = np.arange(-3 * FPS, 10 * FPS) / FPS
HEIGHTS = 1.5, 1.72, 1.95


@cache
def acted(action, height=1.72, jump_height=0.4):
    rng = np.random.default_rng(round(100 * height))
    route = random_route(action, np.array([3.0, -2]), 1.0, height, 0.0, TIMES[[0, -1]], rng)
    shape = mannequin().typical_shape(np.array([height]))[0] + rng.normal(0, 0.3, mannequin().shape_size)
    return Actor(route, height, shape, jump_height).act(TIMES)


def speeds(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=-1) * FPS


def falling(bodies, airborne):
    return np.diff(bodies.pelvis[:, 2], 2)[airborne[:-2] & airborne[2:]] * -(FPS**2)


@pytest.mark.parametrize("height", HEIGHTS)
@pytest.mark.parametrize("action", ACTIONS)
def test_planted_feet_are_still_and_the_body_rests_on_the_ground(action, height):
    bodies, planted, airborne = acted(action, height)
    moves, stays = speeds(bodies.keypoints()), planted[1:] & planted[:-1]
    assert stays.mean() > 0.05
    assert max(moves[:, keypoint_pair(part)][stays].max() for part in ("heel", "toe")) < 1e-4
    assert moves[:, keypoint_pair("ankle")][stays].max() < (0.15 if action == "run" else 0.07)
    lowest = bodies.outline()[..., 2].min(axis=1)
    assert lowest.min() > -0.008 and lowest[~airborne].max() < 0.008
    assert airborne.any() == (action in ("run", "jump"))
    assert moves.max() < 10
    joints = articulation(mannequin())
    angles = joints.angles(bodies.pose)
    np.testing.assert_allclose(joints.rotation_vectors(joints.limited(angles))[:, 1:], bodies.pose[:, 1:], atol=1e-9)


@pytest.mark.parametrize("height", HEIGHTS)
def test_a_walker_lands_on_the_heel_leaves_by_the_toes_and_swings_the_opposite_arm(height):
    bodies, planted, _ = acted("walk", height)
    keypoints, change = bodies.keypoints(), np.diff(planted.astype(int), axis=0)
    heel, toe, wrist = (keypoints[:, keypoint_pair(part)] for part in ("heel", "toe", "wrist"))
    pitch = (heel - toe)[..., 2] - (heel - toe)[..., 2][planted].mean()
    assert (pitch[:-4][change[3:] > 0] < -0.01).all() and (pitch[9:][change[:-8] < 0] > 0.01).all()
    ahead = np.gradient(bodies.pelvis, axis=0)
    assert np.corrcoef(*(np.vecdot(part[:, 0] - part[:, 1], ahead) for part in (heel, wrist)))[0, 1] < -0.8
    assert 0.8 < speeds(bodies.pelvis[:, :2]).mean() < 1.8
    assert 0.02 < np.ptp(bodies.pelvis[:, 2]) < 0.07


@pytest.mark.parametrize("jump_height", [0.1, 0.4, 0.7])
def test_a_jump_is_ballistic_and_as_high_as_asked(jump_height):
    bodies, planted, airborne = acted("jump", jump_height=jump_height)
    assert bodies.outline()[TIMES == 0, :, 2].min() == pytest.approx(jump_height, abs=0.005)
    np.testing.assert_allclose(falling(bodies, airborne), GRAVITY, rtol=1e-6)
    assert airborne[abs(TIMES) < 2].sum() / FPS == pytest.approx(np.sqrt(8 * jump_height / GRAVITY), abs=2 / FPS)
    assert not planted[airborne].any()
    for side in (-1, 1):
        assert bodies.pelvis[abs(TIMES - side) < 1, 2].min() < bodies.pelvis[TIMES == 2, 2] - 0.15


@pytest.mark.parametrize("height", HEIGHTS)
def test_a_runner_falls_freely_between_steps(height):
    bodies, _, airborne = acted("run", height)
    assert 0.2 < airborne.mean() < 0.5
    np.testing.assert_allclose(falling(bodies, airborne), GRAVITY, atol=2)


def test_someone_who_stands_does_not_drift_and_then_walks_off():
    bodies, planted, _ = acted("stand")
    standing = TIMES < STAY_SECONDS - 2
    assert planted[standing].all() and np.ptp(bodies.pelvis[standing], axis=0).max() < 1e-9
    assert speeds(bodies.pelvis)[-FPS:].mean() > 0.8


@pytest.mark.parametrize(("action", "least_speed"), [("wave", 1.2), ("punch", 3)])
def test_gestures_are_quick_and_leave_the_feet_alone(action, least_speed):
    bodies, planted, _ = acted(action)
    during = abs(TIMES) < 0.5
    assert speeds(bodies.keypoints()[during])[:, keypoint_pair("wrist")].max() > least_speed
    assert planted[during].all()
