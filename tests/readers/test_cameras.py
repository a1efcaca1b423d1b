import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.readers import documents
from crowdmesh.readers.camera_fields import camera_from_fields
from crowdmesh.readers.cameras import as_camera, read_camera
from crowdmesh.scene.storage import read_scene

DIST = (-0.2, 0.05, 0.001, -0.002, 0.01)
CAMERA = Camera(800, 600, 750.0, 755.0, 400.0, 300.0, DIST)
OURS = {"width": 800, "height": 600, "fx": 750, "fy": 755, "cx": 400, "cy": 300, "dist": DIST, "R": "ignored"}
PINHOLE = {key: value for key, value in OURS.items() if key != "dist"}
FISHEYE = replace(CAMERA, dist=(-0.03, 0.02, -0.01, 0.002), fisheye=True)
MATRIX = [[750.0, 0, 399.5], [0, 755, 299.5], [0, 0, 1]]
OPENCV_4 = """%YAML:1.0
---
calibration_time: "Mon 12:00"
image_width: 800
image_height: 600
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 7.5e+02, 0., 399.5, 0., 755.,
       299.5, 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -.2, 5.0e-02, 1e-3, -0.002, 0.01 ]
"""
COLMAP = "# Camera list\n1 FULL_OPENCV 800 600 750 755 400 300 -0.2 0.05 0.001 -0.002 0.01 0 0 0\n"


@pytest.fixture
def read(tmp_path):
    def read(name, text, size=None):
        (tmp_path / name).write_bytes(text.encode())
        return read_camera(tmp_path / name, size)

    return read


@pytest.mark.parametrize(
    ("name", "text"), [("a.JSON", json.dumps(OURS, indent=1)), ("a.yaml", OPENCV_4), ("a.txt", COLMAP)]
)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_projection(read, name, text, windows):
    camera = read(name, "\ufeff" + text.replace("\n", "\r\n") if windows else text, (800, 600))
    point = np.array([0.4, -0.3, 2.0])
    assert camera.project(point) == pytest.approx(CAMERA.project(point))


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes_projects_half_a_pixel_from_opencv(tmp_path, suffix):
    path = tmp_path / f"camera.{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 800)
    storage.writeComment("flags: +fix_k4")
    storage.write("image_height", 600)
    storage.write("cameraMatrix", np.array(MATRIX))
    storage.write("distCoeffs", np.array([DIST]))
    storage.release()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    point = np.array([[0.4, -0.3, 2.0]])
    theirs = cv2.projectPoints(point, np.zeros(3), np.zeros(3), np.array(MATRIX), np.array(DIST))[0]
    assert read_camera(path) == CAMERA
    assert CAMERA.project(point).ravel() == pytest.approx(theirs.ravel() + 0.5)


def test_a_calibration_without_a_size_takes_the_photos_if_it_fits(read):
    text = f"camera_matrix: {MATRIX}\ndist_coeff: {[list(DIST)]}"
    assert read("a.yml", text, (800, 600)) == CAMERA
    with pytest.raises(InputError, match="far from the middle"):
        read("a.yml", text, (1600, 1200))
    with pytest.raises(InputError, match="image_width is missing"):
        read("a.yml", text)


@pytest.mark.parametrize(
    "distortion",
    [
        dict(zip(["k1", "k2", "p1", "p2", "k3"], DIST, strict=True)),
        {"distortion": dict(zip(["K1", "K2", "P1", "P2", "K3"], DIST, strict=True))},
        {"distortion_coefficients": DIST, "model": "OmniVision OV5647"},
        {"dist": [], "D": None, "k1": DIST[0], "k2": DIST[1], "p1": DIST[2], "p2": DIST[3], "k3": DIST[4]},
    ],
)
def test_distortion_beside_fx_is_kept_however_it_is_written(read, distortion):
    camera = read("a.json", json.dumps(PINHOLE | distortion))
    assert replace(camera, dist=camera.dist[:5]) == CAMERA
    assert not any(camera.dist[5:])


@pytest.mark.parametrize(
    "model",
    [
        {"fisheye_model": 1},
        {"fisheye": True},
        {"model": "fisheye"},
        {"camera_model": "OPENCV_FISHEYE"},
        {"camera_model": "pinhole", "distortion_model": "equidistant"},
        {"model_type": "KANNALA_BRANDT"},
    ],
)
def test_a_fisheye_under_each_of_its_names(read, model):
    assert read("a.json", json.dumps({"K": MATRIX, "D": FISHEYE.dist, "DIM": [800, 600]} | model)) == FISHEYE
    terms = dict(zip(["k1", "k2", "k3", "k4"], FISHEYE.dist, strict=True))
    assert read("a.json", json.dumps(PINHOLE | terms | {"p1": 0} | model)) == FISHEYE


def test_four_terms_are_an_ordinary_lenss_if_the_file_says_so(read):
    four = replace(CAMERA, dist=DIST[:4])
    assert read("a.json", json.dumps(OURS | {"dist": DIST[:4]})) == four
    assert as_camera({"K": MATRIX, "D": DIST[:4], "distortion_model": "plumb_bob"}, (800, 600)) == four


def test_a_fisheye_from_colmap_and_from_python(read):
    assert read("a.txt", "1 OPENCV_FISHEYE 800 600 750 755 400 300 -0.03 0.02 -0.01 0.002") == FISHEYE
    assert as_camera(FISHEYE) == FISHEYE


def test_a_scene_gives_its_camera_as_exact():
    path = Path(__file__).parents[1] / "scene" / "format_1.json"
    assert read_camera(path) == replace(read_scene(path).camera, source="given", focal_log_std=0)


def test_a_camera_as_python_holds_it():
    size = (800, 600)
    assert as_camera(MATRIX, size) == as_camera(np.array(MATRIX), size) == replace(CAMERA, dist=())
    assert as_camera({"K": np.array(MATRIX), "D": np.array([DIST])}, size) == CAMERA
    assert as_camera(OURS | {"dist": np.array(DIST)}) == CAMERA
    assert as_camera(uncertain := replace(CAMERA, source="exif", focal_log_std=0.2), size) == uncertain
    with pytest.raises(InputError, match="camera: camera_matrix has 16 numbers"):
        as_camera(np.eye(4), size)
    with pytest.raises(InputError, match="the photo is 640×480"):
        as_camera(OURS, (640, 480))


def test_the_photos_size_chooses_among_colmap_cameras(read):
    text = (
        "1 SIMPLE_RADIAL 800 600 700 400 300 0.1\n2 PINHOLE 640 480 500 501 320 240\n3 PINHOLE 640 480 500 501 320 240"
    )
    assert read("cameras.txt", text, (800, 600)) == Camera(800, 600, 700, 700, 400, 300, (0.1,))
    assert read("cameras.txt", text, (640, 480)) == Camera(640, 480, 500, 501, 320, 240)
    with pytest.raises(InputError, match="2 different cameras"):
        read("cameras.txt", text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", json.dumps(OURS | {"fx": float("nan")}), "fx is nan"),
        ("a.json", json.dumps(OURS | {"fy": None}), "fy is missing"),
        ("a.json", json.dumps(OURS | {"fx": 35, "fy": 35}), "millimetres"),
        ("a.json", json.dumps(OURS | {"fx": 0.9, "fy": 1.2}), "fractions"),
        ("a.json", json.dumps(OURS | {"cx": 0.5, "cy": 0.5}), "cx and cy"),
        ("a.json", json.dumps(OURS | {"width": 600, "height": 800}), "600×800 pixels, but the photo is 800×600"),
        ("a.json", json.dumps(OURS | {"width": 800.5}), "whole pixels"),
        ("a.json", json.dumps(OURS | {"dist": [0.1] * 12}), "thin prism"),
        ("a.json", json.dumps({"K": np.transpose(MATRIX).tolist()}), "must have the rows"),
        ("a.json", "", "not valid JSON"),
        ("a.json", "[]", "one object"),
        ("a.yml", OPENCV_4 + "fisheye_model: 1", "too many terms for a fisheye"),
        ("a.yml", OPENCV_4 + "distortion_model: fov", "the lens model fov"),
        ("a.yml", OPENCV_4 + "camera_model: omni", "the lens model omni"),
        ("a.json", json.dumps({"K": MATRIX, "D": FISHEYE.dist}), "could be a fisheye's or an ordinary lens's"),
        ("a.json", json.dumps(OURS | {"k1": 0.3}), "disagrees"),
        ("a.json", json.dumps(PINHOLE | {"radial_distortion": [0.1, 0.02]}), "is not read"),
        ("a.json", json.dumps(PINHOLE | {"distortion": {"radial": [0.1]}}), "radial is not one of"),
        ("a.yml", OPENCV_4.replace("755.,", ""), "camera_matrix has 8 numbers, not 9"),
        ("a.yml", OPENCV_4.replace("755.", ".Nan"), "camera_matrix must hold only numbers"),
        ("a.yml", "a: [", "not valid YAML"),
        ("a.xml", "<a>", "not valid XML"),
        ("a.txt", "1 THIN_PRISM_FISHEYE 800 600 1 2 3 4 5 6 7 8", "THIN_PRISM_FISHEYE"),
        ("a.txt", "\n1 PINHOLE 800 600 700 400 300", "line 2: PINHOLE needs 6 numbers"),
        ("a.txt", "# nothing", "no camera"),
        ("cameras.bin", "", "text model"),
    ],
)
def test_a_bad_camera_gets_one_line_that_names_the_file(read, name, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(name, text, (800, 600))
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_missing_and_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_camera(tmp_path / "absent.json")
    monkeypatch.setattr(documents, "MAX_SIDE_FILE_BYTES", 10)
    with pytest.raises(InputError, match="the limit is 10"):
        read("a.json", json.dumps(OURS))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.sampled_from(sorted(OURS)), st.floats() | st.integers() | st.text(max_size=3) | st.lists(st.floats(), max_size=9)
)
def test_any_value_gives_a_finite_camera_or_a_message(key, value):
    try:
        camera = camera_from_fields(OURS | {key: value}, "file")
    except InputError:
        return
    assert np.isfinite([camera.fx, camera.fy, camera.cx, camera.cy, *camera.dist]).all()
