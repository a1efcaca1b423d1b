"""The camera's turns and path, from features projected with exact truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.simulation.filming import PaintedFootage
from crowdmesh.simulation.videos import simulate_video
from crowdmesh.tracking.camera import GREY_SIDE, BackgroundTracker, Features, Footing, camera_path, camera_turns

CAMERA = Camera.centred(640, 360, 520.0)
GROUND = Ground(up_from_tilt(0.12, 0.01), 1.5)


def poses_of(times, speeds=0.0, turn=0.3, bearing=0.0, ground=GROUND):
    """A camera that looks about by `turn` radians with some shake, and goes along `bearing` from where it looks."""
    poses = np.tile(ground.world_from_camera.as_matrix(), (len(times), 1, 1))
    yaw = turn * np.sin(0.5 * times)
    shake = turn * 0.02 * np.sin(times[:, None] * (7.0, 11.0, 5.0))
    poses[:, :3, :3] = Rotation.from_rotvec(shake + yaw[:, None] * (0, 0, 1)).as_matrix() @ poses[:, :3, :3]
    steps = (speeds * np.gradient(times))[:, None] * np.c_[-np.sin(yaw + bearing), np.cos(yaw + bearing)]
    poses[:, :2, 3] = steps.cumsum(axis=0) - steps[0]
    poses[:, 2, 3] += 0.015 * np.minimum(speeds, 1) * np.sin(11 * times)
    return poses


def features_of(times, poses, camera=CAMERA, floor=0.6, mirrored=0.0, moving=0.15, zoom=0.0, seed=0):
    """Points that slide a little in the picture. Of those below the horizon, shares are on the floor and under it."""
    rng, count, rows = np.random.default_rng(seed), 150, []
    points, velocity, slide, ids = np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 2)), np.arange(count)
    for frame, (time, interval, pose) in enumerate(zip(times, np.gradient(times), poses, strict=True)):
        lens, rotation, eye = camera.with_focal(camera.fx * np.exp(zoom * time)), pose[:3, :3], pose[:3, 3]
        points += velocity * interval
        lost = ~lens.holds(lens.project((points - eye) @ rotation)) | (rng.random(count) < interval / 4) | (not frame)
        rays = lens.rays(rng.random((count, 2)) * (lens.width, lens.height)) @ rotation.T
        to_floor, kind = eye[2] / (-rays[:, 2]).clip(1e-6), rng.random(count)
        reach = np.select(
            [kind < floor, kind > 1 - mirrored], [1, rng.uniform(1.5, 5, count)], rng.uniform(0.3, 1, count)
        )
        depths = np.minimum(to_floor * reach, rng.uniform(5, 30, count) * eye[2])
        points[lost], slide[lost] = (eye + rays * depths[:, None])[lost], 0
        velocity[lost] = (rng.normal(size=(count, 3)) * (1, 1, 0) * (rng.random((count, 1)) < moving))[lost]
        ids[lost] = ids.max() + 1 + np.arange(lost.sum())
        slide += rng.normal(0, 0.3 * np.sqrt(interval), (count, 2))
        pixels = lens.project((points - eye) @ rotation) + slide + rng.normal(0, 0.1, (count, 2))
        rows.append(Features(np.full(count, frame), ids.copy(), pixels.astype(np.float32))[np.argsort(ids)])
    return Features.concatenate(rows)


def with_group(features, frames, pixels):
    """With more features: their pixels (F, N, 2) in each of the frames."""
    ids = features.ids.max() + 1 + np.arange(pixels.shape[1])
    more = Features(np.repeat(frames, len(ids)), np.tile(ids, len(frames)), pixels.reshape(-1, 2).astype(np.float32))
    both = Features.concatenate([features, more])
    return both[np.lexsort((both.ids, both.frames))]


def captioned(features, times):
    letters = np.c_[np.linspace(60, 580, 30), np.tile([320, 340], 15)]
    return with_group(features, np.arange(len(times)), np.tile(letters, (len(times), 1, 1)))


def footing_of(times, poses, seed=0):
    """Five people ahead, who are replaced every four seconds."""
    rng, frames = np.random.default_rng(seed), np.repeat(np.arange(0, len(times), 3), 5)
    ids = (times[frames] // 4).astype(int) * 5 + np.arange(len(frames)) % 5
    people = rng.uniform((-3, 4), (3, 15), (ids.max() + 1, 2))[ids]
    ahead = poses[frames, :2, 2]
    offsets = np.c_[people[:, :1] * ahead[:, ::-1] * (1, -1) + people[:, 1:] * ahead, -poses[frames, 2, 3]]
    errors = rng.normal(0, 0.05, ids.max() + 1)[ids] + rng.normal(0, 0.03, len(ids))
    soles = np.einsum("nji,nj->ni", poses[frames, :3, :3], offsets) * np.exp(errors)[:, None]
    return Footing(frames, ids, soles, np.full(len(ids), 0.06))


def degrees_between(a, b):
    return np.degrees(Rotation.from_matrix(a[..., :3, :3] @ b[..., :3, :3].mT).magnitude())


def solved(times, features, ground=GROUND, footing=None):
    turns = camera_turns(features, times, CAMERA)
    return turns, camera_path(features, times, CAMERA, turns, ground, footing or Footing.none())


def path_error(path, truth):
    """As a share of the length."""
    length = np.linalg.norm(np.diff(truth[:, :3, 3], axis=0), axis=1).sum()
    return np.linalg.norm(path[:, :3, 3] - truth[:, :3, 3], axis=1).max() / length


def test_a_fixed_camera_is_exactly_fixed_behind_a_crowd_and_a_bus():
    times = np.arange(200) / 10
    truth = poses_of(times, turn=0)
    features, hidden = features_of(times, truth, moving=0.5), np.arange(100, 108)
    bus = np.random.default_rng(0).uniform(0, 360, (150, 2)) + (hidden[:, None, None] - 100) * (35, 0)
    features = with_group(features[~np.isin(features.frames, hidden)], hidden, bus)
    turns, path = solved(times, features)
    assert turns.motion == "fixed"
    np.testing.assert_array_equal(path, truth)


@pytest.mark.parametrize("frames", [0, 1, 2, 3, 12])
def test_any_number_of_frames_with_features_gives_a_path(frames):
    times = np.arange(14) / 7
    features = features_of(times, poses_of(times, 2.0))
    turns, path = solved(times, features[features.frames < frames])
    assert (turns.motion == "fixed") == (frames < 2)
    np.testing.assert_allclose(np.linalg.det(path), 1)


def test_turns_on_the_spot_are_right_to_a_pixel_and_give_the_focal_length():
    times = np.arange(300) / 15
    truth = poses_of(times)
    features = captioned(features_of(times, truth), times)
    turns, path = solved(times, features[features.frames % 5 != 2])
    assert (turns.motion, turns.zoomed, turns.log_focal_std) == ("turning", False, np.inf)
    assert np.radians(degrees_between(path, truth)).max() * CAMERA.fx < 1.5
    np.testing.assert_array_equal(path[:, :3, 3], truth[:, :3, 3])
    unsure = camera_turns(features, times, replace(CAMERA.with_focal(750), focal_log_std=0.3))
    assert unsure.motion == "turning"
    assert abs(unsure.log_focal - np.log(CAMERA.fx)) < unsure.log_focal_std < 0.05


def test_neither_a_zoom_nor_unknown_distortion_is_taken_for_travel():
    times = np.arange(60) / 10
    zooming = camera_turns(features_of(times, poses_of(times, turn=0.05), zoom=0.08, moving=0.05), times, CAMERA)
    assert (zooming.motion, zooming.zoomed) == ("turning", True)
    bent = features_of(times, poses_of(times), replace(CAMERA, dist=(-0.2, 0.05)))
    assert camera_turns(bent, times, replace(CAMERA, focal_log_std=0.3)).motion == "turning"


@pytest.mark.parametrize(
    ("speed", "bearing", "ground"),
    [(1.2, 0, GROUND), (0.5, np.pi / 2, GROUND), (2, np.pi, GROUND), (6, 0.5, Ground(up_from_tilt(0.8, 0), 20))],
)
def test_a_carried_path_is_right_from_a_ground_that_leans(speed, bearing, ground):
    times = np.arange(120) / 15
    truth = poses_of(times, speed, bearing=bearing, ground=ground)
    leaning = Ground(Rotation.from_rotvec((1.5, 0, 0), degrees=True).apply(ground.normal), ground.offset)
    turns, path = solved(times, captioned(features_of(times, truth), times), leaning)
    assert turns.motion == "carried"
    # Going sideways looks much like turning.
    assert degrees_between(truth[0, :3, :3] @ turns.first_from_camera, truth).max() < (
        1 if bearing == np.pi / 2 else 0.4
    )
    assert path_error(path, truth) < 0.03


def test_a_carried_camera_gives_its_focal_length():
    times = np.arange(60) / 10
    features = features_of(times, poses_of(times, 1.2))
    turns = camera_turns(features, times, replace(CAMERA.with_focal(750), focal_log_std=0.3))
    assert abs(turns.log_focal - np.log(CAMERA.fx)) < turns.log_focal_std < 0.15


def test_a_long_walk_over_a_shiny_floor_with_a_stop_and_a_gap_stays_level():
    times = np.arange(420) / 7
    truth = poses_of(times, 1.3 * (np.abs(times - 25) - 4).clip(0, 1))
    features = features_of(times, truth, floor=0.2, mirrored=0.4)
    _, path = solved(times, features[features.frames != 300], footing=footing_of(times, truth))
    assert path_error(path, truth) < 0.05
    assert np.abs(path[:, 2, 3] - truth[:, 2, 3]).max() < 0.1
    assert np.degrees(np.linalg.norm(path[:, 2, :3] - truth[:, 2, :3], axis=1)).max() < 0.7
    assert np.ptp(path[np.abs(times - 25) < 3.5, :3, 3], axis=0).max() < 0.05


def test_a_point_ten_metres_away_inherits_little_jitter():
    times = np.arange(150) / 30
    truth = poses_of(times, 1.2)
    _, path = solved(times, features_of(times, truth))
    errors = ((path - truth) @ (0, 0, 10, 1))[:, :3]
    assert np.linalg.norm(np.diff(errors, 2, axis=0), axis=1).mean() * 30**2 < 2


@pytest.mark.parametrize(
    ("motion", "seconds", "seed"), [("fixed", 2, 5), ("turning", 3, 5), ("carried", 3, 5), ("carried", 8, 17)]
)
def test_a_painted_video_from_pixels_to_path(motion, seconds, seed):
    """In the last, most features are on far clouds and walls, and the few near ones could pass for outliers."""
    truth = simulate_video(np.random.default_rng(seed), seconds, 10, 8, motion, size=(640, 360))
    (shot,), poses = truth.shots, truth.world_from_camera
    tracker = BackgroundTracker((640, 360))
    for index, frame in enumerate(PaintedFootage(truth, seed).frames()):
        (people,) = truth.motion(index, index + 1)
        assert not tracker.step(frame.grey(GREY_SIDE), truth.times[index], people.boxes[::2]).cut
    arguments = tracker.features(), truth.times, shot.camera
    turns = camera_turns(*arguments)
    path = camera_path(*arguments, turns, shot.calibration.ground, Footing.none())
    assert turns.motion == motion
    assert degrees_between(path, poses).max() < (1 if motion == "carried" else 0.1)
    if motion == "carried":
        assert path_error(path, poses) < 0.05
