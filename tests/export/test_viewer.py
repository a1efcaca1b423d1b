"""The pages, in headless Chromium, with a real mouse."""

import io
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from export.scenes import AWKWARD_NAMES, GROUND, OFF_CENTRE, crowd, four
from PIL import Image
from playwright.sync_api import sync_playwright

from crowdmesh.export import write_outputs
from crowdmesh.export.batch import write_batch
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
CANVAS = np.array([600, 480])
PANEL_WIDTH = 290
BLACK_PHOTO = np.zeros((64, 96, 3), np.uint8)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"])


@contextmanager
def opened(browser, path):
    """The page, which must log no error and ask for nothing but files."""
    viewport, faults = {"width": int(CANVAS[0]) + PANEL_WIDTH, "height": int(CANVAS[1])}, []
    with browser.new_page(viewport=viewport, offline=True) as page:
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert faults == []


def viewer_of(browser, scene, folder, pixels=None):
    return opened(browser, *write_outputs(scene, pixels, folder, ["viewer"]))


def press(page, name):
    page.get_by_role("button", name=name).click()


def picture(page):
    """The canvas, below the buttons."""
    page.evaluate("new Promise(requestAnimationFrame)")
    return np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[60:, : CANVAS[0]]


def in_photo_view(scene, points):
    """Where points of the camera frame are on the canvas, when the photo fills its width."""
    size = np.array([scene.camera.width, scene.camera.height])
    return (scene.camera.project(points) - size / 2) * CANVAS[0] / size[0] + CANVAS / 2


def blue_of_first_person(page):
    """The x and y on the canvas of that person's pixels."""
    red, green, blue = picture(page).transpose(2, 0, 1)
    rows, columns = np.nonzero((blue > green + 40) & (green > red + 35))
    return columns, rows + 60


def test_the_licence_of_three_js_goes_with_it(tmp_path):
    [path] = write_outputs(crowd(0), None, tmp_path, ["viewer"])
    assert "three.js authors\n\nPermission is hereby granted" in path.read_text("utf-8")


@needs_chromium
def test_clicks_on_the_photo_measure_people(browser, tmp_path):
    scene = four(camera=replace(OFF_CENTRE, fy=OFF_CENTRE.fx))
    first, second, third, _ = in_photo_view(scene, scene.bodies.pelvis)
    with viewer_of(browser, scene, tmp_path, BLACK_PHOTO) as page:
        press(page, "Photo")
        assert picture(page)[20, 20].tolist() == [0, 0, 0]
        (x, y), skin = blue_of_first_person(page), in_photo_view(scene, scene.bodies.vertices()[0])
        assert [x.min(), y.min(), x.max(), y.max()] == pytest.approx([*skin.min(axis=0), *skin.max(axis=0)], abs=3)

        page.mouse.click(*first)
        for fact in ("Person 0", "1.80 ± 0.05 m", "6.84 ± 0.27 m", "on the ground", "#3, 2.12 m away"):
            assert fact in page.inner_text(".card")
        page.mouse.click(*second)
        assert page.inner_text("#gap") == page.inner_text("#labels .gap") == "5.00 m"
        page.mouse.click(*third)
        assert page.locator(".card h2").all_inner_texts() == ["Person 2"]
        page.mouse.click(300, 90)
        assert page.locator(".card").count() == 0


@needs_chromium
def test_views_toggles_and_dragging(browser, tmp_path):
    with viewer_of(browser, four(), tmp_path) as page:
        tallness = {}
        for view in ("Top", "Side", "3D"):
            press(page, view)
            x, y = blue_of_first_person(page)
            tallness[view] = np.ptp(y) / np.ptp(x)
            page.mouse.click(np.median(x), np.median(y))
            assert page.inner_text(".card h2") == "Person 0"
            page.keyboard.press("Escape")
        assert tallness["Top"] < 1.5 < 3 < tallness["Side"]

        start = picture(page)
        for toggle in ("Grid", "Groups"):
            press(page, toggle)
            assert (picture(page) != start).any(axis=2).sum() > 500
            press(page, toggle)
        assert (picture(page) == start).all()

        page.mouse.move(np.median(x), np.median(y))
        page.mouse.down()
        page.mouse.move(np.median(x) + 120, np.median(y))
        page.mouse.up()
        assert abs(np.median(blue_of_first_person(page)[0]) - np.median(x)) > 20
        assert page.locator(".card").count() == 0


@needs_chromium
def test_one_of_a_thousand_can_be_picked(browser, tmp_path):
    scene = crowd(1000, camera=Camera.centred(960, 640, 1400.0), ground=Ground(up_from_tilt(0.8, 0.0), 75.0))
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Photo")
        page.mouse.click(*in_photo_view(scene, scene.bodies.pelvis[617]))
        assert page.inner_text(".card h2") == "Person 617"


@needs_chromium
@pytest.mark.parametrize(("name", "ground"), list(zip(AWKWARD_NAMES[:2], [GROUND, None], strict=True)))
def test_an_empty_scene_opens_and_its_name_stays_text(name, ground, browser, tmp_path):
    with viewer_of(browser, replace(crowd(0, image=name), ground=ground), tmp_path) as page:
        press(page, "Top")
        assert (page.text_content("h1"), page.title()) == (name, f"{name} · crowdmesh")
        assert page.locator("img, #no-webgl").count() == 0


@needs_chromium
def test_the_index_leads_to_each_viewer(browser, tmp_path):
    name, outputs = '<b>#1 100% & "写真"?', ["scene", "overlay", "viewer", "csv"]
    write_outputs(crowd(1, image="inside.jpg"), BLACK_PHOTO, tmp_path / name, outputs)
    with opened(browser, write_batch(tmp_path, [tmp_path / name], outputs)[-1]) as page:
        assert page.text_content("h2") == name
        assert page.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        page.click("img")
        page.wait_for_url("**/viewer.html")
        assert page.text_content("h1") == "inside.jpg"
