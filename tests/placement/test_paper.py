"""The paper's method and its baselines."""

from dataclasses import replace

import numpy as np
import pytest
from placement.staging import CAMERA, foreign, scattered, stage

from crowdmesh.placement import paper, place_joints


def family():
    spots, heights = scattered(5, 4, 8)
    heights[0], heights[3] = 1.7, 1.2
    return stage(spots, heights, camera_height=2, pitch=10)


def scales(scene, bodies):
    return bodies.pelvis[:, 2] / scene.truth.pelvis[:, 2]


def test_the_plane_tells_a_child_from_a_far_adult():
    scene = family()
    given = foreign(scene.bodies)
    assert scales(scene, given)[3] > 1.4
    assert scales(scene, paper.place_on_plane(given, CAMERA, scene.ground.normal)) == pytest.approx(1, abs=0.06)


def test_each_ablation_meets_its_own_term_alone():
    scene = family()
    given, up = foreign(scene.bodies), scene.ground.normal
    unmoved, grounded = (paper.place_on_plane(given, CAMERA, up, terms) for terms in ("reprojection", "plane"))
    assert unmoved.pelvis == pytest.approx(given.pelvis, rel=0.03, abs=0.03)
    assert np.ptp(grounded.named("left_ankle", "right_ankle") @ up) < 0.06
    assert np.abs(CAMERA.project(grounded.joints) - CAMERA.project(given.joints))[3].mean() > 20


def test_the_reference_person_is_the_one_who_fits_best():
    scene = family()
    given, up = foreign(scene.bodies), scene.ground.normal
    keypoints = np.dstack([CAMERA.project(given.joints) + np.array([3, 2, 3, 1, 3])[:, None, None], np.ones((5, 17))])
    keypoints[4] = 0
    loss = paper.Loss.of(replace(given, keypoints=keypoints), CAMERA, up, "both", 1)
    assert loss.plane.elevation(given.named("left_ankle", "right_ankle")[3]).min() == pytest.approx(0, abs=1e-9)


def test_the_paper_drags_a_jumper_down_and_we_do_not():
    spots, heights = scattered(8, 4, 9)
    spots[4].append(0.6)
    scene = stage(spots, heights, camera_height=2, pitch=10)
    given = foreign(scene.bodies)
    dragged = paper.place_on_plane(given, CAMERA, scene.ground.normal)
    assert np.ptp(dragged.named("left_ankle", "right_ankle") @ scene.ground.normal) < 0.06
    assert np.abs(CAMERA.project(dragged.joints) - CAMERA.project(given.joints)).mean() < 1
    assert scales(scene, dragged)[4] == pytest.approx(2 / (2 - 0.6), abs=0.06)
    assert scales(scene, place_joints(given, CAMERA).bodies)[4] == pytest.approx(1, abs=0.06)


def test_the_gradient_is_that_of_the_loss():
    scene = family()
    given = foreign(scene.bodies)
    loss = paper.Loss.of(given, CAMERA, scene.ground.normal, "both", 30)
    at = np.column_stack([given.pelvis, np.ones(5)]) + np.random.default_rng(0).normal(0, 0.05, (5, 4))
    nudges = 1e-6 * np.eye(20).reshape(20, 5, 4)
    numeric = [(loss(at + nudge) - loss(at - nudge)) / 2e-6 for nudge in nudges]
    assert loss.gradient(at).ravel() == pytest.approx(numeric, rel=1e-4, abs=1e-3)


def test_the_mask_baseline_holds_people_at_their_masks_mean_depth():
    given = foreign(family().bodies)
    instances = np.array([[0, 0, 1, 2], [3, 3, 3, -1]])
    depth = np.array([[3.0, 5, 6, 2], [7, np.nan, 9, 100]])
    placed = paper.place_at_mask_depth(given, CAMERA, depth, instances)
    assert placed.pelvis[:, 2] == pytest.approx([4, 6, 2, 8, given.pelvis[4, 2]])
    assert np.abs(CAMERA.project(placed.joints) - CAMERA.project(given.joints)).mean() < 1


def test_nobody():
    assert len(paper.place_on_plane(foreign(family().bodies[:0]), CAMERA, np.array([0, -1.0, 0]))) == 0
