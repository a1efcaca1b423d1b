import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from export.glb_tools import needs_validator, parts_of, validator_messages
from export.scenes import CENTRED, GROUND, OFF_CENTRE, crowd, four, standing_at
from PIL import Image

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import KEYPOINTS, ON_LEGS
from crowdmesh.errors import InputError
from crowdmesh.export.meshes import y_up_from_camera
from crowdmesh.export.textured import encode_textured_glb
from crowdmesh.pipeline.result import Scene
from crowdmesh.render.clothing import colours_from_photo
from crowdmesh.render.palette import person_colours
from crowdmesh.render.raster import DepthBuffer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
GRASS, TABLE = (60, 160, 60), (250, 250, 250)
SHIRTS, TROUSERS = np.array([(200, 30, 30), (230, 200, 40)]), np.array([(30, 40, 150), (90, 90, 90)])
REST = mannequin().fine.template
WAIST = 0.08 * np.ptp(REST[:, 1]) + mannequin().joints.template[0, 1]
TOP = REST[:, 1] > WAIST
CLEAR_OF_WAIST = abs(REST[:, 1] - WAIST) > 0.07 * np.ptp(REST[:, 1])


def photograph(scene, shift=0.0):
    """The true clothes (N, V, 3), and a photo in which the people are `shift` metres to the right of their meshes."""
    clothes = np.where(TOP[:, None], SHIRTS[: len(scene.bodies), None], TROUSERS[: len(scene.bodies), None])
    pixels = np.full((640 * 960, 3), GRASS, np.uint8)
    for part in DepthBuffer(CENTRED).draw(scene.bodies.vertices() + np.array([shift, 0, 0]), mannequin().fine.faces):
        pixels[part.pixel] = part.interpolate(np.moveaxis(clothes, 2, 0)).T
    return clothes, pixels.reshape(640, 960, 3)


def wrong_share(scene, clothes, pixels, visible=1.0):
    visible = np.broadcast_to(visible, (len(clothes), len(KEYPOINTS)))
    found = colours_from_photo(pixels, CENTRED, scene.bodies, "fine", visible, person_colours(len(clothes)))
    return found, (abs(found - clothes).max(axis=2) > 40)[:, CLEAR_OF_WAIST].mean(axis=1)


@pytest.mark.parametrize("shift", [0, 0.03])
def test_hidden_sides_take_neither_the_background_nor_the_person_in_front(shift):
    scene = standing_at([(0, 6), (0.3, 7)], [1.7, 1.8], [180, 160])
    assert wrong_share(scene, *photograph(scene, shift))[1].max() < 0.05


def test_an_object_in_front_of_hidden_keypoints_lends_no_colour():
    scene = standing_at([(0, 6)], [1.7], [180])
    clothes, pixels = photograph(scene)
    pixels[int(CENTRED.project(scene.bodies.pelvis[0] - 0.2 * GROUND.normal)[1]) :] = TABLE
    found, _ = wrong_share(scene, clothes, pixels, ~ON_LEGS)
    assert (found.min(axis=2) > 150).mean() < 0.03


def test_someone_out_of_sight_keeps_their_own_colour():
    scene = standing_at([(30, 6)], [1.7], [180])
    assert (wrong_share(scene, *photograph(scene))[0] == person_colours(1)).all()


@pytest.mark.parametrize("camera", [CENTRED, replace(OFF_CENTRE, dist=(-0.2,)), replace(CENTRED, fisheye=True)])
def test_the_photo_fills_the_view_behind_everyone(camera):
    scene = four(camera=camera)
    content = encode_textured_glb(scene, np.full((64, 96, 3), GRASS, np.uint8))
    meshes = trimesh.load(io.BytesIO(content), "glb", process=False).geometry
    assert set(meshes) == {"photo", *(f"person_{person}" for person in range(4))}
    photo, to_camera = meshes["photo"], y_up_from_camera(scene).inv()
    points, (u, v) = to_camera.apply(np.array(photo.vertices)), photo.visual.uv.T
    assert abs(camera.project(points) - np.c_[960 * u, 640 * (1 - v)]).max() < 0.05
    assert (u.min(), u.max(), v.min(), v.max()) == (0, 1, 0, 1)
    assert np.linalg.norm(points, axis=1).min() > np.linalg.norm(scene.bodies.vertices(), axis=2).max()
    assert (to_camera.rotation.apply(np.array(photo.face_normals))[:, 2] < 0).all()
    document, buffer = parts_of(content)
    start = document["bufferViews"][document["images"][0]["bufferView"]]["byteOffset"]
    with Image.open(io.BytesIO(buffer[start:])) as image:
        assert all(key.startswith("jfif") for key in image.info)


@needs_validator
@pytest.mark.parametrize("scene", [four(), crowd(0)])
def test_a_scene_saves_it_if_it_has_its_photo(scene, tmp_path):
    scene = Scene(**{name: getattr(scene, name) for name in scene.__dataclass_fields__})
    with pytest.raises(InputError, match="textured needs the photo"):
        scene.save(tmp_path, "textured")
    [path] = replace(scene, pixels=np.full((64, 128, 3), 255, np.uint8)).save(tmp_path, "textured")
    assert (path.name, validator_messages(path)) == ("scene_textured.glb", [])
