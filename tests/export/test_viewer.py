"""The viewer of a photo, and the index."""

from dataclasses import replace

import numpy as np
import pytest
from export.browsing import (
    PHONE,
    blue_in,
    boxes,
    chosen,
    drag,
    facts,
    labels,
    needs_chromium,
    on_screen,
    opened,
    picture,
    press,
    settle,
    swipe,
)
from export.scenes import AWKWARD_NAMES, GROUND, OFF_CENTRE, crowd, four, standing_at

from crowdmesh.export import write_outputs
from crowdmesh.export.batch import write_batch
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.render.shading import draw_bodies
from crowdmesh.scene.reconstruction import SUPPORTS

BLACK_PHOTO = np.zeros((64, 96, 3), np.uint8)


def viewer_of(browser, scene, folder, pixels=None, **screen):
    return opened(browser, *write_outputs(scene, pixels, folder, ["viewer"]), **screen)


def rows_of_eight():
    spots = [(0.9 * column - 3.2, 7 + 1.6 * row) for row in range(5) for column in range(8)]
    return standing_at(spots, 1.55 + 0.3 * (np.arange(40) * 0.618 % 1), [180] * 40)


def on_photo(page, scene, points):
    return on_screen(page, scene.camera, scene.camera.project(points))


def extent(points):
    return [*points.min(axis=0), *points.max(axis=0)]


def assert_labels_are_apart_and_in_view(page):
    settle(page)
    every, [view] = boxes(page, "#labels span"), boxes(page, "#view")
    overlap = np.minimum(every[:, None, 2:], every[:, 2:]) - np.maximum(every[:, None, :2], every[:, :2])
    assert ((overlap > 0).all(axis=2) == np.eye(len(every))).all()
    assert (every[:, :2] >= view[:2] - 1).all() and (every[:, 2:] <= view[2:] + 1).all()


def test_the_licence_of_three_js_goes_with_it(tmp_path):
    [path] = write_outputs(crowd(0), None, tmp_path, ["viewer"])
    assert "three.js authors\n\nPermission is hereby granted" in path.read_text("utf-8")


@needs_chromium
def test_clicks_on_the_photo_measure_people(browser, tmp_path):
    scene = four(camera=replace(OFF_CENTRE, fy=OFF_CENTRE.fx))
    shared = np.random.default_rng(0).normal(0, 0.3, scene.places.shared_error.shape)
    scene = replace(scene, places=replace(scene.places, own_std=scene.places.distance_std / 2, shared_error=shared))
    with viewer_of(browser, scene, tmp_path, BLACK_PHOTO) as page:
        press(page, "Photo")
        first, second, third, _ = on_photo(page, scene, scene.bodies.pelvis)
        assert sorted(labels(page, "number")) == ["0", "1", "2", "3"]
        press(page, "Numbers", "Grid")
        x, y = first.astype(int)
        seen = {"usual": picture(page)[y - 8, x]}
        for opacity in ("0", "1"):
            page.get_by_label("Bodies").fill(opacity)
            seen[opacity] = picture(page)[y - 8, x]
        assert seen["0"].tolist() == [0, 0, 0] and seen["usual"] == pytest.approx(0.55 * seen["1"], abs=3)
        skin = on_photo(page, scene, scene.bodies.vertices()[0])
        assert extent(blue_in(picture(page)).T) == pytest.approx(extent(skin), abs=3)

        page.mouse.click(*first)
        assert facts(page) == {
            "Height": "1.80 ± 0.05 m",
            "From the camera": "6.84 ± 0.27 m",
            "Rests on": "the ground",
            "Nearest": f"#3, 2.12 ± {scene.distances_std()[0, 3]:.2f} m",
            "In a group with": "#1",
            "x, y, z": "-2.00, 6.00, 0.00",
        }
        page.mouse.click(*second)
        assert [page.inner_text("#gap")] == [*labels(page, "gap")] == [f"5.00 ± {scene.distances_std()[0, 1]:.2f} m"]
        page.mouse.click(*third)
        assert chosen(page) == [2]
        page.mouse.click(300, 120)
        assert chosen(page) == []


@needs_chromium
def test_views_toggles_and_dragging(browser, tmp_path):
    with viewer_of(browser, four(), tmp_path) as page:
        press(page, "Numbers")
        tallness = {}
        for view in ("Top", "Side", "3D"):
            press(page, view)
            assert len(labels(page, "tick")) >= 2
            x, y = blue_in(picture(page))
            tallness[view] = np.ptp(y) / np.ptp(x)
            page.mouse.click(np.median(x), np.median(y))
            assert chosen(page) == [0]
            page.keyboard.press("Escape")
        assert tallness["Top"] < 1.5 < 3 < tallness["Side"]

        page.locator("#view").blur()
        start = picture(page)
        for toggle in ("Grid", "Groups"):
            press(page, toggle)
            assert (picture(page) != start).any(axis=2).sum() > 500
            press(page, toggle)
        drag(page, (np.median(x), np.median(y)), (np.median(x) + 120, np.median(y)))
        assert abs(np.median(blue_in(picture(page))[0]) - np.median(x)) > 20
        assert chosen(page) == []
        press(page, "Reset")
        assert (picture(page) == start).all()


@needs_chromium
def test_the_card_says_what_the_colours_and_the_support_mean(browser, tmp_path):
    scene = four()
    lift = np.outer([0, 0.85, 0.3, 0], GROUND.normal)
    support = np.array([SUPPORTS.index(name) for name in ("unseen", "raised", "airborne", "ground")])
    places = replace(scene.places, position=scene.places.position + lift * [[0], [1], [0], [0]], support=support)
    bodies = replace(scene.bodies, pelvis=scene.bodies.pelvis + lift)
    scene = replace(scene, places=places, bodies=bodies, groups=np.array([0, 0, 1, 2]))
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Groups")
        cards, dots = [], []
        for number in "012":
            page.select_option("#first", number)
            cards.append(facts(page))
            dots.append(page.locator(".card i").evaluate("dot => dot.style.background"))
        assert [card["Rests on"] for card in cards] == [
            "unknown: feet not seen",
            "something 0.85 m high",
            "nothing: 0.30 m in the air",
        ]
        assert [card["In a group with"] for card in cards] == ["#1", "#0", "nobody"]
        assert dots == ["rgb(79, 156, 240)", "rgb(79, 156, 240)", "rgb(154, 161, 173)"]
        for word in ("colour", "pale", "Grey", "spokes", "red bar", "striped", "Rests on"):
            assert word in page.inner_text(".key")


@needs_chromium
def test_a_click_beside_a_body_picks_the_nearest_and_a_double_click_keeps_them(browser, tmp_path):
    scene = standing_at([(-0.45, 9), (0.45, 9)], [1.8, 1.8], [180, 180])
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Photo", "Numbers")
        left, right = on_photo(page, scene, scene.bodies.keypoints()[:, 0])
        for share, nearest in ((0.6, 1), (0.4, 0)):
            page.mouse.click(*left + share * (right - left) + (0, 20))
            assert chosen(page) == [nearest]
            page.keyboard.press("Escape")
        before = np.ptp(blue_in(picture(page))[1])
        page.mouse.dblclick(*left)
        assert chosen(page) == [0]
        assert np.ptp(blue_in(picture(page))[1]) > 1.3 * before


@needs_chromium
def test_the_keyboard_finds_measures_zooms_and_pans(browser, tmp_path):
    scene = rows_of_eight()
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Top", "Numbers")
        page.keyboard.type("38\n")
        assert next(iter(labels(page, "tag").values())) == pytest.approx(
            boxes(page, "#view")[0].reshape(2, 2).mean(0), abs=25
        )
        page.keyboard.type("40\n")
        assert page.locator("#number:invalid").count() == 1
        page.fill("#number", "")
        page.keyboard.type("37\n")
        assert chosen(page) == [38, 37]
        assert_labels_are_apart_and_in_view(page)
        page.focus("#second")
        page.keyboard.press("ArrowUp")
        assert chosen(page) == [38, 36]
        assert page.inner_text("#gap") == f"1.80 ± {scene.distances_std()[38, 36]:.2f} m"

        page.focus("#view")
        places = [np.array([*labels(page, "tag").values()])]
        for key in ("-", "ArrowLeft"):
            page.keyboard.press(key)
            places.append(np.array([*labels(page, "tag").values()]))
        assert np.ptp(places[0][:, 0]) / np.ptp(places[1][:, 0]) == pytest.approx(1.5, abs=0.03)
        assert places[2] - places[1] == pytest.approx(np.array([[40, 0]] * 2), abs=1)


@needs_chromium
def test_zooming_reaches_a_far_person_and_views_have_limits(browser, tmp_path):
    scene = standing_at([(-3, 45), (2, 5), (3, 6), (1, 7)], [1.8, 1.7, 1.7, 1.7], [180] * 4)
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Numbers")
        page.mouse.move(*np.median(blue_in(picture(page)), axis=1))
        for _ in range(5):
            page.mouse.wheel(0, -400)
        near = blue_in(picture(page))
        assert np.ptp(near[1]) > 150
        drag(page, (300, 250), (220, 250), "right")
        assert np.median(blue_in(picture(page))[0]) - np.median(near[0]) == pytest.approx(-80, abs=12)

        press(page, "Top")
        page.select_option("#first", "0")
        page.mouse.wheel(0, 20_000)
        for _ in range(4):
            drag(page, (20, 250), (580, 250))
        assert len(labels(page, "tag")) == 1 and len(labels(page, "tick")) >= 2
        press(page, "Photo")
        start = labels(page, "tag")
        press(page, "Zoom out")
        drag(page, (300, 250), (100, 100))
        assert np.array_equal(*labels(page, "tag").values(), *start.values())


@needs_chromium
def test_forty_people_on_a_phone(browser, tmp_path):
    scene = rows_of_eight()
    with viewer_of(browser, scene, tmp_path, BLACK_PHOTO, screen=PHONE) as page:
        help_text = page.inner_text("aside").lower()
        assert "pinch" in help_text and not any(word in help_text for word in ("click", "scroll", "right-drag"))
        assert len(labels(page, "tick")) >= 2
        assert_labels_are_apart_and_in_view(page)

        page.get_by_role("button", name="Photo").tap()
        settle(page)
        for count, person in enumerate((3, 4), 1):
            page.touchscreen.tap(*on_photo(page, scene, scene.bodies.keypoints()[person, 13]))
            page.locator(".card").nth(count - 1).wait_for()
            assert boxes(page, ".card")[0, 3] <= 553
            page.wait_for_timeout(400)  # Sooner, the next would be a double tap.
        assert chosen(page) == [3, 4]
        assert_labels_are_apart_and_in_view(page)

        swipe(page, ((160, 190), (115, 190)), ((220, 190), (265, 190)))
        before = labels(page, "tag")
        assert np.ptp([x for x, _ in before.values()]) == pytest.approx(
            2.5 * np.ptp(on_photo(page, scene, scene.bodies.pelvis[3:5])[:, 0]), rel=0.15
        )
        swipe(page, ((200, 200), (170, 200)))
        assert [place[0] - before[text][0] for text, place in labels(page, "tag").items()] == pytest.approx(
            [-30] * 2, abs=2
        )
        assert chosen(page) == [3, 4]


@needs_chromium
def test_turning_a_phone_crops_nobody(browser, tmp_path):
    scene = standing_at([(-5, 9), (5, 9), (0, 7), (0, 14)], [1.8] * 4, [180] * 4)
    with viewer_of(browser, scene, tmp_path, screen=PHONE | {"viewport": {"width": 667, "height": 320}}) as page:
        for view in ("3D", "Top"):
            press(page, view)
            for width, height in ((375, 553), (667, 320)):
                page.set_viewport_size({"width": width, "height": height})
                assert sorted(labels(page, "number")) == ["0", "1", "2", "3"]


@needs_chromium
def test_bodies_lie_on_a_photo_through_a_fisheye(browser, tmp_path):
    scene = standing_at([(2.5, 3)], [1.8], [180], camera=Camera(640, 480, 300, 300, 330, 236, (0.03,), fisheye=True))
    photo = draw_bodies(np.zeros((480, 640, 3), np.uint8), scene.bodies, np.uint8([[79, 156, 240]]), scene.camera)
    with viewer_of(browser, scene, tmp_path, photo) as page:
        press(page, "Photo", "Numbers", "Grid")
        outlines = []
        for opacity in ("0", "1"):
            page.get_by_label("Bodies").fill(opacity)
            outlines.append(extent(blue_in(picture(page)).T))
        assert outlines[0] == pytest.approx(outlines[1], abs=3)


@needs_chromium
def test_one_of_a_thousand_can_be_picked(browser, tmp_path):
    scene = crowd(1000, camera=Camera.centred(960, 640, 1400.0), ground=Ground(up_from_tilt(0.8, 0.0), 75.0))
    with viewer_of(browser, scene, tmp_path) as page:
        press(page, "Photo")
        page.mouse.click(*on_photo(page, scene, scene.bodies.pelvis[617]))
        assert chosen(page) == [617]


@needs_chromium
@pytest.mark.parametrize(("name", "ground"), list(zip(AWKWARD_NAMES[:2], [GROUND, None], strict=True)))
def test_an_empty_scene_opens_and_its_name_stays_text(name, ground, browser, tmp_path):
    with viewer_of(browser, replace(crowd(0, image=name), ground=ground), tmp_path) as page:
        press(page, "Top")
        assert (page.text_content("h1"), page.title()) == (name, f"{name} · crowdmesh")
        assert page.locator("img, #no-webgl").count() == 0
        assert page.locator("#index").is_hidden()


@needs_chromium
def test_the_index_leads_to_each_viewer_and_back(browser, tmp_path):
    name, outputs = 'day 1/<b>#1 100% & "写真"?', ["scene", "overlay", "viewer", "csv"]
    write_outputs(crowd(2, image="inside.jpg"), BLACK_PHOTO, tmp_path / name, outputs)
    index = write_batch(tmp_path, [tmp_path / name], outputs)[-1]
    assert not any(tmp_path.name in page.read_text("utf-8") for page in tmp_path.rglob("*.html"))
    with opened(browser, index) as page:
        assert page.text_content("h2") == name
        assert page.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        page.click("img")
        page.wait_for_url("**/viewer.html*")
        settle(page)
        assert page.text_content("h1") == "inside.jpg"
        page.select_option("#first", "1")
        page.go_back()
        page.go_forward()
        settle(page)
        assert page.input_value("#first") == "".join(map(str, chosen(page)))
        page.click("#index")
        page.wait_for_url(index.as_uri())
