import codecs
import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from export.scenes import AWKWARD_NAMES, OFF_CENTRE, crowd, four
from support import ROOT

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.scene import storage
from crowdmesh.scene.schema import JOINT_NAMES, json_schema
from crowdmesh.scene.storage import encode_scene, read_scene, write_scene

SAMPLE = Path(__file__).with_name("format_1.json")
SCHEMA = json.loads((ROOT / "docs" / "scene.schema.json").read_text("utf-8"))


def varied():
    scene = four(camera=replace(OFF_CENTRE, dist=(-0.1, 0.01), source="exif", focal_log_std=0.03))
    places = replace(scene.places, support=np.arange(4))
    return replace(scene, places=places, has_keypoints=np.array([True, False, True, True]))


@pytest.mark.parametrize(
    "scene",
    [varied(), crowd(0), crowd(1), replace(four(), ground=None), *(four(image=name) for name in AWKWARD_NAMES)],
)
def test_a_scene_comes_back_exactly_and_fits_the_schema(scene, tmp_path):
    write_scene(scene, tmp_path / "scene.json")
    back = read_scene(tmp_path / "scene.json")
    np.testing.assert_array_equal(back.bodies.vertices(), scene.bodies.vertices())
    np.testing.assert_array_equal(back.world_from_camera, scene.world_from_camera)
    np.testing.assert_equal([vars(person) for person in back.people], [vars(person) for person in scene.people])
    assert (back.camera, back.image, back.ground is None) == (scene.camera, scene.image, scene.ground is None)
    jsonschema.validate(json.loads(encode_scene(scene)), SCHEMA)


def test_the_keys_mean_what_the_manual_says():
    stored = json.loads(encode_scene(four()))
    normal, offset = np.array(stored["ground"]["normal"]), stored["ground"]["offset"]
    person = stored["people"][0]
    joints = {name: np.array(point) for name, point in person["joints"].items()}
    assert (stored["format"], person["height"], person["support"]) == (1, 1.8, "ground")
    assert np.array(stored["world_from_camera"]) @ [*person["position"], 1] == pytest.approx([-2, 6, 0, 1])
    assert joints["pelvis"] == pytest.approx((joints["left_hip"] + joints["right_hip"]) / 2, abs=1e-6)
    assert normal @ joints["left_eye"] + offset == pytest.approx(1.68, abs=0.05)


def test_the_stored_sample_of_format_1_still_rebuilds_its_joints():
    people = json.loads(SAMPLE.read_text())["people"]
    assert len(people) == 3
    for stored, rebuilt in zip(people, read_scene(SAMPLE).people, strict=True):
        for name in JOINT_NAMES:
            assert rebuilt.joints[name] == pytest.approx(stored["joints"][name], abs=2e-6)


def test_a_scene_of_the_first_release_gives_the_vertices_that_it_did():
    every_twentieth = np.load(SAMPLE.with_name("format_1_vertices.npy"))
    np.testing.assert_allclose(read_scene(SAMPLE).bodies.vertices()[:, ::20], every_twentieth, atol=2e-6)


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(json_schema())) == SCHEMA


def test_numpy_scalars_and_single_precision_are_stored(tmp_path):
    scene = four()
    camera = replace(scene.camera, width=np.int64(960), fx=np.float32(900), dist=(np.float64(0.1),))
    write_scene(replace(scene, camera=camera, boxes=scene.boxes.astype(np.float32)), tmp_path / "scene.json")
    assert read_scene(tmp_path / "scene.json").camera == camera


def test_an_editor_s_changes_and_unknown_keys_do_not_matter(tmp_path):
    stored = json.loads(encode_scene(varied()))
    for part in (stored, stored["camera"], stored["ground"], stored["people"][0], stored["people"][0]["joints"]):
        part["note"] = {"by": ["someone"]}
    text = json.dumps(stored, indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "scene.json").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert encode_scene(read_scene(tmp_path / "scene.json")) == encode_scene(varied())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda s: s.update(format=2, people="another layout"), "format 2 needs a newer crowdmesh"),
        (lambda s: s.pop("format"), "format"),
        (lambda s: s["camera"].update(fx=0), r"camera\.fx"),
        (lambda s: s["ground"].update(normal=[0, 0, 0]), "unit length"),
        (lambda s: s["people"][1].update(height=None), r"people\[1\]\.height"),
        (lambda s: s["people"][1].update(height=float("nan")), "malformed"),
        (lambda s: s["people"][2]["pose"].pop(), r"people\[2\]\.pose"),
        (lambda s: s["people"][2]["shape"].pop(), "shape must have"),
        (lambda s: s["people"][0].update(support="floating"), "support"),
        (lambda s: s["people"][0].update(group=2**70), "group"),
    ],
)
def test_a_damaged_field_is_named(damage, cause, tmp_path):
    stored = json.loads(encode_scene(four()))
    damage(stored)
    (tmp_path / "scene.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=rf"scene\.json: .*{cause}"):
        read_scene(tmp_path / "scene.json")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff\xd8\xff\xe0", encode_scene(four())[:900], b'{"a":' * 100_000], ids=range(5)
)
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "scene.json").write_bytes(content)
    with pytest.raises(InputError, match="not a crowdmesh scene"):
        read_scene(tmp_path / "scene.json")


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_scene(tmp_path / "scene.json")
    monkeypatch.setattr(storage, "MAX_SIDE_FILE_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_scene(SAMPLE)


def test_a_scene_that_could_not_be_read_back_is_not_written(tmp_path):
    with pytest.raises(CrowdmeshError, match="not finite"):
        write_scene(replace(four(), scores=np.full(4, np.nan)), tmp_path / "scene.json")
    assert not list(tmp_path.iterdir())
