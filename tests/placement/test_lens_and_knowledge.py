"""An unknown lens, what the user knows, and error bars."""

from dataclasses import replace

import numpy as np
import pytest
from placement.staging import CAMERA, scattered, stage

from crowdmesh.calibration.scene_cues import bounded
from crowdmesh.errors import InputError
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.placement import Known


def uncertain(focal_px, source="assumed", log_std=0.5):
    return replace(CAMERA, fx=focal_px, fy=focal_px, source=source, focal_log_std=log_std)


def focal_cue(focal_px):
    return lambda view: bounded(np.log(view.focal_px / focal_px)[..., None] / 0.03, 8)


def from_above():
    return stage(*scattered(24, 4, 25), camera_height=5, pitch=24)


def pixel_shift(scene, placed):
    """Of each body's keypoints, relative to its size in the photo."""
    shift = placed.camera.project(placed.bodies.keypoints()) - scene.camera.project(scene.bodies.keypoints())
    return np.linalg.norm(shift, axis=2).mean(axis=1) / np.diff(scene.observations.boxes[:, 1::2])[:, 0]


@pytest.mark.parametrize("prior_px", [850, 2000])
def test_people_seen_from_above_give_the_focal_length(prior_px):
    scene = from_above()
    placed = scene.place(camera=uncertain(prior_px), fitted_camera=CAMERA)
    assert placed.camera.fx == pytest.approx(CAMERA.fx, rel=0.12)
    assert placed.camera.fy == pytest.approx(placed.camera.fx)
    assert placed.camera.source == "estimated"
    assert placed.camera.focal_log_std < 0.25


@pytest.mark.parametrize("use_ground", [True, False])
@pytest.mark.parametrize("focal_px", [900, 2000])
def test_bodies_stay_on_their_pixels_through_a_new_lens(focal_px, use_ground):
    scene = stage(*scattered(6))
    placed = scene.place(camera=uncertain(CAMERA.fx), scene_cues=[focal_cue(focal_px)], use_ground=use_ground)
    assert placed.camera.fx == pytest.approx(focal_px, rel=0.02)
    assert pixel_shift(scene, placed).max() < 0.02


def test_the_source_changes_only_if_an_assumed_lens_was_learned():
    lone = stage([(0, 12)], [1.7], pitch=3)
    assert lone.place(camera=uncertain(1300)).camera.source == "assumed"
    assert from_above().place(camera=uncertain(1300, "exif", 0.2)).camera.source == "exif"
    assert lone.place().camera == CAMERA


def test_a_cue_that_the_feet_contradict_is_set_aside():
    scene = stage(*scattered(20, 5, 25))
    wrong = up_from_tilt(np.radians(20), np.radians(6))
    placed = scene.place(scene_cues=[lambda view: bounded((view.up - wrong) / 0.02, 8)])
    assert scene.tilt_error(placed) < 1


def test_a_distorting_lens_changes_nothing():
    bent = stage(*scattered(6), camera=replace(CAMERA, dist=(-0.3, 0.08)))
    assert bent.errors(bent.place()).max() < 0.04
    assert pixel_shift(bent, bent.place()).max() < 0.015


def short_people():
    spots, heights = scattered(5, 4, 24)
    return stage(spots, np.array(heights) * 0.93)


@pytest.mark.parametrize("fact", ["height", "camera height"])
def test_one_known_length_brings_everyone_in_a_short_crowd_nearer_the_truth(fact):
    before, after = [], []
    for seed in range(16):
        heights = 0.93 * np.random.default_rng(seed).normal(1.72, 0.09, 7)
        scene = stage(scattered(7, 4, 24, seed)[0], heights, noise=1, seed=seed)
        blind = scene.place()
        told = scene.place(known=Known({1: heights[1]}) if fact == "height" else Known(camera_height=1.5))
        before.append(scene.errors(blind)), after.append(scene.errors(told))
        if fact == "height":
            assert told.bodies.height[1] == pytest.approx(heights[1], abs=0.005)
        else:
            assert told.ground.offset == pytest.approx(1.5, abs=0.01)
    assert (np.mean(after, axis=0) < np.mean(before, axis=0)).all(), "from the nearest to the farthest"
    assert np.mean(after) < 0.7 * np.mean(before)


@pytest.mark.parametrize("fact", ["height", "camera height"])
def test_with_the_tilt_known_one_length_sets_everyones_scale(fact):
    scene = short_people()
    known = Known({1: scene.truth.height[1]}) if fact == "height" else Known(camera_height=1.5)
    tilt = [lambda view: (view.up - scene.ground.normal) / np.radians(0.1)]
    blind, told = scene.place(scene_cues=tilt), scene.place(scene_cues=tilt, known=known)
    assert (scene.errors(told) < 0.5 * scene.errors(blind)).all()
    assert (told.places.distance_std < blind.places.distance_std).all()


@pytest.mark.parametrize("camera", [CAMERA, uncertain(CAMERA.fx)])
@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize(("true_height", "pitch", "given"), [(1.7, 4, 170), (1.7, 4, 67), (7, 17, 700)])
def test_a_camera_height_in_centimetres_or_inches_is_refused(true_height, pitch, given, count, camera):
    scene = stage(*scattered(count, 3 * true_height, 25), camera_height=true_height, pitch=pitch, noise=1)
    with pytest.raises(InputError, match=f"camera height {given}: must be in metres"):
        scene.place(camera=camera, known=Known(camera_height=given))


@pytest.mark.parametrize(
    ("known", "words"),
    [(Known(camera_height=23), "camera height 23"), (Known(pitch_degrees=-17), "pitch -17")],
    ids=["feet", "sign"],
)
def test_a_fact_that_the_people_contradict_is_named(known, words, caplog):
    stage(*scattered(20, 14, 35), camera_height=7, pitch=17, noise=1).place(known=known)
    assert words in caplog.text and "looking down by 17°" in caplog.text


@pytest.mark.parametrize("camera", [CAMERA, uncertain(900)])
@pytest.mark.parametrize(("height", "pitch", "near", "far"), [(1.5, 4, 5, 14), (170, 50, 100, 220), (0.3, -5, 5, 14)])
def test_true_facts_pass_in_silence(height, pitch, near, far, camera, caplog):
    scene = stage(*scattered(12, near, far), camera_height=height, pitch=pitch, noise=1)
    placed = scene.place(camera=camera, fitted_camera=CAMERA, known=Known(camera_height=height, pitch_degrees=pitch))
    assert placed.ground.offset == pytest.approx(height, rel=0.02) and not caplog.text


def test_a_true_camera_height_holds_when_everyone_is_on_a_stage():
    spots, heights = scattered(12)
    placed = stage([(*spot, 1.4) for spot in spots], heights, pitch=-3).place(known=Known(camera_height=1.5))
    assert placed.ground.offset == pytest.approx(1.5, abs=0.02)


def test_a_known_pitch_is_kept():
    scene = stage([(0, 6)], [1.7], pitch=11)
    wrong = scene.with_cues(0, up=up_from_tilt(0.0, 0.0))
    assert scene.tilt_error(wrong.place(known=Known(pitch_degrees=11))) < 0.3


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"heights": {0: 175}}, "175 is not a height in metres"),
        ({"heights": {5: 1.75}}, "the photo has 5 people"),
        ({"heights": {-1: 1.75}}, "numbered from 0"),
        ({"heights": {"0": 1.75}}, "numbered from 0"),
        ({"camera_height": 0}, "camera height"),
        ({"camera_height": float("nan")}, "camera height"),
        ({"pitch_degrees": 120}, "-90 to 90 degrees"),
    ],
)
def test_impossible_facts_are_refused(facts, cause):
    with pytest.raises(InputError, match=cause):
        short_people().place(known=Known(**facts))


def test_without_a_ground_people_have_the_usual_height():
    scene = stage(*scattered(4))
    placed = scene.place(use_ground=False, known=Known({2: 1.9}))
    assert placed.ground is None
    assert placed.bodies.height == pytest.approx([1.72, 1.72, 1.9, 1.72])
    assert pixel_shift(scene, placed).max() < 1e-6


def test_the_ground_beats_size_alone_and_the_error_bars_hold():
    misses, with_ground, without = [], [], []
    for seed in range(24):
        viewpoint = {"camera_height": 6, "pitch": 20} if seed % 2 else {}
        heights = np.random.default_rng(100 + seed).normal(1.72, 0.09, 7)
        scene = stage(scattered(7, 8, 22, seed)[0], heights, noise=1, seed=seed, **viewpoint)
        placed = scene.place()
        distance, true_distance = (np.linalg.norm(each, axis=1) for each in (placed.places.position, scene.positions))
        height_miss = (placed.bodies.height - scene.truth.height) / placed.places.height_std
        misses.append([(distance - true_distance) / placed.places.distance_std, height_miss])
        with_ground.append(scene.errors(placed))
        without.append(scene.errors(scene.place(use_ground=False)))
    assert np.mean(with_ground) < 0.7 * np.mean(without)
    assert (np.mean(np.abs(misses) < 2, axis=(0, 2)) > 0.92).all()
    assert (np.std(misses, axis=(0, 2)) > 0.45).all()


def test_an_uncertain_lens_widens_the_error_bars():
    scene = stage(*scattered(5, 10, 25))
    sure, unsure = (scene.place(camera=camera).places.distance_std for camera in (CAMERA, uncertain(1300, log_std=0.4)))
    assert (unsure > 3 * sure).all()
