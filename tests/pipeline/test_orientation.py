from functools import cache

import numpy as np
import pytest
from support import SHARED_DATA, needs_data

import crowdmesh
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.photo import open_photo
from crowdmesh.simulation.crowds import arrange_people
from crowdmesh.simulation.pictures import paint_crowd

CAMERA = Camera.centred(560, 400, 600.0)
GROUND = Ground(up_from_tilt(0.1, 0), 1.5)


def painted(spots, activity):
    rng, count = np.random.default_rng(0), len(spots)
    bodies = arrange_people(GROUND, np.array(spots), np.full(count, 1.72), rng, activity, np.zeros(count))
    return paint_crowd(bodies, GROUND, CAMERA, rng).pixels


@cache
def upright():
    pixels = painted([(-1.2, 4.5, 0), (0, 5.5, 0), (1.2, 5, 0)], "stand")
    return pixels, crowdmesh.reconstruct(pixels, focal=600)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_photo_gives_the_scene_of_the_upright_one(quarters, tmp_path):
    pixels, expected = upright()
    scene = crowdmesh.reconstruct(np.rot90(pixels, quarters), focal=600)
    assert (expected.turn, scene.turn) == (0, 90 * quarters)
    np.testing.assert_allclose(scene.bodies.keypoints(), expected.bodies.keypoints())
    scene.save(tmp_path, ["scene"])
    assert crowdmesh.load(tmp_path).turn == scene.turn


@pytest.mark.parametrize("count", [1, 2])
def test_gymnasts_upside_down_stay_on_their_hands_and_do_not_turn_a_photo(count):
    scene = crowdmesh.reconstruct(painted([(-0.9, 5, 0), (0.9, 5.5, 0)][:count], "handstand"), focal=600)
    assert (scene.turn, len(scene.people)) == (0, count)
    for joints in (person.joints for person in scene.people):
        assert joints["left_wrist"][1] > joints["left_shoulder"][1] > joints["pelvis"][1]


def test_with_a_camera_a_photo_on_its_side_is_refused_until_the_turn_is_given():
    sideways = np.rot90(upright()[0])
    with pytest.raises(crowdmesh.InputError, match=r"on its side.*turn of 90"):
        crowdmesh.reconstruct(sideways, camera=Camera.centred(400, 560, 600.0))
    assert len(crowdmesh.reconstruct(sideways, camera=CAMERA, turn=90).people) == 3
    assert crowdmesh.reconstruct(sideways, turn=0).camera.width == 400


@needs_data
def test_a_turned_photo_keeps_its_lens():
    photo = open_photo(SHARED_DATA / "photos" / "exif_three_skiers.jpg")
    turned = photo.turned(1)
    assert (turned.camera.width, turned.camera.cy, turned.camera.fx) == (photo.height, photo.camera.cx, photo.camera.fx)
    np.testing.assert_allclose(np.rot90(turned.overview(64)).astype(int), photo.overview(64), atol=40)
