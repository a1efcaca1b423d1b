"""What is marked in the viewer is what the command's readers get."""

from dataclasses import replace

import numpy as np
import pytest
from export.browsing import PHONE, labels, needs_chromium, on_screen, opened, press, settle
from export.scenes import OFF_CENTRE, four
from scipy.spatial.transform import RigidTransform, Rotation
from walking import CAMERA, three

from crowdmesh.export import write_outputs
from crowdmesh.export.video_viewer import write_video_viewer
from crowdmesh.export.viewer_picture import pinhole_of
from crowdmesh.readers.boxes import as_region
from crowdmesh.readers.measurements import as_control_points
from crowdmesh.readers.shapes import as_areas, as_lines

pytestmark = needs_chromium
SURVEY = RigidTransform.from_components((512339.214, 5412975.03, 310), Rotation.from_euler("z", 0.7))
PLACES = [("512339.214", "5412975.030"), ("-12.5", "0"), ("3", "4e1"), ("0.001", "7")]


def mark(page, tool, points, tap=None):
    press(page, tool)
    for count, point in enumerate(points, 1):
        (tap or page.mouse.click)(*point)
        page.locator("#labels .point").nth(count - 1).wait_for()
        if tap:
            page.wait_for_timeout(400)  # Sooner, the next would be a double tap.


def saved(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path := folder / download.value.suggested_filename)
    assert path.name in page.inner_text("#flags")
    return path


@pytest.mark.parametrize("lens", [{"dist": (-0.2, 0.05)}, {"fisheye": True, "fx": 450, "fy": 450}])
def test_pixels_are_the_source_s_own_through_a_distorting_lens(lens, browser, tmp_path):
    camera = replace(OFF_CENTRE, **lens)
    pixels, pinhole = np.array([[60.0, 520], [700, 170], [880, 560], [455, 100]]), pinhole_of(camera)
    with opened(browser, *write_outputs(four(camera=camera), None, tmp_path, ["viewer"])) as page:
        page.click("#marking summary")
        press(page, "Photo")
        # The page stretches the pinhole's pixels until they are square.
        square = pinhole.resized(pinhole.width, pinhole.height * pinhole.fx / pinhole.fy)
        points = on_screen(page, square, square.project(camera.rays(pixels)))
        mark(page, "Control points", points)
        page.click("#save")
        assert page.locator("#entries :invalid").count() == 8
        for number, place in enumerate(PLACES, 1):
            for axis, text in zip("xy", place, strict=True):
                page.get_by_label(f"{axis} of point {number}").fill(text)
        control = as_control_points(saved(page, tmp_path))
        assert control.pixels == pytest.approx(pixels, abs=0.3)
        assert control.world.tolist() == [[float(x), float(y), 0] for x, y in PLACES]

        mark(page, "Region", points)
        press(page, "Undo")
        assert as_region(saved(page, tmp_path)) == pytest.approx(pixels[:3], abs=0.3)


def test_a_moving_camera_s_marks_are_in_the_first_frame_or_the_survey_s(browser, tmp_path):
    video = three(camera_motion="carried", world_from_ground=SURVEY)
    corners = SURVEY.apply([[-2.0, 8, 0], [1, 7, 0], [2, 12, 0], [-3, 13, 0]])
    write_video_viewer(video, None, tmp_path / "viewer.html")
    with opened(browser, tmp_path / "viewer.html") as page:
        page.click("#marking summary")
        press(page, "Video")
        page.get_by_label("Time").fill("40")
        pixels = CAMERA.project(video.frame(40).to_world.inv().apply(corners))
        points = on_screen(page, CAMERA, pixels)
        mark(page, "Line", points[:2])
        assert as_lines(saved(page, tmp_path))["line"] == pytest.approx(corners[:2, :2], abs=0.002)
        mark(page, "Area", points)
        assert as_areas(saved(page, tmp_path))["area"] == pytest.approx(corners[:, :2], abs=0.002)

        mark(page, "Control points", points)
        assert page.inner_text("#clock") == "0:00.00"
        for box in page.locator("#entries input").all():
            box.fill("1.5")
        control = as_control_points(saved(page, tmp_path))
        assert control.pixels == pytest.approx(pixels, abs=0.02) and (control.world == 1.5).all()
        page.get_by_label("Time").fill("40")
        page.locator("#labels .point").first.wait_for(state="detached")


def test_a_finger_marks_a_line_and_people_to_drop(browser, tmp_path):
    scene = four().drop(1)
    ends = np.array([[-2.0, 6, 0], [2, 7, 0]])
    with opened(browser, *write_outputs(scene, None, tmp_path, ["viewer"]), screen=PHONE) as page:
        page.tap("#marking summary")
        press(page, "Photo")
        points = on_screen(page, scene.camera, scene.camera.project(scene.to_world.inv().apply(ends)))
        mark(page, "Line", points, page.touchscreen.tap)
        assert as_lines(saved(page, tmp_path))["line"] == pytest.approx(ends[:, :2], abs=0.01)

        press(page, "Drop")
        page.touchscreen.tap(*labels(page, "number")["3"])
        page.locator("#labels .dropped").wait_for()
        for number in "020":
            page.fill("#number", number)
            page.keyboard.press("Enter")
        settle(page)
        assert page.inner_text("#flags") == "--drop 2 3"
        assert sorted(labels(page, "dropped")) == ["2", "3"]
