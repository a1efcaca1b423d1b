from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from placement.staging import scattered, stage

from crowdmesh.calibration.depth import depth_cue
from crowdmesh.calibration.scene_cues import Candidates
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.perception.depth import DepthMap
from crowdmesh.simulation.pictures import paint_crowd

CAMERA = Camera.centred(320, 240, 260)
VIEWS = {"level": (1.5, 4, 2, 4, 14), "raised": (6, 28, -5, 8, 18), "steep": (11, 65, 10, 2.5, 8)}
ROW = [(-1.5, 6), (0, 6), (1.5, 6)]


def ground_normal(*arguments):
    return depth_cue(*arguments).normal


def painted(scene, seed=0):
    return paint_crowd(scene.truth, scene.ground, scene.camera, np.random.default_rng(seed))


@cache
def square(name, camera=CAMERA):
    height, pitch, roll, near, far = VIEWS[name]
    scene = stage(*scattered(10, near, far), camera_height=height, pitch=pitch, roll=roll, camera=camera)
    return scene, painted(scene)


def as_a_model_gives(depth, kind, noise=0.02, seed=0):
    """With smooth errors and speckle, and with a wrong scale and shift where the kind has them."""
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.normal(size=(6, 8)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    depth = depth * np.exp(noise * (smooth + rng.normal(size=depth.shape) / 2))
    return DepthMap.of({"metres": 1.25 * depth, "scaled": 300 * depth, "inverse": 70 / depth - 9}[kind], kind)


def degrees_between(a, b):
    return np.degrees(np.arccos(min(a @ b, 1)))


def cost(cue, up, focal_px, camera_height):
    return 0.5 * np.sum(cue(Candidates(up, np.asarray(focal_px), np.asarray(camera_height))) ** 2, axis=-1)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize(("kind", "noise", "degrees"), [("scaled", 0, 0.01), ("metres", 0.02, 2), ("inverse", 0, 1)])
def test_the_ground_is_found(view, masked, kind, noise, degrees):
    scene, picture = square(view)
    depth_map, mask = as_a_model_gives(picture.depth, kind, noise), picture.ground if masked else None
    normal = ground_normal(depth_map, mask, CAMERA, scene.truth, picture.boxes)
    assert degrees_between(normal, scene.ground.normal) < (degrees if view != "steep" else 3 * degrees)


def test_the_scale_and_shift_of_inverse_depth_and_the_order_of_people_change_nothing():
    scene, picture = square("raised")
    inverse, rows = as_a_model_gives(picture.depth, "inverse").inverse, np.arange(10)[::-1]
    first = ground_normal(DepthMap.of(inverse, "inverse"), None, CAMERA, scene.bodies, picture.boxes)
    other = DepthMap.of(inverse / 50 + 3, "inverse")
    second = ground_normal(other, None, CAMERA, scene.bodies[rows], picture.boxes[rows])
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_mask_that_takes_in_walls_and_a_map_with_holes_at_another_size():
    scene, picture = square("level")
    depth = np.where(np.random.default_rng(0).random(picture.depth.shape) < 0.5, picture.depth, 0)
    mask = np.broadcast_to(np.arange(60)[:, None] > 17, (60, 80))
    assert 0.3 < 1 - picture.ground[72:].mean() < 0.5
    normal = ground_normal(
        DepthMap.of(depth.repeat(2, 0).repeat(2, 1), "metres"), mask, CAMERA, scene.bodies, picture.boxes
    )
    assert degrees_between(normal, scene.ground.normal) < 0.2


def test_distortion_is_honoured():
    camera = replace(CAMERA, cx=150, dist=(-0.2, 0.05))
    scene, picture = square("raised", camera)
    normal = ground_normal(DepthMap.of(picture.depth, "metres"), picture.ground, camera, scene.bodies, picture.boxes)
    assert degrees_between(normal, scene.ground.normal) < 0.05


@pytest.mark.parametrize("kind", ["metres", "inverse"])
@pytest.mark.parametrize("zoom", [0.6, 1.7])
def test_the_true_view_costs_nothing_whatever_lens_was_assumed(kind, zoom):
    scene, picture = square("raised")
    bodies = replace(scene.truth, pelvis=scene.truth.pelvis * (1, 1, zoom))
    depth_map = DepthMap.of(picture.depth if kind == "metres" else 5 / picture.depth + 2, kind)
    cue = depth_cue(depth_map, picture.ground, Camera.centred(320, 240, 260 * zoom), bodies, picture.boxes)
    assert cost(cue, scene.ground.normal, 260, 6) < 0.1
    assert cost(cue, scene.ground.normal, 260 * zoom, 6) > 2


def test_people_in_a_row_give_roll_but_leave_pitch_uncertain():
    scene = stage(ROW, [1.7] * 3, camera=CAMERA, pitch=8)
    picture = painted(scene)
    cue = depth_cue(as_a_model_gives(picture.depth, "inverse"), picture.ground, CAMERA, scene.bodies, picture.boxes)
    true, pitched, rolled = cost(cue, up_from_tilt(*np.radians([[8, 16, 8], [0, 0, 8]])), [260] * 3, [1.5] * 3)
    assert true < 2 and pitched < 2 and rolled > 4


def test_a_wrong_map_has_a_bounded_cost():
    scene, picture = square("level")
    cue = depth_cue(DepthMap.of(picture.depth, "metres"), picture.ground, CAMERA, scene.bodies, picture.boxes)
    assert 10 < cost(cue, -scene.ground.normal + (1e-3, 0, 0), 260, 1e4) < 11


def test_without_ground_in_view_there_is_no_cue():
    scene, picture = square("level")
    depth_map, one_row = DepthMap.of(picture.depth, "metres"), picture.ground & (np.arange(240)[:, None] == 200)
    for mask in (picture.ground & False, one_row):
        assert depth_cue(depth_map, mask, CAMERA, scene.bodies, picture.boxes) is None
    upper_halves = picture.boxes - np.outer(picture.boxes[:, 3] - picture.boxes[:, 1], [0, 0, 0, 0.5])
    assert depth_cue(depth_map, None, CAMERA, scene.bodies, upper_halves) is None
    assert depth_cue(depth_map, None, CAMERA, scene.bodies[:0], picture.boxes[:0]) is None
    for blank in (np.nan, 1):
        flat = DepthMap.of(np.full((24, 32), blank), "inverse")
        assert depth_cue(flat, picture.ground, CAMERA, scene.bodies, picture.boxes) is None


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("kind", ["metres", "inverse"])
def test_a_mask_needs_no_people(count, kind):
    scene, picture = square("level")
    depth_map = as_a_model_gives(picture.depth, kind)
    cue = depth_cue(depth_map, picture.ground, CAMERA, scene.bodies[:count], picture.boxes[:count])
    assert cost(cue, scene.ground.normal, 260, 1.5) < 2


def test_depth_improves_the_ground_under_a_few_people():
    errors = []
    for seed in range(6):
        scene = stage(*scattered(2, 9, 12, seed), camera_height=5, pitch=25, roll=3, camera=CAMERA, noise=1, seed=seed)
        picture = painted(scene, seed)
        cue = depth_cue(as_a_model_gives(picture.depth, "metres", seed=seed), None, CAMERA, scene.bodies, picture.boxes)
        errors.append([scene.tilt_error(scene.place(scene_cues=cues)) for cues in ([], [cue])])
    alone, fused = np.mean(errors, axis=0)
    assert fused < 0.6 * alone
