"""Choosing who is in the scene, and what analysts read off it."""

import io
import json
import pickle
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
import yaml
from command_line import CAMERA, write_keypoints, write_photo
from export.scenes import four
from support import ROOT

import crowdmesh
from crowdmesh.export.batch import write_batch
from crowdmesh.export.table import FIRST_COLUMNS
from crowdmesh.readers.keypoints import read_keypoints
from crowdmesh.render.palette import person_colours


@pytest.fixture
def people(command):
    return write_keypoints("people.json")


def numbers(scene):
    return [person.number for person in scene.people]


def test_dropped_people_leave_the_others_their_numbers_in_every_output(command, people):
    run = "reconstruct --keypoints people.json --focal 300 --outputs scene,glb,csv,obj,npz,plan,overlay,groups"
    command(f"{run} --drop 0 --height 2=1.8").succeeded()
    scene = crowdmesh.load("out/a")
    assert numbers(scene) == [1, 2] and scene.people[1].height == pytest.approx(1.8, abs=0.01)
    assert (scene.table()["person"], scene.table()["nearest_person"]) == ([1, 2], [2, 1])
    assert np.load("out/a/scene.npz")["colour"].tolist() == person_colours(3)[1:].tolist()
    assert set(trimesh.load("out/a/scene.glb").geometry) == {"person_1", "person_2", "ground"}
    assert "o person_0" not in Path("out/a/scene.obj").read_text()
    command("reconstruct --keypoints people.json --outputs scene --drop 0 2").succeeded()
    assert numbers(crowdmesh.load("out/a")) == [1]
    command(f"{run} --drop 3").refused("drop 3", "3 people")
    command(f"{run} --drop 1 --height 1=1.8").refused("person 1", "dropped")


def test_a_region_keeps_those_whose_feet_are_in_it(people):
    Path("left.csv").write_text("u,v\n0,0\n200,0\n200,240\n0,240\n")
    Path("right.json").write_text("[[200, 0], [320, 240], [200, 240]]")
    for region, kept in [
        ("130,0,320,240", [1, 2]),
        ("left.csv", [0, 1]),
        (Path("right.json"), [2]),
        ([0, 0, 9, 9], []),
    ]:
        assert numbers(crowdmesh.reconstruct(keypoints=people, camera=CAMERA, region=region)) == kept
    with pytest.raises(crowdmesh.InputError, match="no area"):
        crowdmesh.reconstruct(keypoints=people, region="200,100,50,50")


@pytest.mark.parametrize(
    ("fields", "ids"),
    [
        ({"id": [900, 901, 902]}, (901, 902, 900)),
        ({"id": [900, 901, 902], "track_id": [7, 0, 3]}, (0, 3, 7)),
        ({"person_id": ["=a", "b", "007"]}, ("b", "007", "=a")),
        ({"id": [1, 1, 1], "track_id": [-1, 5, 6]}, (0, 1, 2)),
    ],
)
def test_a_files_ids_are_kept_and_numbers_still_run_from_left_to_right(people, fields, ids):
    document = json.loads(people.read_text())
    for row, annotation in enumerate(document["annotations"]):
        annotation |= {key: values[row] for key, values in fields.items()}
    people.write_text(json.dumps(document))
    crowdmesh.reconstruct(keypoints=people, camera=CAMERA, heights={0: 1.8}).save("out", "scene,csv")
    scene = crowdmesh.load("out")
    assert tuple(person.id for person in scene.people) == ids and numbers(scene) == [0, 1, 2]
    assert scene.people[0].height == pytest.approx(1.8, abs=0.01) and ",=a" not in Path("out/people.csv").read_text()


def test_openposes_ids_are_kept(tmp_path):
    listed = [{"person_id": [number], "pose_keypoints_2d": [50, 60, 0.9] * 25} for number in (4, 2)]
    (tmp_path / "a_keypoints.json").write_text(json.dumps({"people": listed}))
    assert read_keypoints(tmp_path / "a_keypoints.json")[0].ids == (4, 2)


def test_given_boxes_are_the_people_whatever_the_photo_shows(command, monkeypatch):
    monkeypatch.setattr("crowdmesh.perception.people.load_detector", None)
    boxes = [[200, 60, 240, 180], [40, 70, 80, 190]]
    scene = crowdmesh.reconstruct(write_photo("photos/a.jpg"), boxes=boxes, camera=CAMERA)
    assert (scene.boxes.tolist(), scene.ids) == (boxes[::-1], (1, 0))
    write_photo("photos/b.jpg", 90)
    Path("boxes.csv").write_text("image,id,x0,y0,x1,y1\na.jpg,kim,200,60,240,180\nb.jpg,lee,40,70,80,190\n")
    command("reconstruct photos --boxes boxes.csv --outputs scene,csv").succeeded()
    assert (crowdmesh.load("out/b").boxes.tolist(), crowdmesh.load("out/b").ids) == (boxes[1:], ("lee",))
    command("reconstruct photos/a.jpg --boxes out/people.csv --outputs scene -o again").succeeded()
    assert crowdmesh.load("again/a").ids == ("kim",)
    Path("boxes.csv").write_text("image,x0,y0,x1,y1\na.jpg,200,60,240,180\n,40,70,80,190\n")
    for wrong, cause in [
        ("boxes.csv", "line 3 names no image"),
        ([[200, 60, 40, 120]], "box 0 has no area"),
        ([[400, 9, 440, 99]], "wholly outside"),
    ]:
        with pytest.raises(crowdmesh.InputError, match=cause):
            crowdmesh.reconstruct("photos/a.jpg", boxes=wrong)


def test_selecting_moves_nobody_and_changing_the_list_is_refused(people):
    scene = crowdmesh.reconstruct(keypoints=people, camera=CAMERA)
    for chosen in (scene.drop(1), scene.select([2, scene.people[0]]), scene.select(lambda one: one.number != 1)):
        assert numbers(chosen) == chosen.observations.ids.tolist() == [0, 2]
        assert chosen.distances_std()[0, 1] == scene.distances_std()[0, 2] > 0
    assert np.load(io.BytesIO(chosen.encode(["npz", "groups"])["scene.npz"]))["number"].tolist() == [0, 2]
    with pytest.raises(TypeError, match=r"scene\.drop"):
        scene.people.pop(0)
    with pytest.raises(crowdmesh.InputError, match="person 1"):
        chosen.drop(1)
    assert numbers(pickle.loads(pickle.dumps(chosen))) == [0, 2] and scene.select([]).table()["person"] == []


def test_a_person_has_a_world_position_a_bearing_and_an_elevation():
    scene = four()
    pelvis = scene.bodies.pelvis + np.outer([0, 0.4, 0, 0], scene.ground.normal)
    standing, jumping = replace(scene, bodies=replace(scene.bodies, pelvis=pelvis)).people[:2]
    assert jumping.world_position == pytest.approx([1, 10, 0]) and jumping.facing == pytest.approx(90, abs=0.1)
    assert (standing.elevation, jumping.elevation) == pytest.approx((0, 0.4), abs=1e-6)
    assert replace(scene, ground=None).people[0].elevation is None


def test_many_photos_give_one_table_and_a_broken_one_is_named(command, seen_photos):
    write_photo("photos/a.jpg"), write_photo("photos/day 2/a.jpg"), Path("photos/b.jpg").write_text("no photo")
    errors = []
    table = crowdmesh.table(crowdmesh.reconstruct_many("photos", errors.append, focal=300))
    assert table["image"] == ["a.jpg", "day 2/a.jpg"] and ["b.jpg" in str(error) for error in errors] == [True]
    with pytest.raises(crowdmesh.InputError, match=r"b\.jpg"):
        list(crowdmesh.reconstruct_many(["photos/a.jpg", "photos/b.jpg"]))
    with pytest.raises(crowdmesh.InputError, match="drop: is for one photo"):
        crowdmesh.reconstruct_many("photos", drop=[0])


def test_tables_of_the_first_release_are_still_gathered(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/people.csv").write_text(",".join(FIRST_COLUMNS) + "\n" + ",".join("1" * len(FIRST_COLUMNS)))
    (tmp_path / "people.csv").write_text(",".join([*FIRST_COLUMNS, "folder"]) + "\n")
    write_batch(tmp_path, [tmp_path / "a"], ["csv"])
    assert (tmp_path / "people.csv").read_text().splitlines()[1].endswith("1,a,,,")


def test_the_version_is_one_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert crowdmesh.__version__ == yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
