import shutil
from dataclasses import dataclass, replace

import av
import numpy as np
import pytest
from export.filmed import UNEVEN, nobody, two_shots
from playwright.sync_api import sync_playwright
from walking import CAMERA, straight, walking

from crowdmesh.errors import InputError
from crowdmesh.export.overlay_video import write_overlay_video
from crowdmesh.render.palette import person_colours
from crowdmesh.render.shading import composite, draw_bodies
from crowdmesh.render.sprites import sprites
from crowdmesh.render.video_overlay import draw_overlays, plain_floors

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SIZE = (640, 360)
BLACK = np.zeros((360, 640, 3), np.uint8)


@dataclass
class Plain:
    level: int

    def pixels(self, max_side=None):
        return np.full((181, 321, 3), self.level, np.uint8)


@dataclass
class Fading:
    """Footage whose frames tell their number by their grey."""

    times: np.ndarray
    first_frame: int = 0
    name: str = "fade.mp4"

    def frames(self, start=0, stop=None):
        return (Plain(20 + 3 * frame) for frame in range(len(self.times))[start:stop])


def decoded(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def standing(spots, frames=1, **changes):
    return walking([straight(spot, (0, 0)) for spot in spots], np.arange(frames) / 25, **changes)


@pytest.mark.parametrize(
    ("spot", "camera"),
    [
        ((0, 14), CAMERA),
        ((1, 6), CAMERA),
        ((-3.4, 6), CAMERA),
        ((0, 6), CAMERA.resized(1600, 900)),
        ((2, 6), replace(CAMERA, dist=(-0.3, 0.05))),
        ((2, 6), replace(CAMERA, fisheye=True)),
    ],
)
def test_a_sprite_looks_like_the_depth_buffer_s_body(spot, camera):
    bodies, colours = standing([spot]).chunks[0].bodies, person_colours(1)
    quick = np.zeros((camera.height, camera.width, 3), np.uint8)
    exact = draw_bodies(quick, bodies, colours, camera)
    [sprite] = sprites(bodies, colours, np.ones(1), camera)
    composite(quick, sprite.layer, sprite.left, sprite.top)
    ours, theirs = quick[..., 2] > 70, exact[..., 2] > 70
    assert (ours & theirs).sum() > 0.85 * (ours | theirs).sum()
    assert np.median(abs(quick.astype(int) - exact)[ours & theirs]) < 12


def test_people_behind_beside_and_around_the_lens_do_no_harm():
    bodies = standing([(0, -5), (40, 6), (0, 6), (0, 6)]).chunks[0].bodies
    bodies.pelvis[2] = 0.05, 0.3, 0.1
    made = list(sprites(bodies, person_colours(4), np.ones(4), CAMERA))
    assert made[:2] == [None, None] and made[3].layer[..., 3].max() == 255


@pytest.mark.parametrize("nearer", [0, 1])
def test_the_nearer_hides_the_other_and_the_inferred_are_fainter(nearer):
    video = standing([(0, 8 if person == nearer else 8.3) for person in range(2)] + [(3, 8)], 2, hidden={2: [1]})
    seen, inferred = draw_overlays(video, [BLACK] * 2, SIZE)
    assert not BLACK.any()
    x, y = CAMERA.project(video.frame(0).bodies.pelvis).astype(int).T
    assert seen[y[nearer] - 10, x[nearer]].argmax() == person_colours(2)[nearer].argmax()
    assert inferred[y[2] - 10, x[2]] / seen[y[2] - 10, x[2]] == pytest.approx([0.4] * 3, abs=0.03)


def test_a_number_is_over_the_head_and_a_trail_on_the_ground():
    video = walking([straight((-1, 8), (1.5, 0))], np.arange(15) / 10, camera_motion="turning")
    *_, pixels = draw_overlays(video, [BLACK] * 15, SIZE)
    scene = video.frame(14)
    x, y = CAMERA.project(scene.to_world.inv().apply([[-0.3, 8, 0], [1.1, 8, 1.6]])).astype(int).T
    assert pixels[y[0], x[0]] == pytest.approx(person_colours(1)[0], abs=10)
    assert pixels[y[1] - 20 : y[1] - 3, x[1] - 12 : x[1] + 12].min(axis=2).max() > 200


def test_the_floor_s_lines_are_whole_metres_of_the_world_while_the_camera_moves():
    video = standing([], 20, camera_motion="carried")
    *_, floor = plain_floors(video, SIZE)
    x, y = CAMERA.project(video.frame(19).to_world.inv().apply([[-1, 7, 0], [-1.5, 7.5, 0]])).astype(int).T
    assert floor[y[0], x[0], 0] < floor[y[1], x[1], 0] - 15


def test_each_frame_of_the_footage_keeps_its_time(tmp_path):
    video = replace(walking([straight((0, 9), (1, 0))], UNEVEN[15:35]), first_frame=15)
    write_overlay_video(video, Fading(UNEVEN), tmp_path / "overlay.mp4")
    times, frames = zip(*decoded(tmp_path / "overlay.mp4"), strict=True)
    assert times == pytest.approx(video.times - video.times[0], abs=1e-4)
    assert [frame[:20, :20].mean() for frame in frames] == pytest.approx(20 + 3 * np.arange(15, 35), abs=2)
    with pytest.raises(InputError, match=r"fade\.mp4.*does not have the frames"):
        write_overlay_video(video, Fading(UNEVEN[:30]), tmp_path / "overlay.mp4")


@pytest.mark.parametrize(("video", "colourful"), [(two_shots(), True), (nobody(), False)])
def test_without_footage_every_frame_is_drawn(video, colourful, tmp_path):
    write_overlay_video(video, None, tmp_path / "overlay.mp4")
    frames = [pixels for _, pixels in decoded(tmp_path / "overlay.mp4")]
    assert np.shape(frames) == (len(video.times), 360, 640, 3)
    assert all((np.ptp(frame[::3, ::3], axis=2).max() > 80) == colourful for frame in frames[::10])


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_plays_it(tmp_path):
    write_overlay_video(walking([straight((0, 9), (1, 0))], UNEVEN), Fading(UNEVEN), tmp_path / "overlay.mp4")
    script = """async () => {
        const video = document.querySelector("video"), context = new OffscreenCanvas(1, 1).getContext("2d");
        video.pause();
        video.currentTime = 2.02;
        await new Promise((done, fail) => Object.assign(video, { onseeked: done, onerror: fail }));
        context.drawImage(video, 0, 0);
        return [video.duration, video.videoWidth, ...context.getImageData(0, 0, 1, 1).data];
    }"""
    with sync_playwright() as playwright:
        flags = ["--allow-file-access-from-files"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        (tmp_path / "page.html").write_text('<video src="overlay.mp4" muted></video>')
        page.goto((tmp_path / "page.html").as_uri())
        duration, width, *colour, _ = page.evaluate(script)
    assert (duration, width) == (pytest.approx(3.2, abs=1e-3), 322)
    assert colour == pytest.approx([20 + 3 * np.searchsorted(UNEVEN, 4.99)] * 3, abs=2)
