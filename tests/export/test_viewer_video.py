"""The viewer of a video."""

import re
import weakref
from dataclasses import dataclass, replace

import av
import numpy as np
import pytest
from export.browsing import (
    PHONE,
    blue_in,
    boxes,
    chosen,
    facts,
    labels,
    needs_chromium,
    on_screen,
    opened,
    picture,
    press,
    settle,
    swipe,
    wait_until,
)
from walking import CAMERA, circling, straight, three, walking

from crowdmesh.export import video_viewer
from crowdmesh.export.batch import page_for
from crowdmesh.export.video_viewer import write_video_viewer, write_viewer_footage
from crowdmesh.scene.video import Lazy
from crowdmesh.scene.video_storage import write_video

_BITS = 8


@dataclass
class Numbered:
    """Footage whose frames show their own numbers, as eight black or white stripes."""

    times: np.ndarray
    index: int = 0

    def frames(self, start=0, stop=None):
        return (replace(self, index=index) for index in range(len(self.times))[start:stop])

    def pixels(self, max_side=None):
        stripes = np.repeat(255 * (self.index >> np.arange(_BITS) & 1), CAMERA.width // _BITS)
        return np.tile(stripes.astype(np.uint8)[:, None], (CAMERA.height, 1, 3))


def number_in(page, pixels):
    centres = np.c_[(np.arange(_BITS) + 0.5) * CAMERA.width / _BITS, np.full(_BITS, 10)]
    x, y = on_screen(page, CAMERA, centres).astype(int).T
    return int((pixels[y, x, 0] > 128) @ 2 ** np.arange(_BITS))


def viewer_of(browser, video, folder, footage=None, **screen):
    write_video_viewer(video, footage, folder / "viewer.html")
    if footage:
        write_viewer_footage(video, footage, folder / "footage.mp4")
    return opened(browser, folder / "viewer.html", **screen)


def frame_of(page):
    return int(facts(page, "#summary")["Frame"].split()[0])


def wait_for_frame(page, test):
    wait_until(page, f"+document.querySelector('#summary dd:nth-of-type(2)').textContent.split(' ')[0] {test}")


def seek(page, frame):
    page.get_by_label("Time").fill(str(frame))
    wait_for_frame(page, f"== {frame}")


def outline_error(page, video, frame, pixels):
    """How many pixels the box around person 0 is from where it is in a frame."""
    skin, drawn = on_screen(page, CAMERA, CAMERA.project(video.frame(frame).bodies.vertices()[0])), blue_in(pixels).T
    return max(abs(end(skin, axis=0) - end(drawn, axis=0)).max() for end in (np.min, np.max))


def with_cut(first, second):
    """One video after the other."""
    frames, people = len(first.times), len(first.tracks)
    later = {
        track.id + people: replace(
            track,
            id=track.id + people,
            shot=1,
            first_frame=track.first_frame + frames,
            last_frame=track.last_frame + frames,
        )
        for track in second.tracks.values()
    }
    return replace(
        first,
        times=np.r_[first.times, second.times + first.times[-1] + 0.04],
        world_from_camera=np.r_[first.world_from_camera, second.world_from_camera],
        shots=[*first.shots, replace(second.shots[0], start=frames, stop=frames + len(second.times))],
        tracks=first.tracks | later,
        chunk_starts=np.r_[first.chunk_starts, second.chunk_starts + frames],
        chunks=[
            *first.chunks,
            *(replace(rows, frames=rows.frames + frames, ids=rows.ids + people) for rows in second.chunks),
        ],
    )


def test_the_footage_has_every_frame_at_its_time_and_nothing_else(tmp_path):
    video = walking([straight((0, 9), (1, 0))], 7 + np.cumsum(np.tile([0.02, 0.1, 0.04], 4)))
    write_viewer_footage(video, Numbered(video.times), tmp_path / "footage.mp4")
    with av.open(tmp_path / "footage.mp4") as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264"]
        assert [frame.time for frame in container.decode()] == pytest.approx(video.times - video.times[0], abs=1e-4)


def test_writing_lets_go_of_each_chunk(tmp_path):
    video, made, alive = three(20), [], []

    def chunk(index):
        alive.append(sum(earlier() is not None for earlier in made))
        made.append(weakref.ref(rows := video.chunks[index]))
        return rows

    write_video_viewer(replace(video, chunks=Lazy(len(video.chunks), chunk)), None, tmp_path / "viewer.html")
    assert len(alive) == len(video.chunks) and max(alive) <= 2


def test_view_makes_a_video_s_page_and_lists_it(tmp_path):
    (tmp_path / "walk").mkdir()
    write_video(three(1), tmp_path / "walk" / "video.npz")
    assert page_for(tmp_path / "walk") == page_for(tmp_path / "walk" / "video.npz") == tmp_path / "walk" / "viewer.html"
    index = page_for(tmp_path).read_text("utf-8")
    assert all(text in index for text in ("<h1>1 video</h1>", "3 people", 'href="walk/viewer.html#index=1"'))
    assert tmp_path.name not in (tmp_path / "walk" / "viewer.html").read_text("utf-8")


@needs_chromium
def test_footage_of_variable_rate_keeps_step_with_the_bodies(browser, tmp_path):
    times = 12.5 + np.cumsum(np.random.default_rng(0).choice([1 / 60, 1 / 30, 0.12], 150))
    video = walking([circling((0, 13), 2.5, 5)], times, camera_motion="carried")
    with viewer_of(browser, video, tmp_path, Numbered(times)) as page:
        press(page, "Video", "Numbers", "Grid", "Trails")
        page.get_by_label("Bodies").fill("1")
        for frame in (0, 149, 1, 64):
            seek(page, frame)
            for _ in range(50):  # The picture follows once the browser has decoded it.
                if number_in(page, pixels := picture(page)) == frame:
                    break
            assert number_in(page, pixels) == frame and outline_error(page, video, frame, pixels) < 3
        assert page.inner_text("#clock") == f"0:{times[64]:05.2f}"

        page.select_option("#rate", "0.25")
        press(page, "Play")
        for _ in range(3):
            wait_for_frame(page, f"> {number_in(page, pixels)}")
            pixels = picture(page)
            assert outline_error(page, video, number_in(page, pixels), pixels) < 3
        page.select_option("#rate", "8")
        page.get_by_role("button", name="Play").wait_for()
        wait_for_frame(page, "== 149")


@needs_chromium
def test_cards_trails_and_hidden_people_in_a_thinned_video_without_footage(browser, tmp_path, monkeypatch):
    video = three(4, 50, camera_motion="turning")
    write_video_viewer(video, None, tmp_path / "whole.html")
    monkeypatch.setattr(video_viewer, "_ROWS_KEPT_WHOLE", 10)
    with viewer_of(browser, video, tmp_path) as page:
        whole, thinned = (
            re.findall('"people":{"rows":(\\d+)', (tmp_path / name).read_text("utf-8"))
            for name in ("whole.html", "viewer.html")
        )
        assert sum(map(int, thinned)) < sum(map(int, whole)) / 4
        assert page.locator("#no-footage").is_visible()
        page.keyboard.type("1\n")
        wait_for_frame(page, "== 50")
        page.keyboard.type("0\n")
        for frame in (99, 100, 124, 125, 163):
            seek(page, frame)
            scene, card = video.frame(frame), facts(page, ".card:last-child")
            assert ("Pose" in card) == scene.people[1].inferred
            assert card["Speed"] == "1.00 m/s"
            assert np.array(card["x, y, z"].split(", "), float) == pytest.approx(
                scene.people[1].world_position, abs=0.008
            )
            gap = np.array(page.inner_text("#gap").split()[::2], float)
            assert gap == pytest.approx([scene.distances()[0, 1], scene.distances_std()[0, 1]], abs=0.008)
        assert sorted(labels(page, "tag")) == ["#0 · 1.2 m/s", "#1 · 1.0 m/s"]
        seek(page, 20)
        assert facts(page, ".card:last-child")["In view"] == "only 0:01.00 to 0:03.98"
        assert page.inner_text("#gap") == "not both in view"

        page.keyboard.press("Escape")
        press(page, "Video", "Numbers", "Grid")
        seek(page, 163)
        start = on_screen(
            page, CAMERA, CAMERA.project(np.linalg.solve(video.world_from_camera[163], [-3, 9, 0, 1])[:3])
        )
        assert blue_in(picture(page))[0].min() == pytest.approx(start[0], abs=3)
        press(page, "Trails")
        assert outline_error(page, video, 163, picture(page)) < 3


@needs_chromium
def test_someone_inferred_is_striped_and_keys_play(browser, tmp_path):
    video = walking([straight((0, 5), (0, 0))], np.arange(250) / 25, hidden={0: range(1, 2)})
    with viewer_of(browser, video, tmp_path) as page:
        press(page, "Video", "Numbers")
        solid = blue_in(picture(page)).size
        page.keyboard.press(".")
        wait_for_frame(page, "== 1")
        assert blue_in(picture(page)).size == pytest.approx(0.6 * solid, rel=0.25)
        page.keyboard.press(" ")
        wait_for_frame(page, "> 3")
        page.keyboard.press(" ")
        settle(page)
        paused = frame_of(page)
        page.get_by_label("Time").press("ArrowLeft")
        wait_for_frame(page, f"== {paused - 1}")


@needs_chromium
def test_a_finger_scrubs_and_the_view_follows_a_person_and_a_cut(browser, tmp_path):
    video = with_cut(three(), walking([straight((20, 60), (1, 0))], np.arange(100) / 25, camera_motion="carried"))
    with viewer_of(browser, video, tmp_path, screen=PHONE) as page:
        page.select_option("#first", "0")
        page.get_by_role("button", name="Follow").tap()
        [before] = labels(page, "tag").values()
        assert boxes(page, ".card")[0, 3] <= 553
        [[left, top, right, bottom]], [[cut, *_]] = boxes(page, "#frame"), boxes(page, "#cuts i")
        middle = (top + bottom) / 2
        swipe(page, ((left + 8, middle), (cut - 10, middle)))
        wait_for_frame(page, "> 70")
        assert frame_of(page) < 100 and cut == pytest.approx((left + right) / 2, abs=2)
        assert [*labels(page, "tag").values()] == [pytest.approx(before, abs=4)]

        page.touchscreen.tap(cut + 20, middle)
        wait_for_frame(page, "> 100")
        assert facts(page, "#summary")["Shot"] == "1 of 0–1" and chosen(page) == [0]
        assert [*labels(page, "number")] == ["3"]
