"""Measured lengths, control points and a camera's pose, against exact truth."""

from dataclasses import replace

import numpy as np
import pytest
from placement.site import SITE, SPOTS, control_rows, site_stage
from placement.staging import CAMERA, scattered, stage
from scipy.spatial.transform import RigidTransform, Rotation

import crowdmesh
from crowdmesh.calibration.lens import assumed_camera
from crowdmesh.errors import InputError
from crowdmesh.placement import Known
from crowdmesh.readers.measurements import as_control_points, as_distances

UNKNOWN_LENS = assumed_camera(CAMERA.width, CAMERA.height)


def tape(scene, factor=1):
    ends = scene.ground.world_from_camera.inv().apply([(-2, 9, 0), (2, 12, 0)])
    return as_distances([*CAMERA.project(ends).ravel(), 5 * factor])


def place(scene, rows, camera=UNKNOWN_LENS):
    return scene.place(camera=camera, fitted_camera=CAMERA, known=Known(control_points=as_control_points(rows)))


def misses(scene, placed, site=SITE):
    truth = (site * scene.ground.world_from_camera).apply(scene.positions)
    return np.linalg.norm(placed.calibration.world_from_camera.apply(placed.places.position) - truth, axis=1)


@pytest.mark.parametrize("fact", ["height", "camera height", "distance"])
@pytest.mark.parametrize("height", [1.1, 1.35, 2.0])
def test_one_length_settles_the_scale_of_an_unusual_crowd(height, fact, caplog):
    scene = stage(scattered(10, 6, 20)[0], [height] * 10, camera_height=3, pitch=12)
    facts = {
        "height": Known({3: height}),
        "camera height": Known(camera_height=3),
        "distance": Known(distances=tape(scene)),
    }
    placed = scene.place(known=facts[fact])
    assert placed.bodies.height == pytest.approx(scene.truth.height, rel=0.04)
    assert scene.errors(placed).max() < 0.04 and not caplog.text


@pytest.mark.parametrize("fact", ["height", "camera height"])
@pytest.mark.parametrize("height", [1.35, 2.0])
def test_it_does_so_from_keypoints_too(height, fact):
    scene = stage(scattered(10, 6, 20)[0], [height] * 10, camera_height=3, pitch=12)
    known = {"heights": {3: height}} if fact == "height" else {"camera_height": 3}
    found = crowdmesh.reconstruct(keypoints=scene.observations.keypoints[:, :17], camera=CAMERA, **known)
    assert np.median(found.bodies.height) == pytest.approx(height, rel=0.04)
    distances, true = (np.sort(np.linalg.norm(at, axis=1)) for at in (found.places.position, scene.positions))
    assert np.median(np.abs(distances / true - 1)) < 0.04


def test_a_measured_child_does_not_shrink_the_adults():
    spots, heights = scattered(10, 6, 20)
    scene = stage(spots, [1.2, *heights[1:]], camera_height=3, pitch=12)
    assert scene.errors(scene.place(known=Known({0: 1.2}))).max() < 0.04


def test_a_distance_in_another_unit_is_named(caplog):
    scene = site_stage()
    with pytest.raises(InputError, match="=500: must be in metres"):
        scene.place(known=Known(distances=tape(scene, 100)))
    scene.place(known=Known(distances=tape(scene, 3.28)))
    assert "=16.4 as given" in caplog.text


@pytest.mark.parametrize("camera", [CAMERA, UNKNOWN_LENS], ids=["known lens", "unknown lens"])
@pytest.mark.parametrize("tilt_degrees", [0, 4], ids=["level", "sloping"])
def test_control_points_give_the_lens_and_places_in_their_frame(tilt_degrees, camera, caplog):
    scene, site = (
        site_stage(),
        SITE * RigidTransform.from_rotation(Rotation.from_euler("x", tilt_degrees, degrees=True)),
    )
    placed = place(scene, control_rows(scene, site=site), camera)
    assert placed.camera.fx == pytest.approx(CAMERA.fx, rel=0.01)
    assert misses(scene, placed, site).max() < 0.15
    assert placed.calibration.residuals.pixels.max() < 1 and not caplog.text


@pytest.mark.parametrize(("height", "pitch"), [(1.6, 3), (30, 89)], ids=["eye level", "overhead"])
def test_four_roughly_picked_points_serve_from_any_viewpoint(height, pitch):
    shift = np.array([0, 12 if pitch > 45 else 0, 0])
    spots, heights = scattered(8, 8, 16)
    scene = stage(np.array(spots) - shift[:2], heights, camera_height=height, pitch=pitch)
    rows = control_rows(scene, SPOTS[:4] - shift)
    rows[:, :2] += np.random.default_rng(0).normal(0, 1, (4, 2))
    assert np.median(misses(scene, place(scene, rows))) < 0.3


@pytest.mark.parametrize("lowest", [0, 3], ids=["some on the ground", "none on the ground"])
def test_points_may_be_above_the_ground(lowest):
    scene, spots = site_stage(), SPOTS.copy()
    spots[:, 2] = lowest + np.array([0, 0.5, 2, 0, 1, 0])
    assert np.median(misses(scene, place(scene, control_rows(scene, spots)))) < 0.3


def changed(rows, row, column, by):
    rows[row, column] += by
    return rows


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:3], "3 different points; at least 4"),
        (lambda rows: rows[[0, 1, 2, 2]], "3 different points"),
        (lambda rows: rows[:, [0, 1, 3, 2, 4]], "mirrored"),
        (lambda rows: rows[:, [0, 1, 3, 2]], "mirrored"),
        (lambda rows: changed(rows, 2, 2, 3), "row 2 does not fit"),
        (lambda rows: changed(rows, 4, 3, 90_000), "row 4 does not fit"),
        (lambda rows: changed(rows, 1, 0, -100), "row 1 does not fit"),
        (lambda rows: changed(rows, 1, 0, 5000), "row 1: the pixel .* is outside"),
        (lambda rows: rows[:, :4] * (1, 1, 1e-5, 1e-5), "latitude"),
        (lambda rows: rows[:, :4] * (1, 1, 100, 100), "must be in metres"),
        (lambda _: control_rows(site_stage(), np.linspace((-3, 8, 0), (4, 19, 0), 5)), "collinear"),
    ],
)
def test_unusable_control_points_are_named(spoil, cause):
    scene = site_stage()
    with pytest.raises(InputError, match=cause):
        place(scene, spoil(control_rows(scene)))


@pytest.mark.parametrize("turn", [0, -90, 180], ids=["z up", "y up", "z down"])
def test_a_pose_whose_frame_stands_on_the_ground_fixes_it(turn):
    scene = stage(scattered(3, 8, 20)[0], [1.9] * 3, camera_height=6, pitch=22)
    site = RigidTransform.from_rotation(Rotation.from_euler("x", turn, degrees=True))
    placed = scene.place(known=Known(world_from_camera=site * scene.ground.world_from_camera))
    assert placed.ground.offset == pytest.approx(6, abs=0.002) and misses(scene, placed, site).max() < 0.15


def test_a_pose_above_sea_level_keeps_its_frame_and_takes_the_peoples_ground(caplog):
    scene = site_stage()
    placed = scene.place(known=Known(world_from_camera=SITE * scene.ground.world_from_camera))
    assert misses(scene, placed).max() < 0.6 and "the people's ground" in caplog.text


def test_the_error_bar_between_two_people_holds_and_is_tighter_than_their_own():
    misfits, first, second = [], *np.triu_indices(7, 1)
    for seed in range(16):
        rng = np.random.default_rng(seed)
        heights = rng.normal(1.72, 0.09, 7) * rng.normal(1, 0.04)
        view = {"camera_height": 6, "pitch": 20} if seed % 2 else {}
        scene = stage(scattered(7, 8, 22, seed)[0], heights, noise=1, seed=seed, **view)
        places = scene.place().places
        found, true = (np.linalg.norm(at[first] - at[second], axis=1) for at in (places.position, scene.positions))
        misfits.append((found - true) / places.gap_std(first, second))
    assert np.mean(np.abs(misfits) < 2) > 0.9 and np.std(misfits) > 0.5
    pair = stage([(-1, 12), (1, 12)], [1.72, 1.72]).place(camera=replace(CAMERA, focal_log_std=0.4)).places
    assert pair.gap_std(np.array(0), np.array(1)) < 0.2 * pair.distance_std.min()
