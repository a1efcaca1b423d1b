from dataclasses import replace

import numpy as np
import pytest
from render_scenes import CAMERA, GROUND, standing

from crowdmesh.geometry.boxes import box_iou
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render.raster import window
from crowdmesh.simulation.pictures import paint_crowd

PLACES = [(-1.2, 4.5, 0), (0.1, 5, 0), (2, 7, 0)]


def paint(places, camera=CAMERA, seed=0, ground=GROUND):
    return paint_crowd(standing(places, camera, ground).bodies, ground, camera, np.random.default_rng(seed))


@pytest.mark.parametrize("dist", [(), (-0.2, 0.03, 0.001, -0.001)])
def test_the_truth_of_each_pixel_agrees_with_the_scene(dist):
    camera = replace(CAMERA, dist=dist)
    scene, picture = standing(PLACES, camera), paint(PLACES, camera)
    assert (box_iou(picture.boxes, scene.boxes) > 0.85).all()
    for i, pelvis in enumerate(scene.bodies.pelvis):
        assert np.median(picture.depth[picture.person == i]) == pytest.approx(pelvis[2], abs=0.15)
    rows, columns = np.nonzero(picture.ground)
    points = camera.rays(np.stack([columns, rows], axis=-1) + 0.5) * picture.depth[picture.ground][:, None]
    assert len(points) > 10_000
    np.testing.assert_allclose(GROUND.elevation(points), 0, atol=0.01)


def test_people_who_are_hidden_behind_the_camera_or_outside_have_empty_boxes():
    wall = [(x, 2 + x / 10, 0) for x in np.linspace(-0.3, 0.3, 7)]
    picture = paint([(0, 30, 0), (0, -3, 0), (40, 5, 0), *wall])
    np.testing.assert_array_equal(picture.boxes[:3], 0)
    assert set(np.unique(picture.person)) <= {-1, *range(3, 10)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("camera", "places"),
    [(CAMERA, PLACES), (Camera(240, 160, 12_000.0, 12_000.0, 120.3, 1263.0), [(-1, 200, 0), (0.2, 230, 0)])],
)
def test_windows_join_without_seams(camera, places, seed):
    whole = paint(places, camera, seed)
    assert whole.boxes[:, 2:].all() and 0.1 < whole.ground.mean() < 0.9
    for x0, y0, x1, y1 in [(0, 0, 121, 70), (121, 70, 240, 160), (0, 135, 60, 160), (150, 0, 240, 12)]:
        tile, part = paint(places, window(camera, x0, y0, x1, y1), seed), np.s_[y0:y1, x0:x1]
        np.testing.assert_array_equal(tile.person, whole.person[part])
        np.testing.assert_allclose(tile.depth, whole.depth[part], rtol=1e-4)
        assert np.abs(tile.pixels.astype(int) - whole.pixels[part]).max() <= 2


def test_the_seed_decides_the_picture():
    np.testing.assert_array_equal(paint(PLACES).pixels, paint(PLACES).pixels)
    assert np.abs(paint(PLACES, seed=1).pixels.astype(int) - paint(PLACES).pixels).mean() > 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("pitch", "ground_share"), [(np.pi / 2, 1), (-1.3, 0)])
def test_nobody_seen_from_straight_above_or_looking_at_the_sky(pitch, ground_share):
    picture = paint([], Camera.centred(64, 48, 100.0), ground=Ground(up_from_tilt(pitch, 0.0), 5.0))
    assert picture.boxes.shape == (0, 4)
    assert picture.ground.mean() == ground_share
    assert np.isfinite(picture.depth).mean() == ground_share
