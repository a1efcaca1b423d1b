import errno
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from export.scenes import OFF_CENTRE, crowd, four
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export import OUTPUT_FILES, write_outputs
from crowdmesh.export.coco import image_id_from_name
from crowdmesh.scene.storage import read_scene

PIXELS = np.full((160, 240, 3), 120, np.uint8)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_default_outputs_carry_no_metadata(tmp_path):
    written = write_outputs(four(), PIXELS, tmp_path / "new" / "folder")
    names = ["scene.json", "scene.glb", "overlay.jpg", "plan.png", "viewer.html", "people.csv"]
    assert [path.name for path in written] == names
    assert sorted(written) == sorted(written[0].parent.iterdir())
    for picture in written[2:4]:
        with Image.open(picture) as image:
            assert all(key.startswith("jfif") for key in image.info)


@pytest.mark.parametrize(
    "scene",
    [crowd(0), replace(crowd(0), ground=None), replace(crowd(1, image=os.fsdecode(b"caf\xe9.jpg")), ground=None)],
)
def test_every_output_takes_the_smallest_scenes_and_no_photo(scene, tmp_path):
    write_outputs(scene, None, tmp_path, OUTPUT_FILES)
    assert contents(tmp_path).keys() == set(OUTPUT_FILES.values())
    assert len(read_scene(tmp_path / "scene.json").bodies) == len(scene.bodies)


def test_an_unknown_output_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="'fbx' is not one of scene, glb"):
        write_outputs(four(), None, tmp_path, ["scene", "fbx"])
    assert not contents(tmp_path)


def test_a_full_disk_leaves_the_old_result_whole(tmp_path, monkeypatch):
    write_outputs(four(), None, tmp_path, ["scene", "glb", "csv"])
    before, write_bytes = contents(tmp_path), Path.write_bytes

    def fill_up(path, content):
        write_bytes(path, content[:10])
        if path.suffix == ".csv":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(CrowdmeshError, match="No space left"):
        write_outputs(crowd(1), None, tmp_path, ["scene", "glb", "csv"])
    assert contents(tmp_path) == before


def test_the_scene_appears_last(tmp_path, monkeypatch):
    order = []
    monkeypatch.setattr(Path, "replace", lambda _, target: order.append(target.name))
    write_outputs(four(), None, tmp_path, ["csv", "scene", "coco"])
    assert order[2:] == ["scene.json"]


def test_obj_holds_each_body_upright_in_metres(tmp_path):
    scene = four()
    [path] = write_outputs(scene, None, tmp_path, ["obj"])
    meshes = trimesh.load(path, split_objects=True, group_material=False, process=False).geometry
    x, y, z = scene.to_world.apply(scene.bodies.vertices()).transpose(2, 0, 1)
    for index, expected in enumerate(np.stack([x, z, -y], axis=-1)):
        mesh = meshes[f"person_{index}"]
        assert mesh.vertices == pytest.approx(expected, abs=1e-4)
        assert 0.01 < mesh.volume < 0.12


def test_npz_needs_no_pickle_and_holds_the_meshes_and_camera(tmp_path):
    scene = four(camera=OFF_CENTRE)
    with np.load(*write_outputs(scene, None, tmp_path, ["npz"]), allow_pickle=False) as stored:
        arrays = dict(stored)
    np.testing.assert_allclose(arrays["vertices"], scene.bodies.vertices(), atol=1e-5)
    pixels = arrays["position"] @ arrays["camera_matrix"].T
    assert pixels[:, :2] / pixels[:, 2:] == pytest.approx(scene.camera.project(scene.places.position))
    joints = dict(zip(arrays["joint_names"], arrays["joints"][1], strict=True))
    assert joints["left_knee"] == pytest.approx(scene.people[1].joints["left_knee"], abs=1e-6)
    assert arrays["support"].tolist() == ["ground"] * 4


@pytest.mark.parametrize(("name", "given", "image_id"), [("000000000139.jpg", None, 139), ("street.jpg", 0, 0)])
def test_pycocotools_gives_true_keypoints_full_marks(name, given, image_id, tmp_path):
    scene = four(image=name, camera=replace(OFF_CENTRE, dist=(-0.2,)))
    [path] = write_outputs(scene, None, tmp_path, ["coco"], image_id=given)
    pixels = scene.camera.project(scene.bodies.keypoints()[:, :17])
    shared = {"image_id": image_id, "category_id": 1, "iscrowd": 0, "num_keypoints": 17, "area": 2000, "bbox": [0] * 4}
    people = [shared | {"id": i + 1, "keypoints": np.insert(p, 2, 2, axis=1).ravel()} for i, p in enumerate(pixels)]
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": image_id}], "categories": [{"id": 1}], "annotations": people}
    truth.createIndex()
    results = truth.loadRes(str(path))
    evaluation = COCOeval(truth, results, "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    x, y, width, height = results.anns[1]["bbox"]
    assert [x, y, x + width, y + height] == pytest.approx(scene.boxes[0], abs=0.02)


def test_only_coco_s_own_names_become_numbers():
    names = ["COCO_val2014_000000000042.jpg", "7.png", "IMG_7.jpg", "².jpg"]
    assert [image_id_from_name(name) for name in names] == [42, 7, "IMG_7.jpg", "².jpg"]
