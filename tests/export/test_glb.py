from dataclasses import replace

import numpy as np
import pytest
import trimesh
from export.filmed import SURVEY
from export.glb_tools import blender_report, needs_blender, needs_validator, parts_of, validator_messages
from export.scenes import OFF_CENTRE, crowd, four
from scipy.spatial import KDTree
from walking import three

from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.export import glb, write_outputs


def seen_by_blender(scene, folder):
    write_outputs(scene, None, folder, ["glb"])
    return blender_report("in_blender.py", folder)


def pixel_error(scene, report, camera):
    truth = scene.camera.project(scene.to_world.inv().apply(np.array(report["points"])))
    return np.linalg.norm(report["pixels"][camera] - truth, axis=1).max()


def test_a_reader_that_ignores_skins_sees_everyone_in_place(tmp_path):
    loaded = trimesh.load(*write_outputs(four(), None, tmp_path, ["glb"]), process=False)
    meshes = {mesh.metadata["name"]: mesh for mesh in loaded.dump()}
    assert meshes["ground"].bounds[:, 1].tolist() == [0, 0]
    assert meshes["ground"].face_normals[:, 1].tolist() == [1, 1]
    for index, (x, ahead, height) in enumerate([(-2, 6, 1.8), (1, 10, 1.65), (2, 7, 1.2)]):
        body = meshes[f"person_{index}"]
        assert body.bounds[:, 1] == pytest.approx([0, height], abs=0.04)
        assert body.center_mass[[0, 2]] == pytest.approx([x, -ahead], abs=0.1)


def test_a_large_crowd_is_coarse_and_only_its_nearest_are_rigged():
    scene = crowd(glb.MOST_RIGGED + 10)
    document, _ = parts_of(glb.encode_glb(scene))
    people = [node for node in document["nodes"] if "mesh" in node and node["name"] != "ground"]
    assert [node["name"] for node in people] == [f"person_{index}" for index in range(len(scene.bodies))]
    positions = document["meshes"][0]["primitives"][0]["attributes"]["POSITION"]
    assert document["accessors"][positions]["count"] == len(mannequin().coarse.template)
    furthest = np.argsort([person.distance for person in scene.people])[-10:]
    assert {index for index, node in enumerate(people) if "skin" not in node} == set(furthest)
    assert all(document["skins"][node["skin"]]["name"] == f"{node['name']}_rig" for node in people if "skin" in node)


@needs_validator
@pytest.mark.parametrize("scene", [four(camera=OFF_CENTRE), replace(crowd(0), ground=None), crowd(glb.MOST_RIGGED + 1)])
def test_khronos_validator_finds_nothing(scene, tmp_path):
    [path] = write_outputs(scene, None, tmp_path, ["glb"])
    assert validator_messages(path) == []


@needs_validator
def test_a_scene_in_a_survey_s_frame_is_valid(tmp_path):
    [path] = write_outputs(three(world_from_ground=SURVEY).frame(30), None, tmp_path, ["glb"])
    # A warning that skins ignore the mesh's parent, which is there for the readers that ignore skins.
    assert {message["code"] for message in validator_messages(path)} == {"NODE_SKINNED_MESH_NON_ROOT"}


@needs_blender
def test_blender_gets_the_world_frame_the_photo_s_view_and_bones_that_pose(tmp_path):
    scene = four()
    report = seen_by_blender(scene, tmp_path)
    for found, truth in zip(report["bodies"], scene.to_world.apply(scene.bodies.vertices()), strict=True):
        assert KDTree(found).query(truth)[0].max() < 1e-4
    assert report["origin"] == pytest.approx([-2, 6, 0], abs=1e-5)
    assert sorted(report["bones"]) == sorted(JOINTS)
    assert list(report["pixels"]) == ["photo_camera"]
    assert pixel_error(scene, report, "photo_camera") < 0.01

    # This person faces the camera, so their left leg is at the greater x and kicks towards -y.
    before, after = np.array(report["bodies"][0]), np.array(report["kicking"])
    left_foot, upper_body = (before[:, 2] < 0.1) & (before[:, 0] > -2), before[:, 2] > 1.3
    assert after[left_foot, 2].min() > 0.6
    assert after[left_foot, 1].max() < 5.3
    assert after[upper_body] == pytest.approx(before[upper_body], abs=1e-4)


@needs_blender
def test_blender_matches_an_off_centre_lens(tmp_path):
    scene = four(camera=OFF_CENTRE)
    report = seen_by_blender(scene, tmp_path)
    assert pixel_error(scene, report, "photo_camera_exact") < 0.01
    # Ignoring the principal point would cost 31 pixels.
    assert pixel_error(scene, report, "photo_camera") < 5
