"""A fisheye camera, from its file to every output."""

import json
from dataclasses import asdict

import numpy as np
import pytest

import crowdmesh
from crowdmesh.export.lens import nearest_centred
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.readers.cameras import read_camera
from crowdmesh.render.shading import draw_bodies
from crowdmesh.simulation.crowds import arrange_people

CAMERA = Camera(640, 480, 200, 200, 320, 240, (-0.03, 0.01), fisheye=True)
GROUND = Ground(up_from_tilt(0.15, 0.0), 1.8)


def people_at(*bearings_degrees):
    bearings, count = np.radians(bearings_degrees), len(bearings_degrees)
    spots = 4 * np.c_[np.sin(bearings), np.cos(bearings), np.zeros(count)]
    return arrange_people(GROUND, spots, np.full(count, 1.7), np.random.default_rng(0), headings=np.zeros(count))


def test_people_across_150_degrees_are_placed_and_exported(tmp_path):
    true = people_at(-78, -55, -20, 10, 45, 72)
    points = np.dstack([CAMERA.project(true.keypoints()[:, :17]), np.ones((6, 17))])
    (tmp_path / "camera.json").write_text(json.dumps(asdict(CAMERA)))
    scene = crowdmesh.reconstruct(keypoints=points, camera=tmp_path / "camera.json")
    assert np.linalg.norm(scene.bodies.pelvis - true.pelvis, axis=1).max() < 0.25
    assert scene.ground.offset == pytest.approx(1.8, abs=0.1)

    scene.save(tmp_path, ["scene", "npz", "viewer"])
    assert crowdmesh.load(tmp_path).camera == read_camera(tmp_path / "scene.json") == CAMERA
    assert np.load(tmp_path / "scene.npz")["fisheye"]


@pytest.mark.parametrize("bearing", [0, 60, 80, 88])
def test_a_body_is_drawn_where_it_projects(bearing):
    body, wide = people_at(bearing), Camera(700, 300, 200, 200, 350, 150, fisheye=True)
    drawn = draw_bodies(np.zeros((300, 700, 3), np.uint8), body, np.full((1, 3), 255, np.uint8), wide)
    pixels = np.argwhere(drawn.any(axis=-1))[:, ::-1] + 0.5
    assert box_around(pixels) == pytest.approx(box_around(wide.project(body.vertices()[0])), abs=2)


def test_the_nearest_pinhole_follows_the_middle_of_the_photo():
    turn, focal_px = nearest_centred(CAMERA)
    assert turn == pytest.approx(np.eye(3))
    assert 0.65 * CAMERA.fx < focal_px < CAMERA.fx
