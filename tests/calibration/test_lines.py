import cv2
import numpy as np
import pytest
from PIL import Image
from placement.staging import scattered, stage
from support import SHARED_DATA, needs_data

from crowdmesh.calibration.lens import assumed_camera
from crowdmesh.calibration.lines import line_cue
from crowdmesh.calibration.lines_segments import find_segments, segments_from_ends
from crowdmesh.calibration.scene_cues import Candidates, bounded
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.simulation.pictures import paint_crowd

ASSUMED = assumed_camera(640, 480)
NOBODY = np.zeros((0, 4))


def drawn(ends):
    pixels = np.full((960, 1280, 3), 200, np.uint8)
    cv2.polylines(
        pixels, list(np.round((2 * ends - 0.5) * 16).astype(np.int32)), False, (40, 40, 40), 5, cv2.LINE_AA, 4
    )
    return cv2.resize(pixels, (640, 480), interpolation=cv2.INTER_AREA)


def sticks(camera, pitch, roll, bearings=(35, 125), strays=25):
    """Sticks that stand upright, lie level along `bearings`, or point anywhere."""
    rng = np.random.default_rng(0)
    right, ahead, up = Ground(up_from_tilt(*np.radians([pitch, roll])), 0).world_from_camera.rotation.as_matrix()
    families = [up, *(np.sin(bearing) * right + np.cos(bearing) * ahead for bearing in np.radians(bearings))]
    directions = np.concatenate([np.repeat(families, 25, axis=0), rng.normal(size=(strays, 3))])
    middles = camera.rays(rng.uniform(30, (610, 450), (len(directions), 2)))
    reach = directions * rng.uniform(15, 40, (len(directions), 1)) / camera.fx
    return drawn(camera.project(np.stack([middles - reach, middles + reach], axis=1)))


def cost(cue, pitch, roll, focal_px):
    pitch, roll, focal_px = np.broadcast_arrays(pitch, roll, focal_px)
    view = Candidates(up_from_tilt(np.radians(pitch), np.radians(roll)), focal_px, np.ones(focal_px.shape))
    return 0.5 * np.sum(cue(view) ** 2, axis=-1)


def best_view(cue, camera):
    """Pitch, roll and focal length, with the camera's prior."""
    spreads = np.linspace(-2, 2, 61 if camera.focal_log_std else 1)
    pitch, roll, spread = np.meshgrid(np.arange(-20, 45, 0.5), np.arange(-8, 8.5), spreads)
    focal_px = camera.fx * np.exp(spread * camera.focal_log_std)
    best = np.argmin(cost(cue, pitch, roll, focal_px) + spread**2 / 2)
    return pitch.flat[best], roll.flat[best], focal_px.flat[best]


@pytest.mark.parametrize(("focal_px", "pitch", "roll"), [(330, 0, 0), (500, -12, 4), (1100, 30, -3)])
def test_right_angles_give_the_lens_and_the_tilt(focal_px, pitch, roll):
    cue = line_cue(sticks(Camera.centred(640, 480, focal_px), pitch, roll), ASSUMED, NOBODY)
    assert best_view(cue, ASSUMED) == (pytest.approx(pitch, abs=1.5), roll, pytest.approx(focal_px, rel=0.07))


def test_a_wall_seen_square_on_says_nothing_of_the_lens():
    cue = line_cue(sticks(Camera.centred(640, 480, 400), 0, 0, bearings=[90]), ASSUMED, NOBODY)
    assert cost(cue, 0, 0, [250, 560, 1200]).max() < 0.1
    assert cost(cue, 0, 6, 560) > 3


def test_verticals_alone_tie_pitch_to_the_lens():
    cue = line_cue(sticks(Camera.centred(640, 480, 500), 20, 0, bearings=[]), ASSUMED, NOBODY)
    twice_the_lens = np.degrees(np.arctan(2 * np.tan(np.radians(20))))
    assert cost(cue, [20, twice_the_lens], 0, [500, 1000]).max() < 0.5
    assert cost(cue, 20, 0, 1000) > 3


def test_a_given_camera_with_distortion_gives_the_tilt():
    camera = Camera(640, 480, 420, 430, 290, 260, (-0.25, 0.06))
    assert best_view(line_cue(sticks(camera, 18, -4), camera, NOBODY), camera) == (pytest.approx(18, abs=0.5), -4, 420)


def test_a_cropped_photo_stays_within_its_uncertainty():
    pixels = np.ascontiguousarray(sticks(Camera.centred(640, 480, 500), 12, 0)[50:, 40:])
    assert cost(line_cue(pixels, assumed_camera(600, 430), NOBODY), 12 + 25 / 500 * 57.3, 0, 500) < 2


def test_mirroring_and_enlarging_carry_over():
    pixels = sticks(Camera.centred(640, 480, 500), 15, 5)
    cue = line_cue(pixels, ASSUMED, NOBODY)
    mirrored = line_cue(np.ascontiguousarray(pixels[:, ::-1]), ASSUMED, NOBODY)
    assert cost(cue, 15, 5, 500) < 0.3 and cost(mirrored, 15, -5, 500) < 0.3
    enlarged = line_cue(pixels, assumed_camera(6400, 4800), NOBODY)
    assert cost(enlarged, 13, 4, 5500) == pytest.approx(cost(cue, 13, 4, 550), rel=1e-3)


def textures():
    rng = np.random.default_rng(0)
    yield np.zeros((480, 640, 3), np.uint8)
    yield np.zeros((1, 1, 3), np.uint8)
    yield np.pad(np.full((476, 636, 3), 255, np.uint8), ((2, 2), (2, 2), (0, 0)))
    for shape in [(60, 80), (90, 40), (120, 30), (30, 120)]:
        yield cv2.resize(rng.integers(0, 256, (*shape, 3), np.uint8), (640, 480), interpolation=cv2.INTER_LANCZOS4)
    for count in (3, 30, 200):
        yield drawn(rng.uniform(0, (640, 480), (count, 1, 2)) + rng.normal(0, 20, (count, 2, 2)))


def test_scenes_without_structure_say_nothing():
    assert [line_cue(pixels, ASSUMED, NOBODY) for pixels in textures()] == [None] * 10


def test_lines_on_people_are_no_evidence():
    pixels, camera = sticks(ASSUMED, 10, 0), assumed_camera(1280, 960)
    assert line_cue(pixels, camera, np.array([[-50.0, -50, 1400, 1000]])) is None
    assert find_segments(pixels, camera, np.array([[0.0, 0, 640, 960]])).middle[:, 0].min() > -0.02


def test_pieces_of_one_edge_become_one_segment():
    starts = np.array([[100, 100], [130, 103], [160, 106], [190, 109], [100, 120]], float)
    segments = segments_from_ends(np.stack([starts, starts + np.array([25, 2.5])], axis=1), ASSUMED)
    np.testing.assert_allclose(segments.length * ASSUMED.fx, np.array([115, 25]) * np.hypot(1, 0.1))


def test_the_cost_of_a_wrong_cue_is_bounded():
    np.testing.assert_allclose(bounded(np.array([0.01, -0.02]), 8), [0.01, -0.02], rtol=1e-4)
    assert 0.5 * np.sum(bounded(np.array([3e4, 4e4]), 8) ** 2) == pytest.approx(8)


def test_lines_give_placement_the_lens_that_people_alone_do_not():
    scene = stage(*scattered(4, 4, 8), camera=Camera.centred(640, 480, 330))
    picture = paint_crowd(scene.truth, scene.ground, scene.camera, np.random.default_rng(1))
    cue = line_cue(picture.pixels, ASSUMED, picture.boxes)
    alone, fused = (scene.place(camera=ASSUMED, fitted_camera=scene.camera, scene_cues=c).camera for c in ([], [cue]))
    assert fused.fx == pytest.approx(330, rel=0.1)
    assert fused.focal_log_std < alone.focal_log_std / 2


@needs_data
@pytest.mark.parametrize("name", ["C1_0000.jpg", "C3_0000.jpg", "C6_0004.jpg"])
def test_a_rendered_town(name):
    with Image.open(SHARED_DATA / "multiviewx" / "images" / name) as image:
        pixels = np.asarray(image.reduce(2))
    camera = assumed_camera(1920, 1080)
    assert best_view(line_cue(pixels, camera, NOBODY), camera)[2] == pytest.approx(900, rel=0.1)
