"""Each guide is followed from top to bottom, and what it makes is held to the painted truth."""

import csv
import re
import subprocess
from pathlib import Path

import numpy as np
import pybvh
import pytest
from export.glb_tools import needs_blender
from PIL import Image
from scipy.spatial.transform import RigidTransform, Rotation
from support import ROOT
from trc import TRCData

import crowdmesh
from crowdmesh.demo import paint_demo, simulate_demo

BLOCK = re.compile(r"(?:Save this as `(\S+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)
SITE = RigidTransform.from_components((512_340, 5_412_970, 0), Rotation.from_euler("z", 30, degrees=True))
RIGS = "import bpy, numpy; numpy.save('rigs', [bpy.data.objects[f'person_{n}_rig'].location for n in range(7)])"


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """One folder for all guides, and the commands that were run in it, so that each demo is painted once."""
    return tmp_path_factory.mktemp("guides"), set()


@pytest.fixture
def follow(command, workplace, monkeypatch):
    """Follows a guide, and returns the names that its Python made."""
    folder, done = workplace
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PWD", str(folder))  # Blender takes its folder from this.
    assert command("models --fetch").status == 0

    def run(line):
        if line.startswith("blender"):
            subprocess.run([*line.split(), "--python-expr", RIGS], check=True, timeout=300)
        elif line not in done:
            command(line.removeprefix("crowdmesh ")).succeeded()
            done.add(line)

    def follow(guide):
        names = {}
        for file, language, text in BLOCK.findall((ROOT / f"docs/guides/{guide}.md").read_text("utf-8")):
            if file:
                Path(file).write_text(text)
            elif language == "python":
                exec(text, names)
            else:
                for line in text.splitlines():
                    run(line)
        return names

    return follow


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@needs_blender
def test_a_photo_into_blender(follow):
    follow("blender")
    truth = paint_demo()
    places = truth.ground.world_from_camera.apply(truth.positions)
    assert (np.linalg.norm(np.load("rigs.npy") - places, axis=1) < 0.15 * np.linalg.norm(places, axis=1)).all()
    painted, rendered = Image.fromarray(truth.pixels).reduce(2), Image.open("crowd.png").convert("RGB")
    misses = np.abs(np.subtract(painted, rendered, dtype=float))
    assert misses.mean() < 5 and Path("crowd.blend").exists()
    assert all(misses[y0:y1, x0:x1].mean() < 15 for x0, y0, x1, y1 in truth.boxes.astype(int) // 2)


def test_a_site_surveyed_with_control_points(follow):
    scene, truth = follow("survey")["scene"], paint_demo()
    places = (SITE * truth.ground.world_from_camera).apply(truth.positions)
    for folder in ("site", "site-later"):
        found = [[float(row[f"{axis}_m"]) for axis in "xyz"] for row in rows_of(f"{folder}/painted/people.csv")]
        assert np.linalg.norm(found - places, axis=1).max() < 0.25
    assert scene.calibration.residuals.pixels.max() < 1
    assert scene.bodies.height == pytest.approx(truth.heights, abs=0.07)
    assert np.linalg.norm(places[0] - places[6]) == pytest.approx(5.91, abs=0.005)
    assert scene.distances()[0, 6] == pytest.approx(5.91, abs=0.15)


def test_pedestrians_counted_in_a_video(follow):
    found = follow("counting")["crossings"]
    truth = crowdmesh.measure(simulate_demo(), lines=[[0, 6, 0, 16]], areas=[[-3.5, 6, -1.5, 8]])
    assert found["direction"].tolist() == truth.crossings["direction"].tolist() == ["right_to_left", "left_to_right"]
    assert found["time_s"] == pytest.approx(truth.crossings["time_s"], abs=0.25)
    assert found["speed_m_s"] == pytest.approx(truth.crossings["speed_m_s"], rel=0.15)
    [line], [area] = (rows_of(f"out/demo-video/measures/{kind}_totals.csv") for kind in ("line", "area"))
    assert (line["left_to_right"], line["right_to_left"], area["people"]) == ("1", "1", "1")
    assert [float(area["mean_dwell_s"])] == pytest.approx(truth.area_totals["mean_dwell_s"], abs=0.5)


def test_an_athlete_s_motion_exported(follow):
    found, truth = follow("athlete"), simulate_demo()
    walk = truth.motion_of(0)
    speed, landings = np.linalg.norm(walk.velocity, axis=1).mean(), np.diff(walk.planted[:, 1].astype(int)) > 0
    stride_s = np.diff(truth.times[1:][landings]).mean()
    assert (speed, speed * stride_s, stride_s) == pytest.approx((1.48, 1.45, 1), abs=0.03)
    figures = found["speed"], found["stride_m"], found["stride_s"]
    assert figures == pytest.approx((speed, speed * stride_s, stride_s), rel=0.15)  # A frame is 7% of a stride.

    (markers := TRCData()).load("motion/painted/trc/person_4.trc")
    y, z, x = np.transpose(markers["MidHip"])
    pelvis = truth.to_world(walk.frames, walk.bodies.pelvis)[found["motion"].frames]
    assert np.linalg.norm(np.c_[x, y, z] - pelvis, axis=1).mean() < 0.4 and abs(z - pelvis[:, 2]).mean() < 0.06
    root = pybvh.read_bvh_file("motion/painted/bvh/person_4.bvh").root_pos
    assert np.linalg.norm(root - np.c_[x, z, -y], axis=1).max() < 0.15
