"""The user's own frame, through the command and into every output."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import trimesh
from placement.site import SITE, control_rows, site_stage
from placement.staging import CAMERA, foreign
from scipy.spatial.transform import RigidTransform

import crowdmesh
from crowdmesh.calibration.lens import assumed_camera
from crowdmesh.readers.measurements import as_control_points
from crowdmesh.render.world import WorldScene


@pytest.fixture(scope="module")
def site():
    scene = site_stage()
    return scene.among(np.argsort(scene.observations.keypoints[:, :17, 0].mean(axis=1)))


@pytest.fixture(scope="module")
def surveyed(site):
    return crowdmesh.reconstruct(
        keypoints=site.observations.keypoints[:, :17], camera=CAMERA, control_points=control_rows(site)
    )


def truth_of(site, frame=SITE):
    return (frame * site.ground.world_from_camera).apply(site.positions)


def positions_in(folder):
    with Path(folder, "people.csv").open() as file:
        return np.array([[float(row[f"{axis}_m"]) for axis in "xyz"] for row in csv.DictReader(file)])


def write_site(site):
    people = [
        {"image_id": 1, "keypoints": np.c_[one[:17], [2] * 17].ravel().tolist()} for one in site.observations.keypoints
    ]
    image = {"id": 1, "file_name": "a.jpg", "width": CAMERA.width, "height": CAMERA.height}
    Path("people.json").write_text(json.dumps({"images": [image], "annotations": people}))
    lines = [f"P{row}," + ",".join(f"{value:.3f}" for value in point) for row, point in enumerate(control_rows(site))]
    Path("points.csv").write_text("\n".join(["name,u,v,x,y,z", *lines]))


def test_the_command_reports_residuals_and_a_reused_calibration_keeps_the_frame(command, site):
    write_site(site)
    run = "reconstruct --keypoints people.json --outputs scene,csv"
    assert "6 control points off by" in command(f"{run} --control-points points.csv").succeeded()
    assert positions_in("out/a") == pytest.approx(truth_of(site), abs=0.3)
    assert crowdmesh.load("out/a").calibration.residuals.names[1] == "point P1"
    command(f"{run} --calibration out/a -o again").succeeded()
    assert positions_in("again/a") == pytest.approx(positions_in("out/a"), abs=0.1)
    Path("points.csv").write_text(Path("points.csv").read_text().replace("P2,1", "P2,"))
    command(f"{run} --control-points points.csv").refused("points.csv", "point P2 does not fit")


def test_a_camera_files_pose_and_a_known_distance(command, site):
    write_site(site)
    frame = RigidTransform.from_translation((0, 0, -SITE.translation[2])) * SITE
    pose = (frame * site.ground.world_from_camera).inv()
    lens = asdict(CAMERA) | {"R": pose.rotation.as_matrix().tolist(), "t": pose.translation.tolist()}
    Path("camera.json").write_text(json.dumps(lens))
    run = "reconstruct --keypoints people.json --outputs scene,csv"
    command(f"{run} --camera camera.json").succeeded()
    assert positions_in("out/a") == pytest.approx(truth_of(site, frame), abs=0.3)
    command(f"{run} --camera camera.json --ground none").succeeded()
    assert crowdmesh.load("out/a").world_from_camera == pytest.approx(pose.inv().as_matrix(), abs=1e-6, rel=0)

    first, second = control_rows(site)[:2]
    metres = 1.1 * np.linalg.norm(first[2:] - second[2:])
    command(f"{run} --focal 1300 --known-distance {first[0]},{first[1]},{second[0]},{second[1]}={metres}").succeeded()
    ground, rays = crowdmesh.load("out/a").ground, CAMERA.rays(np.array([first[:2], second[:2]]))
    ends = rays * (ground.offset / -(rays @ ground.normal))[:, None]
    assert np.linalg.norm(ends[0] - ends[1]) == pytest.approx(metres, rel=0.005)
    command(f"{run} --known-distance 1,2,3=4").refused("U1,V1,U2,V2=METRES")
    Path("camera.json").write_text(json.dumps(lens | {"R": np.diag([1, 1, -1]).tolist()}))
    command(f"{run} --camera camera.json").refused("camera.json", "R is not a rotation")


def test_meshes_keep_a_surveys_millimetres(surveyed):
    x, y, z = surveyed.to_world.apply(surveyed.bodies.vertices()[0]).T
    files = surveyed.encode(["glb", "obj"])
    glb = trimesh.load(io.BytesIO(files["scene.glb"]), "glb", process=False)

    def vertices(node):
        matrix, name = glb.graph[node]
        return trimesh.transform_points(glb.geometry[name].vertices, matrix)

    np.testing.assert_allclose(vertices("person_0"), np.c_[x, z, -y], atol=5e-4, rtol=0)
    np.testing.assert_allclose(vertices("ground")[:, 1], SITE.translation[2], atol=1e-3, rtol=0)
    lines = [line.split()[1:4] for line in files["scene.obj"].decode().splitlines() if line.startswith("v ")]
    np.testing.assert_allclose(np.array(lines[: len(x)], float), np.c_[x, z, -y], atol=5e-4, rtol=0)


def test_the_plan_and_the_bearings_are_in_the_frame(surveyed, site):
    world = np.array([person.world_position for person in surveyed.people])
    drawn = WorldScene.of(surveyed).position + surveyed.world_origin
    np.testing.assert_allclose(drawn[:, :2], world[:, :2], atol=1e-3, rtol=0)
    plain = crowdmesh.reconstruct(keypoints=site.observations.keypoints[:, :17], camera=CAMERA)
    assert np.median((plain.facing() - surveyed.facing()) % 360) == pytest.approx(130, abs=3)


def test_place_takes_control_points(site, tmp_path):
    bodies = {"joints": foreign(site.bodies).joints, "joint_order": "coco"}
    crowdmesh.place(bodies, camera=CAMERA, control_points=control_rows(site)).save(tmp_path / "placed.npz")
    saved = np.load(tmp_path / "placed.npz")
    found = RigidTransform.from_matrix(saved["world_from_camera"]).apply(saved["position"])
    assert found == pytest.approx(truth_of(site), abs=0.4)


@pytest.mark.parametrize(
    "text",
    [
        "u,v,x,y\n1,2,500000.125,4\n",
        "1,2,500000.125,4",
        "\ufeffSite, north\r\n\r\nX (m);Y (m);U;V;z\r\n500000.125;4;1;2;\r\n;;;;\r\n",
        "u\tv\tx\ty\n1\t2\t500000.125\t4\n",
    ],
)
def test_control_points_as_people_save_them(text, tmp_path):
    (tmp_path / "points.csv").write_bytes(text.encode())
    points = as_control_points(tmp_path / "points.csv")
    assert (points.pixels.tolist(), points.world.tolist()) == ([[1, 2]], [[500000.125, 4, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u;v;x;y\n1;2;3,5;4", "line 2: x is '3,5'.*decimal point"),
        ("u,v,x,y\n1,2,3,5,4", "line 2 has more cells"),
        ("u,v,x,y\n1,2,nan,4", "line 2: x"),
        ("a,b,c,d\n1,2,3,4", "names the columns u,v,x,y"),
        ("1,2,3,4\n" * 201, "limit of 200"),
    ],
)
def test_a_faulty_file_of_control_points_is_named(text, cause, tmp_path):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(crowdmesh.InputError, match=f"points.csv: .*{cause}"):
        as_control_points(tmp_path / "points.csv")


def test_an_empty_site_can_be_calibrated_for_later_photos(site, tmp_path):
    keypoints, lens = site.observations.keypoints[:, :17], assumed_camera(CAMERA.width, CAMERA.height)
    crowdmesh.reconstruct(keypoints=keypoints[:0], camera=lens, control_points=control_rows(site)).save(tmp_path)
    later = crowdmesh.reconstruct(keypoints=keypoints, calibration=tmp_path)
    assert later.to_world.apply(later.places.position) == pytest.approx(truth_of(site), abs=0.3)
