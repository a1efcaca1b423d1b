"""Another estimator's bodies."""

from dataclasses import replace

import numpy as np
import pytest
from placement.staging import CAMERA, foreign, scattered, stage, supports

from crowdmesh.placement import Known, place_joints


def family():
    spots, heights = scattered(7)
    heights[3] = 1.1
    return stage(spots, heights, camera_height=2, pitch=8)


@pytest.mark.parametrize(("order", "vertices"), [("coco", False), ("smpl", False), ("smpl", True)])
def test_bodies_are_only_rescaled_and_stand_on_one_ground(order, vertices):
    scene = family()
    given = foreign(scene.bodies, order, vertices)
    placed = place_joints(given, CAMERA)
    scale = placed.bodies.pelvis[:, 2] / given.pelvis[:, 2]
    assert placed.bodies.joints == pytest.approx(given.joints * scale[:, None, None])
    assert scale * 1.7 == pytest.approx(scene.truth.height, rel=0.07)
    assert scene.tilt_error(placed) < 1.5
    assert set(supports(placed)) == {"ground"}
    if vertices:
        assert placed.ground.elevation(placed.bodies.vertices).min(axis=1) == pytest.approx(0, abs=0.04)


def test_keypoints_repair_translations():
    scene = family()
    right = foreign(scene.bodies)
    keypoints = np.dstack([CAMERA.project(right.joints), np.ones((7, 17))])
    keypoints[0] = 0
    shifted = right.moved(np.ones(7), right.pelvis + np.outer(np.arange(7), (0.2, -0.1, 0.5)))
    placed = place_joints(replace(shifted, keypoints=keypoints), CAMERA)
    assert placed.bodies.joints == pytest.approx(place_joints(right, CAMERA).bodies.joints, abs=0.02)


def test_a_new_lens_keeps_joints_on_their_pixels():
    given = foreign(family().bodies, vertices=True)
    placed = place_joints(given, replace(CAMERA, fx=2000, fy=2000), fitted_camera=CAMERA)
    assert np.abs(placed.camera.project(placed.bodies.joints) - CAMERA.project(given.joints)).mean() < 3
    assert placed.bodies.vertices.mean(axis=1) == pytest.approx(placed.bodies.pelvis, abs=0.4)


def test_a_known_height_is_kept():
    placed = place_joints(foreign(family().bodies), CAMERA, known=Known({0: 1.6}))
    assert placed.bodies.height[0] == pytest.approx(1.6, abs=0.01)


def test_feet_out_of_frame_are_unseen():
    assert supports(place_joints(foreign(stage([(0, 1.5)], [1.7]).bodies), CAMERA)) == ["unseen"]


def test_nobody():
    given = foreign(family().bodies[:0], vertices=True)
    assert len(place_joints(given, CAMERA).bodies) == 0
