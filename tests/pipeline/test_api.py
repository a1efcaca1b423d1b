import inspect
import io
import json
import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest
from command_line import CAMERA, GROUND, files_under, true_bodies, write_camera, write_keypoints, write_photo
from PIL import Image
from smpl_stand_in import stand_in_arrays

import crowdmesh
from crowdmesh.simulation.pictures import paint_crowd

LEFT_TO_RIGHT = [1, 2, 0]


@pytest.fixture(scope="module")
def keypoints(tmp_path_factory):
    return write_keypoints(tmp_path_factory.mktemp("api") / "k.json")


@pytest.fixture(scope="module")
def scene(keypoints):
    return crowdmesh.reconstruct(np.zeros((240, 320, 3), np.uint8), keypoints=keypoints, camera=CAMERA)


def test_every_export_exists():
    assert all(getattr(crowdmesh, name).__name__ == name for name in crowdmesh.__all__)
    assert not hasattr(crowdmesh, "nothing")


def test_people_are_numbered_from_the_left_and_stand_where_they_are(scene):
    truth = true_bodies()[np.array(LEFT_TO_RIGHT)]
    assert np.linalg.norm(scene.bodies.pelvis - truth.pelvis, axis=1).max() < 0.7
    assert scene.distances().shape == (3, 3)
    assert "3 people" in repr(scene)


def test_a_scene_is_saved_loaded_pickled_and_shown(scene, tmp_path):
    assert [path.name for path in scene.save(tmp_path, "groups,scene")] == ["scene.json", "groups.png"]
    for again in (
        crowdmesh.load(tmp_path),
        crowdmesh.load(f"{tmp_path}/scene.json"),
        pickle.loads(pickle.dumps(scene)),
    ):
        np.testing.assert_allclose(again.bodies.vertices(), scene.bodies.vertices(), atol=1e-5)
    assert Image.open(io.BytesIO(scene._repr_jpeg_())).size == (320, 240)
    with pytest.raises(crowdmesh.InputError, match="groups"):
        crowdmesh.load(tmp_path).save(tmp_path, ["groups"])


def test_the_command_and_the_function_write_the_same(command, keypoints):
    command("reconstruct --fov 56 --pitch 11 --outputs scene,coco --keypoints", keypoints).succeeded()
    crowdmesh.reconstruct(keypoints=keypoints, fov=56, pitch=11).save("api", ["scene", "coco"])
    assert files_under("api") == files_under("out/a")


def test_a_body_file_adds_smpl_parameters(command, keypoints):
    np.savez("model.npz", **stand_in_arrays())
    command("reconstruct --body model.npz --outputs scene --keypoints", keypoints).succeeded()
    crowdmesh.load("out/a").save("api", [], body="model.npz")
    assert np.load("out/a/smpl.npz")["transl"].shape == (3, 3)
    np.testing.assert_allclose(*(np.load(f"{folder}/smpl.npz")["transl"] for folder in ("out/a", "api")), atol=1e-4)


def test_keypoints_may_be_an_array(scene):
    points = np.dstack([CAMERA.project(true_bodies().keypoints()[:, :17]), np.ones((3, 17))])
    found = crowdmesh.reconstruct(keypoints=points, camera=CAMERA)
    assert np.linalg.norm(found.bodies.pelvis - scene.bodies.pelvis, axis=1).max() < 0.7
    assert crowdmesh.reconstruct(keypoints=points[:0], camera=CAMERA).people == []
    assert np.array_equal(crowdmesh.reconstruct(keypoints=points[..., :2], camera=CAMERA).boxes, found.boxes)
    body_25 = np.zeros((3, 25, 3))
    body_25[:, [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]] = points
    assert np.array_equal(crowdmesh.reconstruct(keypoints=body_25, camera=CAMERA).bodies.pose, found.bodies.pose)
    for wrong in (points + np.array([900, 0, 0]), points[0], points[:, :16], points * np.nan, points * 0):
        with pytest.raises(crowdmesh.InputError, match="keypoints"):
            crowdmesh.reconstruct(keypoints=wrong, camera=CAMERA)


def test_keypoints_are_fitted_to_the_photo_or_refused(scene, tmp_path):
    points, size = CAMERA.project(true_bodies().keypoints()[:, :17]), np.array([320, 240])
    for wrong, cause in ((points * 3, "wholly outside"), (points / size * 100, "not percent")):
        with pytest.raises(crowdmesh.InputError, match=cause):
            crowdmesh.reconstruct(keypoints=np.dstack([wrong, np.ones((3, 17))]), camera=CAMERA)
        with pytest.raises(crowdmesh.InputError, match=cause):
            bodies = {"joints": true_bodies().keypoints()[:, :17], "joint_order": "coco", "keypoints": wrong}
            crowdmesh.place(bodies, camera=CAMERA)
    corners = scene.boxes[np.argsort(np.argsort(points[:, 0, 0]))].reshape(3, 2, 2) / size
    rows = np.c_[np.zeros(3), corners.mean(axis=1), np.ptp(corners, axis=1), (points / size).reshape(3, -1)]
    np.savetxt(tmp_path / "ultralytics.txt", rows)
    found = crowdmesh.reconstruct(keypoints=tmp_path / "ultralytics.txt", camera=CAMERA)
    np.testing.assert_allclose(found.bodies.pelvis, scene.bodies.pelvis, atol=1e-3)


def test_a_path_an_array_and_a_pil_image_give_one_result(seen_photos, tmp_path):
    path = write_photo(tmp_path / "a.png")
    array = np.array(Image.open(path))
    scenes = [crowdmesh.reconstruct(photo) for photo in (path, str(path), array, Image.open(path))]
    array[:] = 0
    for other in scenes[1:]:
        assert np.array_equal(other.bodies.pelvis, scenes[0].bodies.pelvis)
        assert np.array_equal(other.pixels, scenes[0].pixels)


def test_a_given_camera_beats_exif_which_beats_the_prior(seen_photos, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0xA405: 50, 0xA002: 320, 0xA003: 240})
    tagged, bare = write_photo(tmp_path / "a.jpg", exif=exif), write_photo(tmp_path / "b.jpg")
    matrix, fields = np.array([[300, 0, 159.5], [0, 300, 119.5], [0, 0, 1]]), asdict(CAMERA)
    cameras = CAMERA, write_camera(tmp_path / "c.json"), matrix, matrix.tolist(), fields
    for lens in ({"focal": 300}, {"fov": 56.145}, *({"camera": camera} for camera in cameras)):
        camera = crowdmesh.reconstruct(tagged, **lens).camera
        assert (camera.source, camera.fx) == ("given", pytest.approx(300, abs=0.01))
    camera = crowdmesh.reconstruct(tagged).camera
    assert (camera.source, camera.fx) == ("exif", pytest.approx(460, rel=0.08))
    assert crowdmesh.reconstruct(bare).camera.source in ("assumed", "estimated")
    with pytest.raises(crowdmesh.InputError, match="fx"):
        crowdmesh.reconstruct(bare, camera=replace(CAMERA, fx=float("nan")))


def test_what_the_user_knows_is_honoured(keypoints):
    assert crowdmesh.reconstruct(keypoints=keypoints, heights={0: 1.9}).people[0].height == pytest.approx(1.9, abs=0.02)
    assert crowdmesh.reconstruct(keypoints=keypoints, camera_height=2.1).ground.offset == pytest.approx(2.1, abs=0.03)
    assert crowdmesh.reconstruct(keypoints=keypoints, ground="none").ground is None


def test_help_describes_every_argument():
    for function in (crowdmesh.reconstruct, crowdmesh.place):
        names = inspect.signature(function).parameters
        assert "camera_height" in names and all(f"{name}: " in function.__doc__ for name in names)
    with pytest.raises(TypeError, match="weights"):
        crowdmesh.place({"joints": []}, weights="w.safetensors")


def test_observations_stay_with_the_scene(scene):
    seen = scene.observations
    assert (seen.ids.tolist(), seen.frames.tolist(), seen[::-1].ids.tolist()) == ([0, 1, 2], [0, 0, 0], [2, 1, 0])
    truth = CAMERA.project(true_bodies().keypoints()[LEFT_TO_RIGHT, :17])
    np.testing.assert_allclose(seen.keypoints[:, :17], truth)


def test_a_saved_calibration_gives_the_same_scene_and_holds_for_other_people(command, keypoints):
    first = crowdmesh.reconstruct(keypoints=keypoints)
    first.save("first", "scene")
    np.testing.assert_array_equal(crowdmesh.load("first").calibration.covariance, first.calibration.covariance)
    command("reconstruct --calibration first --outputs scene --keypoints", keypoints).succeeded()
    again = crowdmesh.load("out/a")
    assert again.camera == first.camera
    np.testing.assert_allclose(again.places.position, first.places.position, atol=0.05)
    alone = crowdmesh.reconstruct(keypoints=first.observations.keypoints[:1, :17], calibration=first.calibration)
    assert alone.camera == first.camera and np.array_equal(alone.world_from_camera, first.world_from_camera)


def test_a_calibration_that_cannot_serve_is_refused(scene, keypoints, tmp_path):
    with pytest.raises(crowdmesh.InputError, match="calibration and pitch"):
        crowdmesh.reconstruct(keypoints=keypoints, calibration=scene.calibration, pitch=3)
    with pytest.raises(crowdmesh.InputError, match="320×240 pixels, but the photo is 80×60"):
        crowdmesh.reconstruct(np.zeros((60, 80), np.uint8), calibration=scene.calibration)
    stored = json.loads(scene.encode(["scene"])["scene.json"])
    stored["calibration"]["modes"][0]["covariance"][0][0] = -1
    for content, cause in ((stored, "damaged"), (stored | {"calibration": None}, "without its calibration")):
        (tmp_path / "scene.json").write_text(json.dumps(content))
        with pytest.raises(crowdmesh.InputError, match=cause):
            crowdmesh.reconstruct(keypoints=keypoints, calibration=tmp_path)


def test_a_depth_map_moves_the_ground_towards_its_own(keypoints, scene, tmp_path):
    from crowdmesh.geometry.planes import Ground, up_from_tilt

    rolled = Ground(up_from_tilt(0.2, 0.05), GROUND.offset)
    picture = paint_crowd(true_bodies(), rolled, CAMERA, np.random.default_rng(0))
    np.save(tmp_path / "depth.npy", picture.depth), np.save(tmp_path / "mask.npy", picture.ground)
    normals = [
        crowdmesh.reconstruct(
            keypoints=keypoints, focal=300, depth=depth, depth_kind="metres", ground_mask=mask
        ).ground.normal
        for depth, mask in ((picture.depth, picture.ground), (tmp_path / "depth.npy", tmp_path / "mask.npy"))
    ]
    assert np.array_equal(*normals)
    assert normals[0][0] > scene.ground.normal[0] + 0.003


def test_nobody_is_a_scene(tmp_path):
    empty = crowdmesh.reconstruct(np.zeros((60, 80), np.uint8))
    assert empty.people == [] and "nobody" in repr(empty)
    assert len(empty.save(tmp_path, "scene,glb,overlay,plan,viewer,csv,obj,npz,coco,groups")) == 10
