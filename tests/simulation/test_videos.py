import io
import pickle
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_around, box_intersection, box_iou
from crowdmesh.scene.video import Motion
from crowdmesh.scene.video_storage import read_video, write_video
from crowdmesh.simulation.filming import PaintedFootage
from crowdmesh.simulation.videos import simulate_video

MOTIONS = "fixed", "turning", "carried"


@cache
def video(camera_motion="fixed", seed=0, **options):
    return simulate_video(np.random.default_rng(seed), camera_motion=camera_motion, **{"size": (480, 270)} | options)


@pytest.mark.parametrize("camera_motion", MOTIONS)
def test_the_truth_agrees_with_itself(camera_motion):
    truth = video(camera_motion, jumpers=1)
    assert len(truth.tracks) == len(truth.frame(90).people) == 6
    for frame in (0, 91, 140):
        scene, (rows,) = truth.frame(frame), truth.motion(frame, frame + 1)
        np.testing.assert_allclose(box_around(scene.camera.project(scene.bodies.outline())), rows.boxes, atol=1e-5)
        np.testing.assert_allclose(scene.elevation(), rows.elevation, atol=1e-9)
        np.testing.assert_allclose(scene.facing(), rows.facing, atol=1e-6)
        under = truth.to_world(rows.frames, rows.bodies.pelvis) * (1, 1, 0)
        np.testing.assert_allclose([person.world_position for person in scene.people], under, atol=1e-9)
    for person, track in truth.tracks.items():
        rows = truth.motion_of(person)
        np.testing.assert_array_equal(rows.frames, np.arange(track.first_frame, track.last_frame + 1))
        places, feet = (truth.to_world(rows.frames, x) for x in (rows.places.position, rows.bodies.keypoints()[:, -2:]))
        np.testing.assert_allclose(
            np.diff(places, axis=0) * 30, (rows.velocity[1:] + rows.velocity[:-1]) / 2, atol=0.15
        )
        assert abs(np.diff(feet, axis=0))[rows.planted[1:] & rows.planted[:-1]].max() < 1e-5
    assert max(rows.elevation.max() for rows in truth.chunks) == pytest.approx(0.4, abs=0.005)


@pytest.mark.parametrize("camera_motion", MOTIONS)
def test_the_camera_moves_as_its_name_says(camera_motion):
    truth = video(camera_motion, jumpers=1)
    poses = truth.world_from_camera
    np.testing.assert_allclose(poses[0], truth.shots[0].view.world_from_camera, atol=1e-12)
    travel, turn = np.linalg.norm(poses[-1, :3, 3] - poses[0, :3, 3]), np.ptp(poses[:, :3, :3], axis=0).max()
    assert (travel > 5 if camera_motion == "carried" else travel == 0) and (turn > 0.1) == (camera_motion != "fixed")


@pytest.mark.parametrize("camera_motion", MOTIONS)
def test_people_come_and_go_at_the_edges_and_hide_but_never_touch_each_other(camera_motion):
    truth = video(camera_motion, seconds=60, fps=10)
    assert len(truth.tracks) > 15
    assert (np.diff([track.first_frame for track in truth.tracks.values()]) >= 0).all()
    rows = Motion.concatenate(list(truth.chunks))
    assert (box_intersection(rows.boxes, np.array([0, 0, 480, 270])) > 0).all()
    first, last = np.array([(track.first_frame, track.last_frame) for track in truth.tracks.values()])[rows.ids].T
    ends = rows.boxes[((rows.frames == first) | (rows.frames == last)) & (rows.frames % 599 > 0)]
    assert ((ends[:, :2] < 20) | (ends[:, 2:] > (460, 250))).any(axis=1).all()
    frames = [rows[rows.frames == frame] for frame in range(0, 600, 3)]
    assert min(pdist(each.places.position).min(initial=9) for each in frames) >= 0.8
    assert max(np.triu(box_iou(each.boxes[:, None], each.boxes), 1).max(initial=0) for each in frames) > 0.3


def test_a_single_frame_nobody_a_crowd_and_too_many():
    assert len(video(fps=5, people=30).tracks) == 30
    assert len(video(seconds=0, people=2, size=(90, 160)).frame(0).people) == 2
    assert next(PaintedFootage(video(seconds=1, people=0)).frames()).person.max() == -1
    with pytest.raises(InputError, match="no room"):
        video(seconds=0, people=9, distances=(3, 3.1))


def test_a_frame_is_the_same_however_it_is_reached():
    truth, file = video("carried", jumpers=1), io.BytesIO()
    write_video(truth, file)
    footage = PaintedFootage(truth, 1)
    *_, frame = footage.frames(127, 130)
    np.testing.assert_array_equal(next(pickle.loads(pickle.dumps(footage)).frames(129)).pixels(), frame.pixels())
    # Stored bodies have single precision.
    assert cv2.absdiff(next(PaintedFootage(read_video(file), 1).frames(129)).pixels(), frame.pixels()).mean() < 0.01
    assert (frame.pixels(999).shape, frame.grey(160).shape) == ((270, 480, 3), (90, 160))
    assert len(list(footage.frames(178, 999))) == 2


def test_people_are_painted_in_their_boxes_and_keep_their_clothes():
    truth = video(people=3, actions=("walk",), distances=(4, 7), seed=1)
    footage, colours = PaintedFootage(truth), []
    for index in (75, 105):
        frame, (rows,) = next(footage.frames(index)), truth.motion(index, index + 1)
        for person, box in zip(rows.ids, rows.boxes, strict=True):
            painted = box_around(np.argwhere(frame.person == person)[:, ::-1] + 0.5)
            assert (painted[:2] > box[:2] - 4).all() and (painted[2:] < box[2:] + 4).all()
        colours.append([frame.rgb[frame.person == person].mean(axis=0) for person in range(3)])
    apart = np.linalg.norm(np.array(colours[0])[:, None] - colours[1], axis=-1)
    np.testing.assert_array_equal(apart.argmin(axis=1), range(3))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("camera_motion", MOTIONS[1:])
def test_the_scenery_is_fixed_in_the_world_and_does_not_shimmer(camera_motion, seed):
    truth = video(camera_motion, seed, people=0)
    footage, camera, poses = PaintedFootage(truth, seed), truth.shots[0].camera, truth.world_from_camera
    before, after = next(footage.frames(100)), next(footage.frames(105))
    depth, solid = before.scenery.depth.clip(0, 1e6), np.isfinite(before.scenery.depth)
    points = camera.rays(np.stack(np.meshgrid(np.arange(480), np.arange(270)), axis=-1) + 0.5) * depth[..., None]
    motion = np.linalg.inv(poses[105]) @ poses[100]
    goes = (camera.project(points @ motion[:3, :3].T + motion[:3, 3]) - 0.5).astype(np.float32)
    inside = ((goes > 10) & (goes < (470, 260))).all(axis=-1)

    first, second = before.grey(480), after.grey(480)
    change = abs(cv2.remap(second, goes, None, cv2.INTER_CUBIC).astype(int) - first)[inside]
    corners = cv2.goodFeaturesToTrack(first, 400, 0.003, 6, mask=(inside & solid).view(np.uint8))
    found = cv2.calcOpticalFlowPyrLK(first, second, corners, None, winSize=(11, 11))[0][:, 0]
    x, y = corners[:, 0].astype(int).T
    right = np.linalg.norm(found - goes[y, x], axis=1) < 0.5
    assert change.mean() < 1 and np.quantile(change, 0.999) < 20
    assert right.mean() > 0.7 and np.bincount(before.scenery.ground[y, x][right], minlength=2).min() > 30
